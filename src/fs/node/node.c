/* The lifetime of nodes, their places in the tree, and eviction. */
#include "fs/node/node.h"

#include "base/metrics.h"
#include "fs/node/inode_number.h"
#include "fs/node/node_links.h"
#include "fs/node/open_file.h"

/* A node's slots in its parent's table and in that of numbers, and malloc's headers. */
#define NODE_OVERHEAD 112
#define TABLE_OVERHEAD 320

int64_t node_clock(void)
{
    static int64_t last;

    last = MAX(last + 1, g_get_monotonic_time());
    return last;
}

static size_t footprint(const struct node *node)
{
    return sizeof *node + NODE_OVERHEAD + strlen(node->name) +
           (node->object ? object_footprint(node->object) : 0) +
           (node->kind == NODE_DIR ? sizeof *node->dir + TABLE_OVERHEAD : 0);
}

static uint64_t last_serial;

uint64_t next_serial(void)
{
    return ++last_serial;
}

/* No daemon gives out a thousand in a microsecond. */
void skip_earlier_serials(void)
{
    last_serial = (uint64_t)g_get_monotonic_time() * 1024;
}

void node_report(struct node *node)
{
    const struct node_watcher *watcher = node->fs->config.watcher;

    if (node->watched && watcher->on_change) {
        node->watched = false;
        watcher->on_change(watcher->arg, node);
    }
}

struct node *node_new(struct fs *fs, const char *name, enum node_kind kind)
{
    struct node *node = g_new(struct node, 1);

    *node = (struct node){.fs = fs,
                          .name = g_strdup(name),
                          .ino = next_serial(),
                          .link.data = node,
                          .refs = 1,
                          .kind = kind};
    if (kind == NODE_DIR) {
        node->dir = g_new0(struct directory, 1);
        node->dir->children = g_hash_table_new(g_str_hash, g_str_equal);
    }
    g_queue_push_tail_link(&fs->held, &node->link);
    fs->held_bytes += footprint(node);
    return node;
}

struct node *node_new_root(struct fs *fs)
{
    return node_new(fs, "", NODE_DIR);
}

static void node_free(struct node *node)
{
    if (node->kind == NODE_DIR) {
        if (node->dir->emptied.data)
            g_queue_unlink(&node->fs->emptied, &node->dir->emptied);
        g_hash_table_unref(node->dir->children);
        g_clear_pointer(&node->dir->locals, g_hash_table_unref);
        g_datalist_clear(&node->dir->guesses);
        g_clear_pointer(&node->dir->markers_from, g_ref_string_release);
        g_free(node->dir);
    }
    node_release_number(node);
    g_clear_pointer(&node->unsaved, g_hash_table_unref);
    object_unref(node->object);
    g_free(node->name);
    g_free(node);
}

void node_free_all(struct fs *fs)
{
    GList *link;

    g_queue_clear(&fs->kept);
    while ((link = g_queue_pop_head_link(&fs->held) ?: g_queue_pop_head_link(&fs->cached)))
        node_free(link->data);
}

struct node *node_ref(struct node *node)
{
    struct fs *fs = node->fs;

    if (node->refs++ == 0) {
        g_queue_unlink(&fs->cached, &node->link);
        g_queue_push_tail_link(&fs->held, &node->link);
        fs->held_bytes += footprint(node);
        fs->cached_bytes -= footprint(node);
        metrics.metadata_bytes -= footprint(node);
    }
    return node;
}

void node_trim_cache(struct fs *fs)
{
    if (fs->evicting)
        return;
    fs->evicting = true;
    while (fs->cached_bytes > fs->config.cache_bytes) {
        AUTO(node) oldest = node_ref(g_queue_peek_head(&fs->cached));

        node_keep_number(oldest);
        node_detach(oldest);
    }
    fs->evicting = false;
}

void node_unref(struct node *node)
{
    struct fs *fs = node->fs;

    if (--node->refs > 0)
        return;
    g_queue_unlink(&fs->held, &node->link);
    fs->held_bytes -= footprint(node);
    if (!node->parent) {
        node_free(node);
        return;
    }
    g_queue_push_tail_link(&fs->cached, &node->link);
    fs->cached_bytes += footprint(node);
    metrics.metadata_bytes += footprint(node);
    node_trim_cache(fs);
}

struct node *node_child(struct node *dir, const char *name)
{
    struct node *child = g_hash_table_lookup(dir->dir->children, name);

    return child ? node_ref(child) : NULL;
}

void node_refresh_locality(struct node *dir)
{
    node_set_local(dir, dir->queued || dir->dir->emptied.data || dir->dir->locals);
}

void node_set_local(struct node *node, bool local)
{
    if (node->local == local || !node->parent)
        return;

    AUTO(node) parent = node_ref(node->parent);
    GHashTable **locals = &parent->dir->locals;

    node->local = local;
    if (node->kind != NODE_DIR)
        touched_note(node);
    node_report(node);
    if (local) {
        *locals = *locals ?: g_hash_table_new(NULL, NULL);
        g_hash_table_add(*locals, node_ref(node));
    } else {
        g_hash_table_remove(*locals, node);
        if (g_hash_table_size(*locals) == 0)
            g_clear_pointer(locals, g_hash_table_unref);
        /* Listings that began before now did not have to show it. */
        node->known_at = node_clock();
        node_unref(node);
    }
    node_refresh_locality(parent);
}

static void leave_parent(struct node *node)
{
    node_set_local(node, false);
    if (!node->fs->evicting && (node->kind != NODE_MISSING || node->known_at != NEVER_KNOWN))
        touched_note(node);

    AUTO(node) parent = g_steal_pointer(&node->parent);

    if (!parent)
        return;
    g_hash_table_remove(parent->dir->children, node->name);
    file_note_leaving(node, parent);
    node_report(node);
}

void node_join_parent(struct node *node, struct node *dir)
{
    AUTO(node) displaced = node_child(dir, node->name);

    node_ref(dir);
    if (displaced)
        leave_parent(displaced);
    node->parent = dir;
    g_hash_table_insert(dir->dir->children, node->name, node);
    node_report(node);
}

void node_detach(struct node *node)
{
    if (!node->parent)
        return;

    struct directory *dir = node->parent->dir;

    if (node->kind != NODE_MISSING)
        dir->forgot_at = node_clock();
    dir->forgot_up_to = MAX(dir->forgot_up_to, node->known_at);
    leave_parent(node);
}

void node_set_object(struct node *node, const struct object *object)
{
    AUTO(object) previous = node->object;

    if (previous && object && object_same_content(previous, object) &&
        *object_read_notes(previous) && !*object_read_notes(object))
        *object_read_notes(object) = g_bytes_ref(*object_read_notes(previous));
    node->fs->held_bytes -= footprint(node);
    node->object = object ? object_ref(object) : NULL;
    if (object && !object->undescribed)
        node->described_at = node_clock();
    node->fs->held_bytes += footprint(node);
    node_report(node);
}

void node_set_name(struct node *node, const char *name)
{
    g_autofree char *previous = node->name;

    node->fs->held_bytes += strlen(name) - strlen(previous);
    node->name = g_strdup(name);
}

struct node *node_add_child(struct node *dir, const char *name, enum node_kind kind,
                            const struct object *object, int64_t known_at)
{
    struct node *node = node_new(dir->fs, name, kind);

    node_join_parent(node, dir);
    node_set_object(node, object);
    node->known_at = known_at;
    return node;
}

bool node_exists(const struct node *node)
{
    return node->kind == NODE_DIR ? !node->dir->vanished : node->kind == NODE_FILE;
}

bool node_is_under(const struct node *node, const struct node *dir)
{
    while (node && node != dir)
        node = node->parent;
    return node != NULL;
}

bool node_is_linked(const struct node *node)
{
    return node_is_under(node, node->fs->root);
}

bool node_is_at(const struct node *node, const struct node *dir, const char *name)
{
    return node->parent == dir && g_str_equal(node->name, name) && node_is_linked(dir);
}

char *node_path(const struct node *dir, const char *name)
{
    GString *path = g_string_new(name);

    for (; dir->parent; dir = dir->parent)
        g_string_prepend(g_string_prepend_c(path, '/'), dir->name);
    return g_string_free(path, FALSE);
}

bool is_scratch(const struct node *dir, const char *name)
{
    if (!g_str_equal(name, STORE_SCRATCH_DIR))
        return false;

    g_autofree char *path = node_path(dir, "");

    return dir == dir->fs->root || (*path && g_str_equal(path, store_scratch_home(dir->fs->store)));
}

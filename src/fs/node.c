#include "fs/node.h"

#include "base/metrics.h"
#include "base/timestamp.h"
#include "fs/file.h"
#include "fs/lookup_batch.h"
#include "store/dirs.h"
#include "store/object_size.h"

/* A node's slot in its parent's table, and malloc's headers. */
#define NODE_OVERHEAD 96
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

static struct node *node_new(struct fs *fs, const char *name, enum node_kind kind)
{
    /* One series for all the buckets of a dynamic mount. */
    static uint64_t last_ino;
    struct node *node = g_new(struct node, 1);

    *node = (struct node){.fs = fs,
                          .name = g_strdup(name),
                          .ino = ++last_ino,
                          .link.data = node,
                          .refs = 1,
                          .kind = kind};
    if (kind == NODE_DIR) {
        node->dir = g_new0(struct directory, 1);
        node->dir->children = g_hash_table_new(g_str_hash, g_str_equal);
    }
    g_queue_push_tail_link(&fs->held, &node->link);
    return node;
}

struct node *node_new_root(struct fs *fs)
{
    return node_new(fs, "", NODE_DIR);
}

static void node_free(struct node *node)
{
    if (node->kind == NODE_DIR) {
        g_hash_table_unref(node->dir->children);
        g_clear_pointer(&node->dir->locals, g_hash_table_unref);
        lookup_batch_free(node->dir->batch);
        g_free(node->dir);
    }
    g_clear_pointer(&node->unsaved, g_hash_table_unref);
    object_unref(node->object);
    g_free(node->name);
    g_free(node);
}

void node_free_all(struct fs *fs)
{
    GList *link;

    while ((link = g_queue_pop_head_link(&fs->held) ?: g_queue_pop_head_link(&fs->cached)))
        node_free(link->data);
}

struct node *node_ref(struct node *node)
{
    struct fs *fs = node->fs;

    if (node->refs++ == 0) {
        g_queue_unlink(&fs->cached, &node->link);
        g_queue_push_tail_link(&fs->held, &node->link);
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

static void refresh_locality(struct node *dir)
{
    node_set_local(dir, dir->pending || dir->dir->emptied || dir->dir->locals);
}

void node_set_pending(struct node *node, bool pending)
{
    node->pending = pending;
    if (node->kind == NODE_DIR)
        refresh_locality(node);
    else
        node_set_local(node, pending || file_is_dirty(node));
}

void node_note_emptied(struct node *dir)
{
    if (dir->object || store_has_folders(dir->fs->store))
        return;
    dir->dir->emptied = true;
    dir->known_at = node_clock();
    refresh_locality(dir);
}

void node_set_local(struct node *node, bool local)
{
    if (node->local == local || !node->parent)
        return;

    AUTO(node) parent = node_ref(node->parent);
    GHashTable **locals = &parent->dir->locals;

    node->local = local;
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
    refresh_locality(parent);
}

static void leave_parent(struct node *node)
{
    node_set_local(node, false);

    AUTO(node) parent = g_steal_pointer(&node->parent);

    if (parent)
        g_hash_table_remove(parent->dir->children, node->name);
}

static void join_parent(struct node *node, struct node *dir)
{
    AUTO(node) displaced = node_child(dir, node->name);

    node_ref(dir);
    if (displaced)
        leave_parent(displaced);
    node->parent = dir;
    g_hash_table_insert(dir->dir->children, node->name, node);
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

static bool has_same_content(const struct object *a, const struct object *b)
{
    return a->size == b->size && a->crc32c == b->crc32c;
}

static void set_object(struct node *node, const struct object *object)
{
    AUTO(object) previous = node->object;

    if (previous && object && has_same_content(previous, object) && *object_read_notes(previous) &&
        !*object_read_notes(object))
        *object_read_notes(object) = g_bytes_ref(*object_read_notes(previous));
    node->object = object ? object_ref(object) : NULL;
}

static struct node *add_child(struct node *dir, const char *name, enum node_kind kind,
                              const struct object *object, int64_t known_at)
{
    struct node *node = node_new(dir->fs, name, kind);

    join_parent(node, dir);
    set_object(node, object);
    node->known_at = known_at;
    return node;
}

static bool is_still(const struct node *node, enum node_kind kind, const struct object *object)
{
    return node->kind == kind &&
           (kind != NODE_FILE || (node->object && node->object->generation == object->generation));
}

static bool is_changing(const struct node *node)
{
    return node->locked || node->pending ||
           (node->kind == NODE_DIR ? node->dir->moving : node->local);
}

static bool is_same_version(const struct object *a, const struct object *b)
{
    return a->generation == b->generation && a->metageneration == b->metageneration &&
           a->size == b->size;
}

/* A reply never makes a file shorter, and an open one grows only by being measured. */
static struct object *with_size_to_show(const struct node *node, const struct object *reply)
{
    if (!reply || node->kind != NODE_FILE)
        return reply ? object_ref(reply) : NULL;
    if (node->file || (reply->unfinalized && reply->size < node->object->size))
        return object_keeping_size(reply, node->object);
    return object_ref(reply);
}

static void renew(struct node *node, const struct object *reply, int64_t began)
{
    AUTO(object) object = with_size_to_show(node, reply);

    if (node->kind == NODE_FILE && object->size != node->object->size)
        node->size_is_news = true;
    /* Another client has set its times. */
    if (object && node->object && object->metageneration != node->object->metageneration)
        node->modified = node->changed = (struct timespec){0};
    if (!object || !node->object || !is_same_version(object, node->object))
        set_object(node, object);
    node->known_at = began;
    if (node->kind == NODE_DIR) {
        node->dir->vanished = false;
        node->dir->emptied = false;
        refresh_locality(node);
    }
}

static void vanish(struct node *dir, int64_t began)
{
    set_object(dir, NULL);
    dir->dir->vanished = true;
    dir->dir->listed_at = MAX(dir->dir->listed_at, began);
}

bool node_exists(const struct node *node)
{
    return node->kind == NODE_DIR ? !node->dir->vanished : node->kind == NODE_FILE;
}

struct node *node_learn(struct node *dir, const char *name, enum node_kind kind,
                        const struct object *object, int64_t began)
{
    struct node *known = node_child(dir, name);

    if (!known) {
        struct node *node = add_child(dir, name, kind, object, began);

        /* What was forgotten may have been newer than this. */
        if (began != NEVER_KNOWN && began < dir->dir->forgot_up_to)
            node_expire(node);
        return node;
    }
    if (known->known_at > began)
        return known;
    if (is_changing(known)) {
        /* It may stay as it is, and would then seem to have been left out of this listing. */
        if (!known->local)
            dir->dir->forgot_at = node_clock();
        return known;
    }
    if (is_still(known, kind, object)) {
        renew(known, object, began);
        return known;
    }
    if (known->local || (known->kind == NODE_DIR && kind == NODE_MISSING)) {
        known->known_at = began;
        if (!known->local)
            vanish(known, began);
        return known;
    }

    AUTO(node) replaced = known;

    return add_child(dir, name, kind, object, began);
}

static void note_entry_change(struct node *dir)
{
    dir->modified = dir->changed = timestamp_now();
    for (; dir; dir = dir->parent)
        dir->dir->vanished = false;
}

struct node *node_make(struct node *dir, const char *name, enum node_kind kind,
                       const struct object *object)
{
    struct node *node = add_child(dir, name, kind, object, node_clock());

    node->changed = timestamp_now();
    if (kind == NODE_DIR)
        node->dir->listed_at = node->known_at;
    note_entry_change(dir);
    return node;
}

void node_update_quietly(struct node *node, const struct object *object)
{
    set_object(node, object);
    node->known_at = node_clock();
}

void node_update(struct node *node, const struct object *object)
{
    node_update_quietly(node, object);
    node->changed = timestamp_now();
}

/* Leaves a missing node in its place, so that a reply already on its way cannot bring it back. */
static void vacate(struct node *node)
{
    AUTO(node) dir = node_ref(node->parent);

    node->changed = timestamp_now();
    node_unref(node_make(dir, node->name, NODE_MISSING, NULL));
    node_note_emptied(dir);
}

void node_remove(struct node *node)
{
    node->removed = true;
    vacate(node);
}

void node_move(struct node *node, struct node *dir, const char *name)
{
    bool local = node->local;

    vacate(node);
    g_free(node->name);
    node->name = g_strdup(name);
    join_parent(node, dir);
    node->known_at = node_clock();
    node_set_local(node, local);
    note_entry_change(dir);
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

int64_t ttl_left(int64_t known_at, int64_t ttl)
{
    if (known_at == NEVER_KNOWN)
        return 0;
    return ttl == FOREVER ? FOREVER : MAX(known_at + ttl - node_clock(), 0);
}

int64_t node_ttl(const struct node *node)
{
    const struct fs_config *config = &node->fs->config;

    if (!node->parent)
        return node == node->fs->root ? FOREVER : 0;
    if (node->pending || (node->local && node->kind != NODE_DIR))
        return MAX(node_exists(node) ? config->ttl : config->negative_ttl, 1);
    /* A later listing that showed it would have renewed it. */
    if (!node->local && node->known_at < node->parent->dir->listed_at)
        return 0;
    return ttl_left(node->known_at, node_exists(node) ? config->ttl : config->negative_ttl);
}

char *node_path(const struct node *dir, const char *name)
{
    GString *path = g_string_new(name);

    for (; dir->parent; dir = dir->parent)
        g_string_prepend(g_string_prepend_c(path, '/'), dir->name);
    return g_string_free(path, FALSE);
}

void node_expire(struct node *node)
{
    node->known_at = NEVER_KNOWN;
    if (node->parent)
        node->parent->dir->forgot_at = node_clock();
}

void node_expire_child(struct node *dir, const char *name)
{
    AUTO(node) child = node_child(dir, name);

    dir->dir->forgot_at = node_clock();
    if (child)
        node_expire(child);
}

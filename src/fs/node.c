#include "fs/node.h"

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
    struct node *node = g_new(struct node, 1);

    *node = (struct node){.fs = fs,
                          .name = g_strdup(name),
                          .ino = ++fs->last_ino,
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
        g_free(node->dir);
    }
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
    }
    return node;
}

static void evict(struct fs *fs)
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
    evict(fs);
}

struct node *node_child(struct node *dir, const char *name)
{
    struct node *child = g_hash_table_lookup(dir->dir->children, name);

    return child ? node_ref(child) : NULL;
}

static void leave_parent(struct node *node)
{
    AUTO(node) parent = g_steal_pointer(&node->parent);

    if (parent)
        g_hash_table_remove(parent->dir->children, node->name);
}

void node_detach(struct node *node)
{
    if (node->parent && node->kind != NODE_MISSING)
        node->parent->dir->forgot_at = node_clock();
    leave_parent(node);
}

static bool is_still(const struct node *node, enum node_kind kind, const struct object *object)
{
    return node->kind == kind &&
           (kind != NODE_FILE || node->object->generation == object->generation);
}

struct node *node_learn(struct node *dir, const char *name, enum node_kind kind,
                        const struct object *object, int64_t began)
{
    AUTO(node) known = node_child(dir, name);
    struct node *node;

    if (known && known->known_at > began)
        return node_ref(known);
    if (known && is_still(known, kind, object)) {
        node = node_ref(known);
    } else {
        if (known)
            leave_parent(known);
        node = node_new(dir->fs, name, kind);
        node->parent = node_ref(dir);
        g_hash_table_insert(dir->dir->children, node->name, node);
    }

    AUTO(object) previous = node->object;

    node->object = object ? object_ref(object) : NULL;
    node->known_at = began;
    return node;
}

bool node_is_linked(const struct node *node)
{
    while (node->parent)
        node = node->parent;
    return node == node->fs->root;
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
    /* A later listing that showed it would have renewed it. */
    if (node->known_at < node->parent->dir->listed_at)
        return 0;
    return ttl_left(node->known_at,
                    node->kind == NODE_MISSING ? config->negative_ttl : config->ttl);
}

char *node_path(const struct node *dir, const char *name)
{
    GString *path = g_string_new(name);

    for (; dir->parent; dir = dir->parent)
        g_string_prepend(g_string_prepend_c(path, '/'), dir->name);
    return g_string_free(path, FALSE);
}

#include "fs/move_tree.h"

#include <errno.h>

#include "base/log.h"
#include "fs/node/open_file.h"
#include "store/scan.h"

#define MOVES_IN_FLIGHT 128
#define MOST_WAITING_MARKERS 5000

struct tree_move {
    struct node *dir;
    const char *from;
    const char *to;
    const struct object *marker; /* at `to` */
    struct task_group moves;

    /* struct object *: those moved, as far as `room` lets us remember them to move them back. */
    GPtrArray *done;
    size_t room;
    uint64_t count;
};

struct object_move {
    struct tree_move *tree;
    struct object *object;
};

static bool holds(const struct node *node, const struct object *object)
{
    return node && node->kind == NODE_FILE && node->object &&
           object_same_version(node->object, object);
}

/* Has the cached node, if any, at `path` under `dir` follow its object. */
static void follow(struct node *dir, const char *path, const struct object *object,
                   const struct object *moved)
{
    const char *slash = strchr(path, '/');
    g_autofree char *name = slash ? g_strndup(path, slash - path) : g_strdup(path);
    g_autofree char *shadowed_name = g_strconcat(name, SHADOWED_SUFFIX, NULL);
    AUTO(node) child = node_child(dir, name);
    AUTO(node) shadowed = node_child(dir, shadowed_name);

    if (!*path)
        node_update(dir, moved);
    else if (slash && child && child->kind == NODE_DIR)
        follow(child, slash + 1, object, moved);
    else if (!slash && (holds(child, object) || holds(shadowed, object)))
        file_repin(holds(child, object) ? child : shadowed, moved);
}

static void remember(struct tree_move *tree, const struct object *moved)
{
    tree->count++;
    if (tree->room < object_footprint(moved))
        return;
    tree->room -= object_footprint(moved);
    g_ptr_array_add(tree->done, object_ref(moved));
}

static bool must_wait(const struct tree_move *tree, const struct object *object)
{
    return g_str_has_suffix(object->name, "/") && store_may_keep_markers(tree->dir->fs->store);
}

/* A server that keeps directories has made the new one for what was moved into it. */
static TASK_FN int move_over_implied(struct store *store, const struct object *marker,
                                     const char *name, struct object **moved)
{
    AUTO(object) implied = NULL;
    int result = store_stat(store, name, &implied);

    if (result < 0)
        return result == -ENOENT ? -ESTALE : result;
    return store_move(store, marker, name, implied, moved);
}

static TASK_FN int move_object(void *arg)
{
    g_autofree struct object_move *move = arg;
    struct tree_move *tree = move->tree;
    struct store *store = tree->dir->fs->store;
    AUTO(object) object = move->object;
    AUTO(object) moved = NULL;
    const char *path = object->name + strlen(tree->from);
    g_autofree char *name = g_strconcat(tree->to, path, NULL);
    int result = store_check_name(store, name);

    if (result == 0)
        result = store_move(store, object, name, *path ? NULL : tree->marker, &moved);
    if (result == -ESTALE && must_wait(tree, object))
        result = move_over_implied(store, object, name, &moved);
    if (result < 0)
        return result;
    follow(tree->dir, path, object, moved);
    remember(tree, moved);
    return 0;
}

static TASK_FN void start_move(struct tree_move *tree, const struct object *object)
{
    struct object_move *move = g_new(struct object_move, 1);

    *move = (struct object_move){.tree = tree, .object = object_ref(object)};
    task_group_spawn_in_turn(&tree->moves, move_object, move);
}

static unsigned depth_of(const struct object *object)
{
    unsigned depth = 0;

    for (const char *c = object->name; *c; c++)
        depth += *c == '/';
    return depth;
}

static int compare_deepest_first(const void *a, const void *b)
{
    return (int)depth_of(*(struct object *const *)b) - (int)depth_of(*(struct object *const *)a);
}

/* Each level waits for the one beneath it. */
static TASK_FN int move_markers(struct tree_move *tree, GPtrArray *markers)
{
    int result = 0;

    g_ptr_array_sort(markers, compare_deepest_first);
    for (unsigned i = 0; i < markers->len && result == 0; i++) {
        start_move(tree, markers->pdata[i]);
        if (i + 1 == markers->len || depth_of(markers->pdata[i + 1]) < depth_of(markers->pdata[i]))
            result = task_group_join(&tree->moves);
    }
    return result;
}

static TASK_FN int move_listed(struct tree_move *tree)
{
    g_autoptr(GPtrArray) markers = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref);
    SCAN(scan, tree->dir->fs->store, .prefix = tree->from, .recursive = true);

    while (tree->moves.error == 0 && scan_next(&scan)) {
        for (unsigned i = 0; i < scan.page.objects->len && tree->moves.error == 0; i++) {
            const struct object *object = scan.page.objects->pdata[i];

            if (markers->len < MOST_WAITING_MARKERS && must_wait(tree, object))
                g_ptr_array_add(markers, object_ref(object));
            else
                start_move(tree, object);
        }
    }
    return task_group_join(&tree->moves) ?: scan.result ?: move_markers(tree, markers);
}

static TASK_FN void move_back(const struct tree_move *tree)
{
    struct tree_move back = {
        .dir = tree->dir, .from = tree->to, .to = tree->from, .moves.limit = MOVES_IN_FLIGHT};

    for (unsigned i = 0; i < tree->done->len; i++)
        start_move(&back, tree->done->pdata[i]);
    task_group_join(&back.moves);
    if (back.count < tree->count)
        log_error("Renaming %s failed half-way: %" G_GUINT64_FORMAT " of its objects are in %s",
                  tree->from, tree->count - back.count, tree->to);
}

/* The directory's own marker does not count. */
static TASK_FN int check_limit(const struct fs *fs, const char *from)
{
    SCAN(scan, fs->store, .prefix = from, .recursive = true);
    uint64_t count = 0;

    if (fs->config.rename_limit == UINT64_MAX)
        return 0;
    while (count <= fs->config.rename_limit && scan_next(&scan))
        for (unsigned i = 0; i < scan.page.objects->len; i++)
            count += !g_str_equal(((struct object *)scan.page.objects->pdata[i])->name, from);
    if (count <= fs->config.rename_limit)
        return scan.result;
    log_warning("Not renaming %s, which holds more objects than --rename-dir-limit allows.", from);
    return -EMFILE;
}

int move_tree(struct node *dir, const char *prefix, const struct object *marker)
{
    g_autofree char *from = node_path(dir, "");
    g_autoptr(GPtrArray) done = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref);
    struct tree_move tree = {.dir = dir,
                             .from = from,
                             .to = prefix,
                             .marker = marker,
                             .moves.limit = MOVES_IN_FLIGHT,
                             .done = done,
                             .room = MAX(dir->fs->config.cache_bytes / 2, MIB / 2)};
    int result = check_limit(dir->fs, from) ?: move_listed(&tree);

    if (result < 0)
        move_back(&tree);

    /* With nothing in the bucket and nothing here, another mount has moved or removed it. */
    return result ?: tree.count == 0 && !dir->local ? -ESTALE : 0;
}

static void prune(struct node *dir, const char *prefix)
{
    GList *children = g_hash_table_get_values(dir->dir->children);

    if (dir->object && !g_str_equal(dir->object->name, prefix))
        node_update(dir, NULL);
    for (GList *link = children; link; link = link->next)
        node_ref(link->data);
    for (GList *link = children; link; link = link->next) {
        struct node *child = link->data;

        if (child->kind == NODE_DIR) {
            g_autofree char *below = g_strconcat(prefix, child->name, "/", NULL);

            prune(child, below);
        } else if (child->object && !g_str_has_prefix(child->object->name, prefix)) {
            node_detach(child);
        }
    }
    g_list_free_full(children, (GDestroyNotify)node_unref);
}

void prune_tree(struct node *dir)
{
    g_autofree char *prefix = node_path(dir, "");

    prune(dir, prefix);
}

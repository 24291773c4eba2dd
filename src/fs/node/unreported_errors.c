#include "fs/node/unreported_errors.h"

#include "base/log.h"
#include "fs/node/open_file.h"

/* Enough for a whole backlog. */
#define MOST_BYTES MIB
#define NAME_OVERHEAD 80
/* A brief estate has them all again after each change. */
#define MOST_BRIEF_BYTES (32 * KIB)

static int compare_names(const void *a, const void *b, void *unused)
{
    return strcmp(a, b);
}

/* They are packed with the root. */
static void report(struct unreported_errors *errors)
{
    struct fs *fs = (struct fs *)((char *)errors - offsetof(struct fs, unreported));

    if (fs->root)
        node_report(fs->root);
}

static void add(struct unreported_errors *errors, const char *name)
{
    errors->names = errors->names ?: g_tree_new_full(compare_names, NULL, g_free, NULL);
    if (g_tree_lookup_node(errors->names, name))
        return;
    g_tree_insert(errors->names, g_strdup(name), NULL);
    errors->bytes += NAME_OVERHEAD + strlen(name);
}

static void drop(struct unreported_errors *errors, const char *name)
{
    errors->bytes -= NAME_OVERHEAD + strlen(name);
    g_tree_remove(errors->names, name);
}

/* The name that the node's object would have as `name` in `dir`. */
static char *name_in(const struct node *node, const struct node *dir, const char *name)
{
    g_autofree char *path = node_path(dir, name);

    if (g_str_has_suffix(path, SHADOWED_SUFFIX))
        path[strlen(path) - strlen(SHADOWED_SUFFIX)] = '\0';
    return g_strconcat(path, node->kind == NODE_DIR ? "/" : "", NULL);
}

static char *name_of(const struct node *node)
{
    if (node->kind == NODE_DIR)
        return node_path(node, "");

    const struct node *dir = file_directory(node);

    return dir ? name_in(node, dir, node->name) : file_object_name(node);
}

/* The first that concerns `node`, whose name is `name`; or NULL. */
static const char *find(const struct node *node, const char *name)
{
    GTree *names = node->fs->unreported.names;
    GTreeNode *next = names ? g_tree_lower_bound(names, name) : NULL;
    const char *found = next ? g_tree_node_key(next) : NULL;

    if (!found)
        return NULL;
    return (node->kind == NODE_DIR ? g_str_has_prefix(found, name) : g_str_equal(found, name))
               ? found
               : NULL;
}

/* What we have removed shares nothing with whatever has its name now. */
static bool may_have_some(const struct node *node)
{
    return node->fs->unreported.any && !node->removed &&
           (node->kind != NODE_DIR || node_is_linked(node));
}

void unreported_errors_note(struct unreported_errors *errors, const char *name)
{
    errors->any = true;
    report(errors);
    if (errors->bytes < MOST_BYTES) {
        add(errors, name);
    } else if (!errors->forgot_some) {
        errors->forgot_some = true;
        log_error("Too many changes have failed to tell them apart. Every fsync fails until one "
                  "of the bucket's top directory has.");
    }
}

void unreported_errors_note_file(const struct node *node)
{
    g_autofree char *name = name_of(node);

    unreported_errors_note(&node->fs->unreported, name);
}

bool unreported_errors_concern(const struct node *node)
{
    if (!may_have_some(node))
        return false;

    g_autofree char *name = name_of(node);

    return node->fs->unreported.forgot_some || find(node, name);
}

void unreported_errors_forget(const struct node *node)
{
    if (!may_have_some(node))
        return;

    g_autofree char *name = name_of(node);

    for (const char *found; (found = find(node, name));)
        drop(&node->fs->unreported, found);
    if (node == node->fs->root)
        node->fs->unreported.forgot_some = false;
    node_report(node->fs->root);
}

void unreported_errors_follow(const struct node *node, const struct node *dir, const char *name)
{
    if (!node->fs->unreported.any)
        return;

    g_autofree char *from = name_of(node);
    g_autofree char *to = name_in(node, dir, name);
    g_autoptr(GPtrArray) moved = g_ptr_array_new_with_free_func(g_free);

    for (const char *found; (found = find(node, from));) {
        g_ptr_array_add(moved, g_strconcat(to, found + strlen(from), NULL));
        drop(&node->fs->unreported, found);
    }
    for (unsigned i = 0; i < moved->len; i++)
        add(&node->fs->unreported, moved->pdata[i]);
}

void unreported_errors_clear(struct unreported_errors *errors)
{
    g_clear_pointer(&errors->names, g_tree_unref);
}

void unreported_errors_pack(struct unreported_errors *errors, struct pack *pack, bool whole)
{
    GTreeNode *next = errors->names ? g_tree_node_first(errors->names) : NULL;
    bool has_names = pack_number(pack, whole || errors->bytes <= MOST_BRIEF_BYTES);
    bool forgot_some = pack_number(pack, errors->forgot_some || !has_names);

    PACK(pack, errors->any);
    if (pack_reads(pack))
        errors->forgot_some = forgot_some;
    for (const char *name;
         has_names && (name = pack_text(pack, next ? g_tree_node_key(next) : NULL));) {
        if (next)
            next = g_tree_node_next(next);
        else
            add(errors, name);
    }
}

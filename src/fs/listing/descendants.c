#include "fs/listing/descendants.h"

#include "fs/listing/entries.h"

struct descent {
    const struct store_page *page;
    const char *start;
    int64_t began;
    unsigned next; /* the index of the first object that has not been dealt with */
};

static const struct object *object_at(const struct descent *descent, unsigned index)
{
    return index < descent->page->objects->len ? descent->page->objects->pdata[index] : NULL;
}

/* Such names as "a.txt" sort between the file "a" and what is in the directory "a/". */
static bool may_be_shadowed(const struct descent *descent, const struct object *file)
{
    g_autofree char *as_dir = g_strconcat(file->name, "/", NULL);
    const struct object *later;

    for (unsigned i = descent->next; (later = object_at(descent, i)); i++)
        if (strcmp(later->name, as_dir) >= 0)
            return g_str_has_prefix(later->name, as_dir);
    return descent->page->token != NULL;
}

static bool is_plain(const struct node *dir, const char *name)
{
    return name_is_showable(name) && !g_str_has_suffix(name, SHADOWED_SUFFIX) &&
           !is_scratch(dir, name);
}

static void learn_file(const struct descent *descent, struct node *dir, const char *name,
                       const struct object *object)
{
    if (!is_plain(dir, name) || object->unfinalized || may_be_shadowed(descent, object))
        return;

    AUTO(node) known = node_child(dir, name);

    /* It may be an empty folder, which a recursive listing does not show. */
    if (!known || known->kind != NODE_DIR)
        node_unref(node_learn(dir, name, NODE_FILE, object, descent->began));
}

/* `first` is the page's first object under `path`. A marker sorts before all else there, so it is
 * that one or there is none, unless the page began inside the directory. */
static struct node *learn_dir(const struct descent *descent, struct node *dir, const char *name,
                              const char *path, const struct object *first)
{
    const struct object *marker = g_str_equal(first->name, path) ? first : NULL;

    if (!is_plain(dir, name))
        return NULL;
    if (!marker && descent->start && g_str_has_prefix(descent->start, path))
        return node_child(dir, name);
    if (!marker && !fs_shows_unmarked_dirs(dir->fs))
        return NULL;
    return node_learn(dir, name, NODE_DIR, marker, descent->began);
}

/* No claim covers the directory, so it may have been renamed to this name since the request. */
static bool is_as_listed(const struct descent *descent, const struct node *dir)
{
    return dir && dir->kind == NODE_DIR && node_exists(dir) && !dir->dir->moving && !dir->queued &&
           dir->known_at != NEVER_KNOWN && dir->known_at <= descent->began;
}

static void skip_under(struct descent *descent, const char *path)
{
    const struct object *object;

    while ((object = object_at(descent, descent->next)) && g_str_has_prefix(object->name, path))
        descent->next++;
}

/* Deals with the next object, or with the whole of a directory that cannot be entered. */
static void learn_next(struct descent *descent, struct node *top, size_t top_length)
{
    const struct object *previous = descent->next ? object_at(descent, descent->next - 1) : NULL;
    const struct object *object = object_at(descent, descent->next++);
    const char *rest = object->name + top_length;
    AUTO(node) dir = node_ref(top);

    for (const char *slash; (slash = strchr(rest, '/')); rest = slash + 1) {
        g_autofree char *name = g_strndup(rest, slash - rest);
        g_autofree char *path = g_strndup(object->name, slash + 1 - object->name);
        AUTO(node) parent = dir;

        dir = previous && g_str_has_prefix(previous->name, path)
                  ? node_child(parent, name)
                  : learn_dir(descent, parent, name, path, object);
        if (!is_as_listed(descent, dir)) {
            skip_under(descent, path);
            return;
        }
    }
    learn_file(descent, dir, rest, object);
}

void descendants_learn(struct node *top, const struct store_page *page, const char *start,
                       int64_t began)
{
    g_autofree char *prefix = node_path(top, "");
    struct descent descent = {.page = page, .start = start, .began = began};

    while (descent.next < page->objects->len)
        learn_next(&descent, top, strlen(prefix));
}

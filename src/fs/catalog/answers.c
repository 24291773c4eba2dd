/* Lookups and listings from a catalog. */
#include "fs/catalog/state.h"
#include "fs/node/state.h"
#include "store/dirs.h"

/* A recursive listing leaves out folders that are empty, so it cannot tell that a name is free. */
static bool may_deny(struct fs *fs, bool stale)
{
    return stale || (!store_has_folders(fs->store) && fs->config.negative_ttl > 0);
}

static bool is_usable(const struct object *object, bool stale)
{
    return stale || !object->unfinalized;
}

struct finding {
    enum node_kind kind;
    struct object *object;
};

/* False if the file cannot tell. */
static TASK_FN bool find(struct fs *fs, struct name_file *file, const char *path,
                         struct finding *found)
{
    g_autofree char *as_dir = g_strconcat(path, "/", NULL);
    NAME_CURSOR(cursor, file);
    const struct object *next = name_cursor_seek(&cursor, as_dir);
    bool has_marker = next && g_str_equal(next->name, as_dir);

    if (has_marker ||
        (next && g_str_has_prefix(next->name, as_dir) && fs_shows_unmarked_dirs(fs))) {
        *found = (struct finding){NODE_DIR, has_marker ? object_ref(next) : NULL};
        return true;
    }
    next = name_cursor_seek(&cursor, path);
    if (next && g_str_equal(next->name, path))
        *found = (struct finding){NODE_FILE, object_ref(next)};
    return cursor.error == 0 && g_str_has_prefix(path, name_file_prefix(file));
}

struct node *catalog_lookup(struct node *dir, const char *name, bool stale)
{
    struct fs *fs = dir->fs;
    g_autofree char *path =
        fs->touched.when && !g_str_has_suffix(name, SHADOWED_SUFFIX) ? node_path(dir, name) : NULL;
    int64_t known_at = NEVER_KNOWN;
    AUTO(name_file) file = path ? catalog_for(fs, path, stale, &known_at) : NULL;
    struct finding found = {NODE_MISSING};
    bool can_tell = file && find(fs, file, path, &found);
    AUTO(object) object = found.object;

    if (!can_tell || !node_is_linked(dir) || touched_since(&fs->touched, path, known_at) ||
        (found.kind == NODE_MISSING && !may_deny(fs, stale)) ||
        (object && !is_usable(object, stale)))
        return NULL;

    AUTO(node) node = node_learn(dir, name, found.kind, object, known_at);

    /* The touched names stand in for what the cache has forgotten. */
    if (node->known_at == NEVER_KNOWN && node->kind == found.kind &&
        (!object || node->object == object))
        node->known_at = known_at;
    return node->known_at == known_at || stale ? g_steal_pointer(&node) : NULL;
}

/* Adds an entry, and returns the next object that belongs to another. */
static TASK_FN const struct object *add_entry(struct name_cursor *cursor,
                                              const struct object *object, const char *prefix,
                                              struct store_page *page)
{
    const char *slash = strchr(object->name + strlen(prefix), '/');

    if (!slash || !slash[1])
        g_ptr_array_add(page->objects, object_ref(object));
    if (!slash)
        return name_cursor_next(cursor);
    g_ptr_array_add(page->dirs, g_strndup(object->name, slash + 1 - object->name));

    g_autofree char *after =
        g_strdup_printf("%.*s%c", (int)(slash - object->name), object->name, '/' + 1);

    return name_cursor_seek(cursor, after);
}

static bool is_wanted(const struct store_query *query, const struct object *object)
{
    return object && g_str_has_prefix(object->name, query->prefix) &&
           (!query->end || strcmp(object->name, query->end) < 0);
}

static char *token_for(const struct object *next, const char *prefix)
{
    const char *slash = strchr(next->name + strlen(prefix), '/');
    size_t length = slash ? (size_t)(slash + 1 - next->name) : strlen(next->name);

    return g_strdup_printf(CATALOG_TOKEN "%.*s", (int)length, next->name);
}

int64_t catalog_list(struct fs *fs, const struct store_query *query, bool stale,
                     struct store_page *page)
{
    int64_t known_at = NEVER_KNOWN;
    AUTO(name_file) file =
        may_deny(fs, stale) ? catalog_for(fs, query->prefix, stale, &known_at) : NULL;

    if (!file || query->token || !g_str_has_prefix(query->prefix, name_file_prefix(file)))
        return NEVER_KNOWN;

    NAME_CURSOR(cursor, file);
    const struct object *object = name_cursor_seek(
        &cursor, g_strcmp0(query->start, query->prefix) > 0 ? query->start : query->prefix);

    *page = (struct store_page){g_ptr_array_new_with_free_func((GDestroyNotify)object_unref),
                                g_ptr_array_new_with_free_func(g_free)};
    for (unsigned left = query->limit ?: STORE_FULL_PAGE; left > 0 && is_wanted(query, object);
         left--)
        object = add_entry(&cursor, object, query->prefix, page);
    if (is_wanted(query, object))
        page->token = token_for(object, query->prefix);
    if (cursor.error == 0 && !touched_since(&fs->touched, query->prefix, known_at))
        return known_at;
    store_page_clear(page);
    return NEVER_KNOWN;
}

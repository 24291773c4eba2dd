#include "fs/listing.h"

#include "fs/lookup.h"

static void listed_free(void *entry)
{
    object_unref(((struct listed *)entry)->object);
    g_free(entry);
}

GPtrArray *listed_array_new(void)
{
    return g_ptr_array_new_with_free_func(listed_free);
}

static void add_entry(GPtrArray *entries, const char *name, size_t length, const char *suffix,
                      enum node_kind kind, const struct object *object)
{
    bool is_dots = length <= 2 && strspn(name, ".") >= length;

    if (is_dots || length + strlen(suffix) > NAME_MAX)
        return;

    struct listed *entry = g_malloc(sizeof *entry + length + strlen(suffix) + 1);

    entry->kind = kind;
    entry->object = object ? object_ref(object) : NULL;
    g_stpcpy(mempcpy(entry->name, name, length), suffix);
    g_ptr_array_add(entries, entry);
}

void listed_add(GPtrArray *entries, const char *name, enum node_kind kind,
                const struct object *object)
{
    add_entry(entries, name, strlen(name), "", kind, object);
}

/* Maps the full name of each directory that shows to its marker, or to NULL. */
static GHashTable *visible_dirs(const struct listing *listing, const struct store_page *page)
{
    GHashTable *dirs = g_hash_table_new(g_str_hash, g_str_equal);

    for (unsigned i = 0; listing->implicit_dirs && i < page->dirs->len; i++)
        g_hash_table_insert(dirs, page->dirs->pdata[i], NULL);
    for (unsigned i = 0; i < page->objects->len; i++) {
        struct object *object = page->objects->pdata[i];

        if (g_str_has_suffix(object->name, "/"))
            g_hash_table_insert(dirs, (void *)object->name, object);
    }
    g_hash_table_remove(dirs, listing->prefix);
    return dirs;
}

/* The last name on the page. Every later page starts after it. */
static const char *frontier_of(const struct store_page *page)
{
    const char *last_dir = page->dirs->len ? page->dirs->pdata[page->dirs->len - 1] : "";
    const struct object *last_object =
        page->objects->len ? page->objects->pdata[page->objects->len - 1] : NULL;

    return last_object && strcmp(last_object->name, last_dir) > 0 ? last_object->name : last_dir;
}

static void add_file(struct listing *listing, const struct store_page *page, GHashTable *dirs,
                     const struct object *object, GPtrArray *entries)
{
    g_autofree char *as_dir = g_strconcat(object->name, "/", NULL);
    const char *name = object->name + strlen(listing->prefix);

    if (g_hash_table_contains(dirs, as_dir))
        add_entry(entries, name, strlen(name), SHADOWED_SUFFIX, NODE_FILE, object);
    else if (page->token && strcmp(as_dir, frontier_of(page)) > 0)
        listing->undecided = g_slist_prepend(listing->undecided, object_ref(object));
    else
        listed_add(entries, name, NODE_FILE, object);
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp((*(struct listed *const *)a)->name, (*(struct listed *const *)b)->name);
}

void listing_add_page(struct listing *listing, const struct store_page *page, GPtrArray *entries)
{
    g_autoptr(GHashTable) dirs = visible_dirs(listing, page);
    struct listing earlier = {.undecided = g_steal_pointer(&listing->undecided)};
    unsigned first = entries->len;
    GHashTableIter each;
    void *path, *marker;

    for (GSList *link = earlier.undecided; link; link = link->next)
        add_file(listing, page, dirs, link->data, entries);
    listing_clear(&earlier);
    for (unsigned i = 0; i < page->objects->len; i++) {
        const struct object *object = page->objects->pdata[i];

        if (!g_str_has_suffix(object->name, "/"))
            add_file(listing, page, dirs, object, entries);
    }
    g_hash_table_iter_init(&each, dirs);
    while (g_hash_table_iter_next(&each, &path, &marker)) {
        const char *name = (char *)path + strlen(listing->prefix);

        add_entry(entries, name, strlen(name) - 1, "", NODE_DIR, marker);
    }
    if (entries->len > first)
        qsort(entries->pdata + first, entries->len - first, sizeof(void *), compare_entries);
}

void listing_clear(struct listing *listing)
{
    g_slist_free_full(g_steal_pointer(&listing->undecided), (GDestroyNotify)object_unref);
}

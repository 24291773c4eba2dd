#include "fs/listing/entries.h"

#include "fs/listing/page.h"

static void listed_free(void *entry)
{
    object_unref(((struct listed *)entry)->object);
    g_clear_pointer(&((struct listed *)entry)->markers_from, g_ref_string_release);
    g_free(entry);
}

GPtrArray *listed_array_new(void)
{
    return g_ptr_array_new_with_free_func(listed_free);
}

static struct listed *listed_new(const char *name, size_t length, const char *suffix,
                                 enum node_kind kind, const struct object *object, int64_t began)
{
    struct listed *entry = g_malloc(sizeof *entry + length + strlen(suffix) + 1);

    entry->kind = kind;
    entry->object = object ? object_ref(object) : NULL;
    entry->began = began;
    entry->markers_from = NULL;
    g_stpcpy(mempcpy(entry->name, name, length), suffix);
    return entry;
}

bool name_is_showable(const char *name)
{
    size_t length = strlen(name);
    size_t dots = strspn(name, ".");
    bool is_dots = dots <= 2 && (dots == length || g_str_equal(name + dots, SHADOWED_SUFFIX));

    return !is_dots && length <= LONGEST_NAME;
}

static void add_entry(struct listing *listing, GPtrArray *entries, struct listed *entry)
{
    if (name_is_showable(entry->name)) {
        g_ptr_array_add(entries, entry);
    } else {
        listing->hides_names = true;
        listed_free(entry);
    }
}

struct node *listed_learn(struct node *dir, const struct listed *listed)
{
    if (is_scratch(dir, listed->name))
        return NULL;
    if (listed->markers_from)
        return node_learn_bare_dir(dir, listed->name, listed->markers_from, listed->began);
    return node_learn(dir, listed->name, listed->kind, listed->object, listed->began);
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

static void add_file(struct listing *listing, const struct store_page *page, GHashTable *dirs,
                     const struct object *object, int64_t began, GPtrArray *entries)
{
    g_autofree char *as_dir = g_strconcat(object->name, "/", NULL);
    const char *name = object->name + strlen(listing->prefix);
    bool shadowed = g_hash_table_contains(dirs, as_dir);
    struct listed *entry =
        listed_new(name, strlen(name), shadowed ? SHADOWED_SUFFIX : "", NODE_FILE, object, began);

    if (!shadowed && page->token && strcmp(as_dir, page_last_name(page, "")) > 0)
        listing->undecided = g_slist_prepend(listing->undecided, entry);
    else
        add_entry(listing, entries, entry);
}

static void add_dirs(struct listing *listing, const struct store_page *page, GHashTable *dirs,
                     GPtrArray *entries)
{
    g_autoptr(GRefString) markers_from =
        page->bare_dirs && page->dirs->len > 0
            ? g_ref_string_new((char *)page->dirs->pdata[0] + strlen(listing->prefix))
            : NULL;
    GHashTableIter each;
    void *path, *marker;

    g_hash_table_iter_init(&each, dirs);
    while (g_hash_table_iter_next(&each, &path, &marker)) {
        const char *name = (char *)path + strlen(listing->prefix);
        struct listed *entry =
            listed_new(name, strlen(name) - 1, "", NODE_DIR, marker, listing->began);

        entry->markers_from = markers_from ? g_ref_string_acquire(markers_from) : NULL;
        add_entry(listing, entries, entry);
    }
}

/* A shadowed file comes straight after its directory. */
static int weight_of(char c)
{
    return c == '\0' ? 2 * '/' : c == SHADOWED_SUFFIX[0] ? 2 * '/' + 1 : 2 * (guchar)c;
}

int listed_compare(const char *left, const char *right)
{
    for (; *left && *left == *right; left++)
        right++;
    return weight_of(*left) - weight_of(*right);
}

static int compare_entries(const void *a, const void *b)
{
    return listed_compare((*(struct listed *const *)a)->name, (*(struct listed *const *)b)->name);
}

const char *listing_first_undecided(const struct listing *listing, const char *name)
{
    for (GSList *link = listing->undecided; link; link = link->next) {
        const struct listed *file = link->data;

        if (strcmp(file->name, name) < 0)
            name = file->name;
    }
    return name;
}

void listing_add_page(struct listing *listing, const struct store_page *page, GPtrArray *entries)
{
    g_autoptr(GHashTable) dirs = visible_dirs(listing, page);
    struct listing earlier = {.undecided = g_steal_pointer(&listing->undecided)};
    unsigned first = entries->len;

    for (GSList *link = earlier.undecided; link; link = link->next) {
        const struct listed *file = link->data;

        add_file(listing, page, dirs, file->object, file->began, entries);
    }
    listing_clear(&earlier);
    for (unsigned i = 0; i < page->objects->len; i++) {
        const struct object *object = page->objects->pdata[i];

        if (!g_str_has_suffix(object->name, "/"))
            add_file(listing, page, dirs, object, listing->began, entries);
    }
    add_dirs(listing, page, dirs, entries);
    if (entries->len > first)
        qsort(entries->pdata + first, entries->len - first, sizeof(void *), compare_entries);
}

void listing_clear(struct listing *listing)
{
    g_slist_free_full(g_steal_pointer(&listing->undecided), listed_free);
}

GPtrArray *listed_dirs(const struct store_page *page, const char *prefix, bool implicit_dirs)
{
    struct listing listing = {.prefix = prefix, .implicit_dirs = implicit_dirs};
    g_autoptr(GHashTable) dirs = visible_dirs(&listing, page);
    GPtrArray *entries = listed_array_new();

    add_dirs(&listing, page, dirs, entries);
    g_ptr_array_sort(entries, compare_entries);
    return entries;
}

/* Which catalogs there are, and when each is renewed. */
#include "fs/catalog/catalog.h"

#include "fs/catalog/state.h"
#include "fs/node/state.h"
#include "read/prefetcher.h"

/* A lookup waits for the renewal of no more names than this. */
#define MOST_NAMES_AWAITED 20000
/* A tree that takes longer to list than its names are trusted is not worth listing again. */
#define NAMES_LISTED_PER_SECOND 2000

static void catalog_free(void *arg)
{
    struct catalog *catalog = arg;

    g_clear_pointer(&catalog->file, name_file_unref);
    g_free(catalog->prefix);
    g_free(catalog);
}

static struct catalog *catalog_of(struct fs *fs, const char *prefix)
{
    struct catalog *catalog = g_hash_table_lookup(fs->catalogs->by_prefix, prefix);

    if (catalog)
        return catalog;
    catalog = g_new(struct catalog, 1);
    *catalog = (struct catalog){fs, g_strdup(prefix), .renewed_at = LONG_AGO};
    g_hash_table_insert(fs->catalogs->by_prefix, catalog->prefix, catalog);
    touched_start(&fs->touched);
    return catalog;
}

void catalogs_open(struct fs *fs)
{
    struct cache *cache = fs->config.read_ahead ? read_ahead_cache(fs->config.read_ahead) : NULL;

    if (!cache || !fs->store)
        return;

    g_autofree char *dir = name_files_dir(cache, fs->store, fs->config.view);
    g_autoptr(GPtrArray) files = name_files_open(dir);

    fs->catalogs = g_new(struct catalogs, 1);
    *fs->catalogs = (struct catalogs){
        g_steal_pointer(&dir), g_hash_table_new_full(g_str_hash, g_str_equal, NULL, catalog_free)};
    for (unsigned i = 0; i < files->len; i++) {
        struct catalog *catalog = catalog_of(fs, name_file_prefix(files->pdata[i]));

        catalog->file = catalog->file ?: name_file_ref(files->pdata[i]);
    }
    /* Nothing has happened in this mount yet. */
    fs->touched.forgot_up_to = NEVER_KNOWN;
    fs->doubts_before = MAX(fs->doubts_before, LONG_AGO + 1);
}

void catalogs_free(struct fs *fs)
{
    touched_clear(&fs->touched);
    if (!fs->catalogs)
        return;
    g_hash_table_unref(fs->catalogs->by_prefix);
    g_free(fs->catalogs->dir);
    g_clear_pointer(&fs->catalogs, g_free);
}

/* The innermost. */
static struct catalog *catalog_above(const struct fs *fs, const char *path)
{
    g_autofree char *prefix = g_strdup(path);

    for (size_t length = strlen(prefix) + 1; length-- > 0;) {
        prefix[length] = '\0';

        struct catalog *catalog = length == 0 || prefix[length - 1] == '/'
                                      ? g_hash_table_lookup(fs->catalogs->by_prefix, prefix)
                                      : NULL;

        if (catalog && catalog->file)
            return catalog;
    }
    return NULL;
}

static struct catalog *catalog_beneath(const struct fs *fs, const char *path)
{
    g_autofree char *prefix = g_strconcat(path, "/", NULL);
    g_autoptr(GList) all = g_hash_table_get_values(fs->catalogs->by_prefix);

    for (GList *link = all; link; link = link->next) {
        struct catalog *catalog = link->data;

        if (catalog->file && g_str_has_prefix(catalog->prefix, prefix))
            return catalog;
    }
    return NULL;
}

static bool is_fresh(const struct catalog *catalog)
{
    const struct fs *fs = catalog->fs;

    return catalog->renewed_at >= MAX(catalog->expired_at, fs->doubts_before) &&
           ttl_left(catalog->renewed_at, fs->config.ttl) > 0;
}

/* After the first time, a renewal must save about as many requests as it takes. */
static bool renewal_is_due(struct catalog *catalog)
{
    int64_t ttl = catalog->fs->config.ttl;
    uint64_t names = name_file_count(catalog->file);

    if (catalog->is_renewing || ttl == 0 || catalog->fs->config.shared_locks)
        return false;
    if (catalog->tried_at == NEVER_KNOWN)
        return true;
    return ttl_left(catalog->tried_at, MIN(ttl, MINUTE)) == 0 &&
           names / NAMES_LISTED_PER_SECOND < (uint64_t)(ttl / SECOND) &&
           ++catalog->misses > names / STORE_FULL_PAGE;
}

static TASK_FN int renew_as_a_chore(void *arg)
{
    struct catalog *catalog = arg;

    catalog_renew(catalog, NULL, NULL);
    catalog->is_renewing = false;
    waitq_wake_all(&catalog->fs->news);
    return 0;
}

static TASK_FN void freshen(struct catalog *catalog)
{
    struct fs *fs = catalog->fs;
    bool is_quick = name_file_count(catalog->file) <= MOST_NAMES_AWAITED;

    /* One that is being made is listed at the pace of its downloads. */
    if (is_fresh(catalog) || (catalog->writing.locked && !catalog->is_renewing))
        return;
    if (renewal_is_due(catalog)) {
        catalog->is_renewing = true;
        task_group_spawn(&fs->chores, renew_as_a_chore, catalog);
    }
    while (catalog->is_renewing && is_quick && waitq_wait(&fs->news, FOREVER) == 0)
        continue;
}

struct name_file *catalog_for(struct fs *fs, const char *path, bool stale, int64_t *known_at)
{
    if (!fs->touched.when)
        return NULL;

    struct catalog *catalog = catalog_above(fs, path) ?: stale ? catalog_beneath(fs, path) : NULL;

    if (catalog && !stale)
        freshen(catalog);
    if (!catalog || !catalog->file || !(stale || is_fresh(catalog)) ||
        touched_since(&fs->touched, path, catalog->renewed_at))
        return NULL;
    *known_at = catalog->renewed_at;
    return name_file_ref(catalog->file);
}

bool catalog_vouches_for(const struct node *node)
{
    const struct catalog *catalog =
        node->fs->touched.when && node->object ? catalog_above(node->fs, node->object->name) : NULL;

    return catalog && is_fresh(catalog) && node->known_at >= catalog->renewed_at;
}

static GPtrArray *catalogs_under(const struct fs *fs, const char *prefix, bool and_above)
{
    g_autoptr(GList) all = fs->catalogs ? g_hash_table_get_values(fs->catalogs->by_prefix) : NULL;
    GPtrArray *found = g_ptr_array_new();

    for (GList *link = all; link; link = link->next) {
        const char *other = ((struct catalog *)link->data)->prefix;

        if (g_str_has_prefix(other, prefix) || (and_above && g_str_has_prefix(prefix, other)))
            g_ptr_array_add(found, link->data);
    }
    return found;
}

int catalog_make(struct fs *fs, const char *prefix, catalog_visit_fn *visit, void *arg)
{
    return catalog_renew(catalog_of(fs, prefix), visit, arg);
}

void catalogs_drop(struct fs *fs, const char *prefix)
{
    g_autoptr(GPtrArray) doomed = catalogs_under(fs, prefix, false);

    for (unsigned i = 0; i < doomed->len; i++) {
        AUTO(name_file) file = g_steal_pointer(&((struct catalog *)doomed->pdata[i])->file);

        if (!file)
            continue;
        name_file_delete(file);

        NAME_CURSOR(cursor, file);

        for (const struct object *object = name_cursor_seek(&cursor, ""); object;
             object = name_cursor_next(&cursor))
            catalog_unpin(fs, object);
    }
}

void catalogs_expire(struct fs *fs, const char *prefix)
{
    g_autoptr(GPtrArray) overlapping = catalogs_under(fs, prefix, true);

    for (unsigned i = 0; i < overlapping->len; i++) {
        struct catalog *catalog = overlapping->pdata[i];

        catalog->tried_at = NEVER_KNOWN;
        catalog->expired_at = node_clock();
    }
}

/* Lists a tree into its catalog. The old catalog says where to cut the listing into ranges, whose
 * first pages are fetched side by side. */
#include <errno.h>

#include "base/log.h"
#include "fs/catalog/state.h"
#include "fs/node/state.h"
#include "read/cache/fill.h"
#include "read/prefetcher.h"
#include "store/scan.h"
#include "store/scratch.h"

/* A range has room to grow before it takes a second page. */
#define BLOCKS_PER_RANGE (STORE_FULL_PAGE * 9 / 10 / NAMES_PER_BLOCK)
#define MOST_RANGES_AT_ONCE 16
/* Of the metadata share, for each. */
#define BYTES_PER_RANGE (2 * MIB)
#define DESCRIPTIONS_AT_ONCE 64

struct renewal {
    struct catalog *catalog;
    struct name_file *old; /* may be NULL */
    struct name_cursor cursor;
    const struct object *next_old;
    struct name_writer *writer;
    catalog_visit_fn *visit;
    void *arg;
};

struct description {
    struct store *store;
    struct object **object;
};

void catalog_unpin(const struct fs *fs, const struct object *object)
{
    AUTO(cache_entry) entry =
        cache_entry_new(read_ahead_cache(fs->config.read_ahead), fs->store, object);

    if (entry)
        cache_pin(entry, false);
}

/* Moves on through the old catalog up to `object`, or to its end for NULL. Nobody could ever let go
 * of the versions that are gone, so they lose their pins. */
static TASK_FN void compare_with_old(struct renewal *renewal, struct object **object)
{
    const struct object *old;

    while ((old = renewal->next_old) && (!object || strcmp(old->name, (*object)->name) <= 0)) {
        bool is_same =
            object && g_str_equal(old->name, (*object)->name) && object_same_version(old, *object);

        if (!is_same) {
            catalog_unpin(renewal->catalog->fs, old);
        } else if ((*object)->undescribed &&
                   labs(old->updated.tv_sec - (*object)->updated.tv_sec) <= 1) {
            object_unref(*object);
            *object = object_ref(old);
        }
        renewal->next_old = name_cursor_next(&renewal->cursor);
    }
}

static TASK_FN int describe(void *arg)
{
    g_autofree struct description *description = arg;
    AUTO(object) listed = *description->object;

    if (store_stat(description->store, listed->name, description->object) < 0)
        *description->object = g_steal_pointer(&listed);
    return 0;
}

static TASK_FN void take_page(struct renewal *renewal, GPtrArray *page)
{
    struct object **objects = (struct object **)page->pdata;
    struct task_group descriptions = {.limit = DESCRIPTIONS_AT_ONCE};

    for (unsigned i = 0; i < page->len; i++) {
        struct description description = {renewal->catalog->fs->store, &objects[i]};

        compare_with_old(renewal, &objects[i]);
        if (renewal->visit && objects[i]->undescribed)
            task_group_spawn_in_turn(&descriptions, describe,
                                     g_memdup2(&description, sizeof description));
    }
    task_group_join(&descriptions);
    for (unsigned i = 0; i < page->len; i++) {
        if (store_is_scratch(objects[i]->name))
            continue;
        name_writer_add(renewal->writer, objects[i]);
        if (renewal->visit)
            renewal->visit(renewal->arg, objects[i]);
    }
}

/* In an outage they give the way down to the tree its modes and owners. */
static TASK_FN void add_markers_above(struct renewal *renewal)
{
    const char *prefix = renewal->catalog->prefix;

    for (const char *slash = strchr(prefix, '/'); renewal->visit && slash && slash[1];
         slash = strchr(slash + 1, '/')) {
        g_autofree char *name = g_strndup(prefix, slash + 1 - prefix);
        AUTO(object) marker = NULL;

        if (store_stat(renewal->catalog->fs->store, name, &marker) == 0)
            name_writer_add(renewal->writer, marker);
    }
    for (; renewal->next_old && strcmp(renewal->next_old->name, prefix) < 0;
         renewal->next_old = name_cursor_next(&renewal->cursor))
        if (!renewal->visit)
            name_writer_add(renewal->writer, renewal->next_old);
}

/* NULL for the first, and past the last. */
static const char *start_of_range(const struct renewal *renewal, uint64_t range)
{
    return renewal->old && range > 0 ? name_file_block_start(renewal->old, range * BLOCKS_PER_RANGE)
                                     : NULL;
}

static TASK_FN int fetch_first_page(void *scan)
{
    scan_next(scan);
    return 0;
}

static TASK_FN int take_range(struct renewal *renewal, struct scan *scan)
{
    for (bool has_page = scan->result == 0; has_page; has_page = scan_next(scan))
        take_page(renewal, scan->page.objects);
    return scan->result;
}

static TASK_FN int take_ranges(struct renewal *renewal, uint64_t first, unsigned most)
{
    struct scan scans[MOST_RANGES_AT_ONCE];
    struct task_group fetches = {0};
    unsigned count = 0;

    for (; count < most && (first + count == 0 || start_of_range(renewal, first + count));
         count++) {
        scans[count] = (struct scan){renewal->catalog->fs->store,
                                     {.prefix = renewal->catalog->prefix,
                                      .recursive = true,
                                      .start = start_of_range(renewal, first + count),
                                      .end = start_of_range(renewal, first + count + 1)}};
        task_group_spawn(&fetches, fetch_first_page, &scans[count]);
    }

    int result = task_group_join(&fetches);

    for (unsigned i = 0; i < count; i++) {
        result = result ?: take_range(renewal, &scans[i]);
        scan_end(&scans[i]);
    }
    return result;
}

static TASK_FN int list_tree(struct renewal *renewal)
{
    unsigned at_once =
        CLAMP(renewal->catalog->fs->config.cache_bytes / BYTES_PER_RANGE, 1, MOST_RANGES_AT_ONCE);
    int result = 0;

    renewal->next_old = renewal->old ? name_cursor_seek(&renewal->cursor, "") : NULL;
    add_markers_above(renewal);
    for (uint64_t range = 0; result == 0 && (range == 0 || start_of_range(renewal, range));
         range += at_once)
        result = take_ranges(renewal, range, at_once);
    if (result == 0)
        compare_with_old(renewal, NULL);
    name_cursor_end(&renewal->cursor);
    return result ?: task_cancelled() ? -ECANCELED : 0;
}

int catalog_renew(struct catalog *catalog, catalog_visit_fn *visit, void *arg)
{
    task_mutex_lock(&catalog->writing);

    AUTO(name_file) old = catalog->file ? name_file_ref(catalog->file) : NULL;
    AUTO(name_file) made = NULL;
    struct renewal renewal = {catalog, old, {old}, .visit = visit, .arg = arg};
    int64_t began = catalog->tried_at = node_clock();

    catalog->misses = 0;
    renewal.writer = name_writer_new(catalog->fs->catalogs->dir, catalog->prefix);

    int listed = list_tree(&renewal);
    int written =
        name_writer_end(renewal.writer, listed == 0 && (visit || catalog->file) ? &made : NULL);

    if (written < 0)
        log_warning("Cannot keep names in %s: %s.", catalog->fs->catalogs->dir,
                    g_strerror(-written));
    if (made) {
        g_clear_pointer(&catalog->file, name_file_unref);
        catalog->file = g_steal_pointer(&made);
        catalog->renewed_at = began;
    }
    task_mutex_unlock(&catalog->writing);
    return listed ?: written;
}

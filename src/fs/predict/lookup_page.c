#include "fs/lookup_batch.h"

#include "fs/listing.h"
#include "fs/lookup.h"
#include "fs/page.h"
#include "store/append.h"
#include "store/change.h"

/* So many cold lookups, with no long pause, come before a page. Each page that saves fewer than
 * it took doubles the number. */
#define LOOKUPS_PER_PAGE 8
#define MAX_DOUBLINGS 7
#define LONG_PAUSE (5 * SECOND)

#define SMALLEST_PAGE 32
#define MAX_PAGES_AT_ONCE 4
#define BYTES_PER_ENTRY 1024

struct lookup_batch {
    unsigned cold; /* lookups since the latest page */
    int64_t last_cold;
    unsigned misses; /* answers in a row from the bucket, that a name is missing */
    unsigned hits;   /* on the latest page */
    unsigned doublings;
    bool listing;
    bool large; /* the directory has filled a page */

    /* The latest page, with names relative to the directory. */
    int64_t began;
    char *first; /* NULL if there is none */
    char *last;  /* NULL if it ran to the end */
};

void lookup_batch_free(struct lookup_batch *batch)
{
    if (!batch)
        return;
    g_free(batch->first);
    g_free(batch->last);
    g_free(batch);
}

/* The pages on their way may take a quarter of the cache between them. */
static unsigned page_size(const struct fs *fs)
{
    return MIN(fs->config.cache_bytes / 4 / MAX_PAGES_AT_ONCE / BYTES_PER_ENTRY, STORE_FULL_PAGE);
}

/* Where objects can grow, a listing may cost a request for each, to learn its size. */
static bool can_help(const struct fs *fs)
{
    return fs->config.ttl > 0 && page_size(fs) >= SMALLEST_PAGE && !store_can_append(fs->store);
}

static void learn_page(struct node *dir, const char *prefix, const struct store_page *page,
                       int64_t began)
{
    struct listing listing = {
        .prefix = prefix, .implicit_dirs = fs_shows_unmarked_dirs(dir->fs), .began = began};
    g_autoptr(GPtrArray) entries = listed_array_new();

    listing_add_page(&listing, page, entries);
    listing_clear(&listing);
    for (unsigned i = 0; i < entries->len; i++) {
        struct node *node = listed_learn(dir, entries->pdata[i]);

        if (node)
            node_unref(node);
    }
}

/* A failure is left for the lookup's own requests to meet and report. */
static TASK_FN void list_from(struct node *dir, const char *first)
{
    struct lookup_batch *batch = dir->dir->batch;
    g_autofree char *prefix = node_path(dir, "");
    g_autofree char *start = *first ? node_path(dir, first) : NULL;
    struct store_query query = {.prefix = prefix, .start = start, .limit = page_size(dir->fs)};
    int64_t began = node_clock();
    struct store_page page;

    if ((start && store_check_name(dir->fs->store, start) < 0) ||
        store_list(dir->fs->store, &query, &page) < 0) {
        batch->large = true;
        return;
    }
    learn_page(dir, prefix, &page, began);
    g_free(batch->first);
    g_free(batch->last);
    batch->began = began;
    batch->first = g_strdup(first);
    batch->last = page.token ? g_strdup(page_last_name(&page, prefix) + strlen(prefix)) : NULL;
    batch->large |= page.token != NULL;
    store_page_clear(&page);
}

/* Returns whether a page is due. */
static bool count_cold(struct lookup_batch *batch)
{
    int64_t now = node_clock();

    batch->cold = now - batch->last_cold > LONG_PAUSE ? 1 : batch->cold + 1;
    batch->last_cold = now;
    if (batch->hits >= LOOKUPS_PER_PAGE)
        batch->doublings = 0;
    return batch->cold > (unsigned)LOOKUPS_PER_PAGE << batch->doublings;
}

bool lookup_batch_try(struct node *dir, const char *name)
{
    struct fs *fs = dir->fs;

    if (!can_help(fs))
        return false;
    if (!dir->dir->batch)
        dir->dir->batch = g_new0(struct lookup_batch, 1);

    struct lookup_batch *batch = dir->dir->batch;

    if (batch->listing) {
        while (batch->listing && waitq_wait(&fs->news, FOREVER) == 0)
            continue;
        return true;
    }

    /* A directory that has never filled a page may well fit in one. */
    bool whole = batch->first && !batch->large;
    bool is_due = count_cold(batch) || (whole && strcmp(name, batch->first) < 0);

    if (!is_due || fs->lookup_pages >= MAX_PAGES_AT_ONCE)
        return false;
    batch->cold = batch->hits = 0;
    batch->doublings = MIN(batch->doublings + 1, MAX_DOUBLINGS);
    batch->listing = true;
    fs->lookup_pages++;
    list_from(dir, whole ? "" : name);
    fs->lookup_pages--;
    batch->listing = false;
    waitq_wake_all(&fs->news);
    return true;
}

void lookup_batch_note_hit(struct node *dir, int64_t known_at)
{
    if (dir->dir->batch && dir->dir->batch->began == known_at)
        dir->dir->batch->hits++;
}

void lookup_batch_note_answer(struct node *dir, bool found)
{
    struct lookup_batch *batch = dir->dir->batch;

    if (batch)
        batch->misses = found ? 0 : MIN(batch->misses + 1, LOOKUPS_PER_PAGE);
}

int64_t lookup_batch_covered_at(const struct node *dir, const char *name)
{
    const struct lookup_batch *batch = dir->dir->batch;

    /* If the cache has lost something newer, what the page showed went in as expired. */
    if (!batch || !batch->first || batch->began < dir->dir->forgot_up_to ||
        g_str_has_suffix(name, SHADOWED_SUFFIX) || strcmp(name, batch->first) < 0)
        return NEVER_KNOWN;
    /* A program that finds what it asks for is being told names, as by the log of a Spark sink, and
     * the next may be newer than the page. */
    if (batch->misses < LOOKUPS_PER_PAGE)
        return NEVER_KNOWN;

    g_autofree char *as_dir = g_strconcat(name, "/", NULL);

    return !batch->last || strcmp(as_dir, batch->last) < 0 ? batch->began : NEVER_KNOWN;
}

#include "fs/predict/lookup_page.h"

#include "fs/listing/listing.h"
#include "read/guess.h"
#include "store/append.h"
#include "store/change.h"

/* So many cold lookups, with no long pause, come before a page. Each page that saves fewer than
 * it took doubles the number. */
#define LOOKUPS_PER_PAGE 8
#define MAX_DOUBLINGS 7
#define LONG_PAUSE (5 * SECOND)

#define SMALLEST_PAGE 32
#define BYTES_PER_ENTRY 1024

struct lookup_history {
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

static G_DEFINE_QUARK(lookup_pages, history);

/* NULL until a lookup in `dir` is cold. */
static struct lookup_history *history_of(const struct node *dir)
{
    return g_datalist_id_get_data(&dir->dir->guesses, history_quark());
}

static void history_free(void *arg)
{
    struct lookup_history *history = arg;

    g_free(history->first);
    g_free(history->last);
    g_free(history);
}

/* The pages on their way may take a quarter of the cache between them. */
unsigned lookup_page_size(const struct fs *fs)
{
    return MIN(fs->config.cache_bytes / 4 / LOOKUP_PAGES_AT_ONCE / BYTES_PER_ENTRY,
               STORE_FULL_PAGE);
}

/* Where objects can grow, a listing may cost a request for each, to learn its size. */
bool lookup_pages_can_help(const struct fs *fs)
{
    return guess_is_enabled(fs->config.read_ahead) && fs->config.ttl > 0 &&
           lookup_page_size(fs) >= SMALLEST_PAGE && !store_can_append(fs->store);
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
    struct lookup_history *history = history_of(dir);
    g_autofree char *prefix = node_path(dir, "");
    g_autofree char *start = *first ? node_path(dir, first) : NULL;
    struct store_query query = {
        .prefix = prefix, .start = start, .limit = lookup_page_size(dir->fs)};
    int64_t began = node_clock();
    struct store_page page;

    if ((start && store_check_name(dir->fs->store, start) < 0) ||
        store_list(dir->fs->store, &query, &page) < 0) {
        history->large = true;
        return;
    }
    learn_page(dir, prefix, &page, began);
    g_free(history->first);
    g_free(history->last);
    history->began = began;
    history->first = g_strdup(first);
    history->last = page.token ? g_strdup(page_last_name(&page, prefix) + strlen(prefix)) : NULL;
    history->large |= page.token != NULL;
    store_page_clear(&page);
}

/* Returns whether a page is due. */
static bool count_cold(struct lookup_history *history)
{
    int64_t now = node_clock();

    history->cold = now - history->last_cold > LONG_PAUSE ? 1 : history->cold + 1;
    history->last_cold = now;
    if (history->hits >= LOOKUPS_PER_PAGE)
        history->doublings = 0;
    return history->cold > (unsigned)LOOKUPS_PER_PAGE << history->doublings;
}

void lookup_page_try(struct node *dir, const char *name)
{
    struct fs *fs = dir->fs;

    if (!lookup_pages_can_help(fs))
        return;
    if (!history_of(dir))
        g_datalist_id_set_data_full(&dir->dir->guesses, history_quark(),
                                    g_new0(struct lookup_history, 1), history_free);

    struct lookup_history *history = history_of(dir);

    if (history->listing) {
        while (history->listing && waitq_wait(&fs->news, FOREVER) == 0)
            continue;
        return;
    }

    /* A directory that has never filled a page may well fit in one. */
    bool whole = history->first && !history->large;
    bool is_due = count_cold(history) || (whole && strcmp(name, history->first) < 0);

    if (!is_due || fs->lookup_pages >= LOOKUP_PAGES_AT_ONCE)
        return;
    history->cold = history->hits = 0;
    history->doublings = MIN(history->doublings + 1, MAX_DOUBLINGS);
    history->listing = true;
    fs->lookup_pages++;
    list_from(dir, whole ? "" : name);
    fs->lookup_pages--;
    history->listing = false;
    waitq_wake_all(&fs->news);
}

void lookup_page_note_hit(struct node *dir, int64_t known_at)
{
    struct lookup_history *history = history_of(dir);

    if (history && history->began == known_at)
        history->hits++;
}

void lookup_page_note_answer(struct node *dir, bool found)
{
    struct lookup_history *history = history_of(dir);

    if (history)
        history->misses = found ? 0 : MIN(history->misses + 1, LOOKUPS_PER_PAGE);
}

int64_t lookup_page_covered_at(const struct node *dir, const char *name)
{
    const struct lookup_history *history = history_of(dir);

    /* If the cache has lost something newer, what the page showed went in as expired. */
    if (!history || !history->first || history->began < dir->dir->forgot_up_to ||
        g_str_has_suffix(name, SHADOWED_SUFFIX) || strcmp(name, history->first) < 0)
        return NEVER_KNOWN;
    /* A program that finds what it asks for is being told names, as by the log of a Spark sink, and
     * the next may be newer than the page. */
    if (history->misses < LOOKUPS_PER_PAGE)
        return NEVER_KNOWN;

    g_autofree char *as_dir = g_strconcat(name, "/", NULL);

    return !history->last || strcmp(as_dir, history->last) < 0 ? history->began : NEVER_KNOWN;
}

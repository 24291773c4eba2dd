#include "fs/predict/subtree.h"

#include <errno.h>

#include "fs/listing/descendants.h"
#include "fs/listing/page.h"
#include "fs/predict/lookup_page.h"
#include "fs/predict/subtree_policy.h"
#include "store/dirs.h"

/* Of the metadata share, for each name of a pass; so a pass takes less than half of it. */
#define BYTES_PER_NAME 2048

struct subtree {
    struct subtree_tally tally;
    bool listing;
    int64_t pass_began; /* NEVER_KNOWN unless there is a pass */
    char *reached;      /* its last name, relative to the directory; NULL before the first */
    bool whole;         /* it has run to the end */
    int64_t pages_began[SUBTREE_PAGES_PER_ROUND]; /* of the latest round */
};

static G_DEFINE_QUARK(subtree, subtree);

/* NULL until a lookup beneath one of its subdirectories is cold. */
static struct subtree *subtree_of(const struct node *dir)
{
    return g_datalist_id_get_data(&dir->dir->guesses, subtree_quark());
}

static void subtree_free(void *subtree)
{
    g_free(((struct subtree *)subtree)->reached);
    g_free(subtree);
}

static void expire_pass(struct subtree *subtree, int64_t ttl)
{
    if (subtree->listing || subtree->pass_began == NEVER_KNOWN ||
        ttl_left(subtree->pass_began, ttl) > 0)
        return;
    subtree->pass_began = NEVER_KNOWN;
    subtree->whole = false;
    g_clear_pointer(&subtree->reached, g_free);
    subtree_tally_expire(&subtree->tally);
}

void subtree_note_found(struct node *dir)
{
    int64_t now = node_clock();

    for (struct node *top; (top = dir->parent); dir = top) {
        if (!subtree_of(top))
            g_datalist_id_set_data_full(&top->dir->guesses, subtree_quark(),
                                        g_new0(struct subtree, 1), subtree_free);
        expire_pass(subtree_of(top), top->fs->config.ttl);
        subtree_tally_cold(&subtree_of(top)->tally, dir->ino, now);
    }
}

void subtree_note_hit(struct node *dir, int64_t known_at)
{
    for (; dir && known_at != NEVER_KNOWN; dir = dir->parent) {
        struct subtree *subtree = subtree_of(dir);

        for (unsigned i = 0; subtree && i < SUBTREE_PAGES_PER_ROUND; i++)
            subtree->tally.hits += subtree->pages_began[i] == known_at;
    }
}

/* A failure ends the pass, and is left for the lookup's own requests to meet and report. */
static TASK_FN void list_page(struct node *top, int64_t began)
{
    struct fs *fs = top->fs;
    struct subtree *subtree = subtree_of(top);
    size_t room = fs->config.cache_bytes / BYTES_PER_NAME;
    g_autofree char *prefix = node_path(top, "");
    g_autofree char *start = subtree->reached ? node_path(top, subtree->reached) : NULL;
    struct store_query query = {
        .prefix = prefix, .recursive = true, .start = start, .limit = lookup_page_size(fs)};
    struct store_page page;

    if (store_list(fs->store, &query, &page) < 0) {
        subtree_tally_page(&subtree->tally, 0, true, room);
        return;
    }
    if (node_is_linked(top))
        descendants_learn(top, &page, start, began);
    g_free(subtree->reached);
    subtree->reached = g_strdup(page_last_name(&page, start ?: prefix) + strlen(prefix));
    subtree->whole = !page.token;
    subtree_tally_page(&subtree->tally, page_length(&page), !page.token, room);
    store_page_clear(&page);
}

static TASK_FN void list_round(struct node *due)
{
    AUTO(node) top = node_ref(due);
    struct subtree *subtree = subtree_of(top);

    subtree_tally_round(&subtree->tally);
    for (struct node *above = top->parent; above; above = above->parent)
        if (subtree_of(above))
            subtree_tally_spend(&subtree_of(above)->tally);
    subtree->pass_began = subtree->pass_began ?: node_clock();
    subtree->listing = true;
    top->fs->lookup_pages++;
    for (unsigned i = 0; i < SUBTREE_PAGES_PER_ROUND && !subtree->tally.pass_over; i++) {
        subtree->pages_began[i] = node_clock();
        list_page(top, subtree->pages_began[i]);
    }
    top->fs->lookup_pages--;
    subtree->listing = false;
    waitq_wake_all(&top->fs->news);
}

static bool is_being_listed(const struct node *dir)
{
    for (; dir; dir = dir->parent)
        if (subtree_of(dir) && subtree_of(dir)->listing)
            return true;
    return false;
}

/* The deepest, as it has the fewest names. None is due inside a tree that is known whole. */
static struct node *find_due(struct node *dir)
{
    int64_t now = node_clock();
    struct node *due = NULL;

    for (; dir; dir = dir->parent) {
        struct subtree *subtree = subtree_of(dir);

        if (!subtree)
            continue;
        expire_pass(subtree, dir->fs->config.ttl);
        if (subtree->whole)
            return NULL;
        if (!due && subtree_round_is_due(&subtree->tally, now))
            due = dir;
    }
    return due;
}

bool subtree_try(struct node *dir)
{
    struct fs *fs = dir->fs;

    if (!lookup_pages_can_help(fs))
        return false;
    if (is_being_listed(dir)) {
        while (is_being_listed(dir) && waitq_wait(&fs->news, FOREVER) == 0)
            continue;
        return true;
    }

    struct node *due = fs->lookup_pages < LOOKUP_PAGES_AT_ONCE ? find_due(dir) : NULL;

    if (due)
        list_round(due);
    return due != NULL;
}

int subtree_probe(struct fs *fs, const char *prefix, struct object **marker,
                  struct store_page *page)
{
    struct store_query query = {.prefix = prefix, .recursive = true, .limit = STORE_PROBE_PAGE};

    if (store_has_folders(fs->store) || !lookup_pages_can_help(fs))
        return store_find_dir(fs->store, prefix, marker);

    int result = store_list(fs->store, &query, page);

    if (result < 0) {
        *page = (struct store_page){0};
        return result;
    }
    if (page->objects->len == 0)
        return page->token ? store_find_dir(fs->store, prefix, marker) : -ENOENT;

    const struct object *first = page->objects->pdata[0];

    *marker = g_str_equal(first->name, prefix) ? object_ref(first) : NULL;
    return 0;
}

void subtree_learn_probe(struct node *dir, const struct store_page *page, int64_t began)
{
    if (page->objects && dir->kind == NODE_DIR && dir->known_at == began && !dir->dir->moving)
        descendants_learn(dir, page, NULL, began);
}

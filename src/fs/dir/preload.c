/* Fills the metadata cache by listing the tree, a level at a time. */
#include "fs/dir/dir.h"
#include "fs/listing/listing.h"
#include "fs/node/claim.h"

#define LISTINGS_AT_ONCE 16
/* A cached name with its object, roughly. */
#define BYTES_PER_NAME 1024

struct preload {
    GQueue found; /* references to directories yet to be listed */
    size_t room;  /* names that may still be learnt; more would only push out the first */
};

static void learn(struct preload *preload, struct node *dir, const struct listed *listed)
{
    AUTO(node) node = listed_learn(dir, listed);

    if (!node)
        return;
    preload->room--;
    if (node->kind == NODE_DIR)
        g_queue_push_tail(&preload->found, node_ref(node));
}

struct job {
    struct preload *preload;
    struct node *dir;
};

/* Returns whether there is more to list. */
static TASK_FN bool load_page(const struct job *job, struct pager *pager, struct listing *listing)
{
    g_autoptr(GPtrArray) entries = listed_array_new();
    struct store_page page;
    unsigned learnt = 0;

    if (pager_next(pager, &page) < 0)
        return false;

    bool is_last = !page.token;

    listing->began = pager_page_began(pager);
    listing_add_page(listing, &page, entries);
    store_page_clear(&page);
    while (learnt < entries->len && job->preload->room > 0)
        learn(job->preload, job->dir, entries->pdata[learnt++]);
    if (is_last && learnt == entries->len)
        job->dir->dir->listed_at = MAX(job->dir->dir->listed_at, pager_began(pager));
    return !is_last;
}

static TASK_FN int load_directory(void *arg)
{
    g_autofree struct job *job = arg;
    AUTO(node) dir = job->dir;
    CLAIM(claim);

    claim_paths(&claim, dir, NULL);
    if (!node_is_linked(dir))
        return 0;

    struct pager *pager = pager_new(dir, "");
    struct listing listing = {.prefix = pager_prefix(pager),
                              .implicit_dirs = fs_shows_unmarked_dirs(dir->fs)};

    while (job->preload->room > 0 && load_page(job, pager, &listing))
        continue;
    listing_clear(&listing);
    pager_free(pager);
    return 0;
}

void fs_preload(struct fs *fs)
{
    struct preload preload = {.room = fs->config.cache_bytes / BYTES_PER_NAME};
    struct task_group listings = {.limit = CLAMP(pager_spare_pages(fs), 1, LISTINGS_AT_ONCE)};

    if (fs->config.ttl == 0)
        return;
    g_queue_push_tail(&preload.found, node_ref(fs->root));
    while (preload.found.head && preload.room > 0 && !task_cancelled()) {
        struct job job = {&preload, g_queue_pop_head(&preload.found)};

        task_group_spawn_in_turn(&listings, load_directory, g_memdup2(&job, sizeof job));
        if (!preload.found.head)
            task_group_join(&listings);
    }
    task_group_join(&listings);
    g_queue_clear_full(&preload.found, (GDestroyNotify)node_unref);
}

static TASK_FN int preload_as_a_chore(void *fs)
{
    fs_preload(fs);
    return 0;
}

void fs_start_preload(struct fs *fs)
{
    task_group_spawn(&fs->chores, preload_as_a_chore, fs);
}

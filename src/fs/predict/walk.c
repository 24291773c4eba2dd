#include "fs/predict/walk.h"

#include "fs/listing/listing.h"
#include "fs/node/claim.h"
#include "fs/predict/walk_policy.h"
#include "read/guess.h"

#define LONGEST_PAUSE SECOND
#define MOST_WALKS 32
/* Of the metadata share, for each directory that walks have found and not visited. */
#define BYTES_PER_STOP 2048
/* Bounds the time spent passing over directories that are too deep. */
#define LONGEST_SCAN (4 * WALK_HORIZON)

struct walk {
    struct fs *fs;
    GList link; /* in the `walks` of the fs, until it ends */
    uint64_t id;
    pid_t thread;
    int64_t active_at;
    bool ended;
    unsigned waiters;

    GTree *stops;   /* by path, which is the order of a depth-first walk */
    char *position; /* the path of the last visit */
    struct walk_tally tally;
    struct task_group fetches;
    struct waitq changed;
};

/* A directory that the walk has found and not visited. */
struct stop {
    struct walk *walk;
    struct node *dir;
    char *path;
    unsigned depth;
    bool guessed;
    bool fetching;
    struct pager *pager; /* has its first page, unless `fetching` */
};

static unsigned depth_of(const struct node *dir)
{
    unsigned depth = 0;

    while ((dir = dir->parent))
        depth++;
    return depth;
}

static TASK_FN void stop_remove(struct stop *stop)
{
    g_tree_remove(stop->walk->stops, stop->path);
    stop->walk->fs->walk_stops--;
    g_clear_pointer(&stop->pager, pager_free);
    node_unref(stop->dir);
    g_free(stop->path);
    g_free(stop);
}

static void stop_add(struct walk *walk, struct node *dir)
{
    g_autofree char *path = node_path(dir, "");

    if (g_tree_lookup(walk->stops, path))
        return;

    struct stop *stop = g_new(struct stop, 1);

    *stop = (struct stop){
        .walk = walk, .dir = node_ref(dir), .path = g_steal_pointer(&path), .depth = depth_of(dir)};
    g_tree_insert(walk->stops, stop->path, stop);
    walk->fs->walk_stops++;
}

static void add_stops(struct walk *walk, struct node *dir, const struct store_page *page,
                      int64_t began)
{
    struct fs *fs = walk->fs;

    if (page->dirs->len == 0)
        return;

    g_autofree char *prefix = node_path(dir, "");
    g_autoptr(GPtrArray) entries = listed_dirs(page, prefix, fs_shows_unmarked_dirs(fs));

    for (unsigned i = 0; i < entries->len; i++) {
        struct listed *listed = entries->pdata[i];

        listed->began = began;
        if (fs->walk_stops >= fs->config.cache_bytes / BYTES_PER_STOP)
            return;
        if (is_scratch(dir, listed->name))
            continue;

        AUTO(node) child = listed_learn(dir, listed);

        if (child->kind == NODE_DIR)
            stop_add(walk, child);
    }
}

static TASK_FN void list_first_page(struct stop *stop)
{
    const struct store_page *page;
    CLAIM(claim);

    claim_paths(&claim, stop->dir, NULL);
    if (!node_is_linked(stop->dir))
        return;
    stop->pager = pager_new(stop->dir, "");
    if (pager_peek(stop->pager, &page) == 0)
        add_stops(stop->walk, stop->dir, page, pager_page_began(stop->pager));
    else
        g_clear_pointer(&stop->pager, pager_free);
}

static void list_ahead(struct walk *walk);

static TASK_FN int fetch(void *arg)
{
    struct stop *stop = arg;
    struct walk *walk = stop->walk;

    list_first_page(stop);
    stop->fetching = false;
    walk->tally.in_flight--;
    waitq_wake_all(&walk->changed);
    list_ahead(walk);
    return 0;
}

/* Goes on from where the walker is, and then round to what it has passed. */
static void list_ahead(struct walk *walk)
{
    size_t spare = pager_spare_pages(walk->fs);
    size_t allowed = MIN(walk_allowance(&walk->tally), spare - MIN(walk->tally.in_flight, spare));
    int to_scan = MIN(g_tree_nnodes(walk->stops), LONGEST_SCAN);
    GTreeNode *at = g_tree_upper_bound(walk->stops, walk->position);

    for (unsigned seen = 0; !walk->ended && allowed > 0 && to_scan-- > 0 && seen < WALK_HORIZON;
         at = g_tree_node_next(at)) {
        at = at ?: g_tree_node_first(walk->stops);

        struct stop *stop = g_tree_node_value(at);

        if (!walk_reaches(&walk->tally, stop->depth))
            continue;
        seen++;
        if (stop->guessed)
            continue;
        stop->guessed = stop->fetching = true;
        walk->tally.guesses++;
        walk->tally.in_flight++;
        allowed--;
        task_group_spawn(&walk->fetches, fetch, stop);
    }
}

static void walk_end(struct walk *walk)
{
    if (!walk->ended)
        g_queue_unlink(&walk->fs->walks, &walk->link);
    walk->ended = true;
    waitq_wake_all(&walk->changed);
}

static int64_t time_left(const struct walk *walk)
{
    return walk->waiters > 0 ? LONGEST_PAUSE : ttl_left(walk->active_at, LONGEST_PAUSE);
}

/* Owns the walk, and frees it once it has ended. */
static TASK_FN int keep_walk(void *arg)
{
    struct walk *walk = arg;
    int64_t left;

    while (!walk->ended && !task_cancelled() && (left = time_left(walk)) > 0)
        waitq_wait(&walk->changed, left);
    walk_end(walk);
    task_group_cancel(&walk->fetches);
    task_group_join(&walk->fetches);
    while (walk->waiters > 0)
        waitq_wait_uncancellable(&walk->changed);
    while (g_tree_nnodes(walk->stops) > 0)
        stop_remove(g_tree_node_value(g_tree_node_first(walk->stops)));
    g_tree_unref(walk->stops);
    g_free(walk->position);
    g_free(walk);
    return 0;
}

static struct walk *walk_new(struct fs *fs, pid_t thread)
{
    struct walk *walk = g_new(struct walk, 1);

    if (fs->walks.length == MOST_WALKS)
        walk_end(g_queue_peek_head(&fs->walks));
    *walk = (struct walk){.fs = fs,
                          .link.data = walk,
                          .id = node_clock(),
                          .thread = thread,
                          .stops = g_tree_new((GCompareFunc)strcmp)};
    g_queue_push_tail_link(&fs->walks, &walk->link);
    task_group_spawn(&fs->chores, keep_walk, walk);
    return walk;
}

static struct walk *walk_of(const struct fs *fs, pid_t thread)
{
    for (GList *link = fs->walks.head; link; link = link->next)
        if (((struct walk *)link->data)->thread == thread)
            return link->data;
    return NULL;
}

/* The walk that has been idle for longest stays first. */
static void note_activity(struct walk *walk)
{
    walk->active_at = node_clock();
    g_queue_unlink(&walk->fs->walks, &walk->link);
    g_queue_push_tail_link(&walk->fs->walks, &walk->link);
}

static TASK_FN struct pager *take_listing(struct stop *stop)
{
    struct walk *walk = stop->walk;
    struct pager *pager = NULL;

    walk->tally.hits += stop->guessed;
    stop->guessed = true;
    list_ahead(walk);
    walk->waiters++;
    while (stop->fetching && waitq_wait(&walk->changed, FOREVER) == 0)
        continue;
    walk->waiters--;
    walk->active_at = node_clock();
    if (stop->fetching) {
        walk_end(walk);
        return NULL;
    }
    pager = g_steal_pointer(&stop->pager);
    stop_remove(stop);
    waitq_wake_all(&walk->changed);
    return pager;
}

struct walk_visit walk_visit(struct node *dir, pid_t thread)
{
    if (thread == 0 || !node_is_linked(dir) || !guess_is_enabled(dir->fs->config.read_ahead))
        return (struct walk_visit){0};

    char *path = node_path(dir, "");
    struct walk *walk = walk_of(dir->fs, thread);
    struct stop *stop = walk ? g_tree_lookup(walk->stops, path) : NULL;

    if (!stop || stop->dir != dir || walk->waiters > 0 || time_left(walk) == 0) {
        if (walk)
            walk_end(walk);
        walk = walk_new(dir->fs, thread);
        stop = NULL;
    }
    g_free(walk->position);
    walk->position = path;
    note_activity(walk);
    walk_tally_visit(&walk->tally, depth_of(dir));

    struct walk_visit visit = {.walk = walk->id, .descends = stop != NULL};

    visit.ahead = stop ? take_listing(stop) : NULL;
    return visit;
}

bool walk_listing_holds(const struct node *dir, const struct pager *ahead)
{
    if (pager_began(ahead) < dir->fs->doubts_before)
        return false;

    g_autofree char *path = node_path(dir, "");
    int64_t began = pager_began(ahead);
    GHashTableIter each;
    void *value;

    if (!node_is_linked(dir) || !g_str_equal(path, pager_prefix(ahead)) ||
        dir->dir->forgot_up_to > began || dir->dir->listed_at > began)
        return false;
    g_hash_table_iter_init(&each, dir->dir->children);
    while (g_hash_table_iter_next(&each, NULL, &value)) {
        const struct node *child = value;

        if (child->known_at > began && (node_exists(child) || child->changed.tv_sec))
            return false;
    }
    return true;
}

void walk_offer(uint64_t id, struct node *dir, const struct store_page *page, int64_t began)
{
    for (GList *link = dir->fs->walks.head; link; link = link->next) {
        struct walk *walk = link->data;

        if (walk->id == id) {
            note_activity(walk);
            add_stops(walk, dir, page, began);
            list_ahead(walk);
            return;
        }
    }
}

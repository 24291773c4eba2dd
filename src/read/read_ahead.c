#include "read/read_ahead.h"

#include "read/guess.h"
#include "read/head_start.h"
#include "read/tables.h"

/* Read-ahead with less memory than this is held back by round trips, so it may announce ranges to
 * make up the difference. Their replies can wait in sockets, so never more than it has itself. */
#define AMPLE_CAPACITY (64 * MIB)
/* More files than there are such amounts of memory could not be read ahead at once. */
#define BYTES_PER_POLICY (256 * KIB)
#define LEAST_POLICIES 64
/* A stream's ranges grow to several times the length of those that are timed. */
#define REQUESTS_PER_HORIZON 4
#define LEAST_HORIZON (100 * MILLISECOND)
/* With this much on its way, the disk that takes it is the limit. */
#define STASH_MEMORY (64 * MIB)
/* Parquet footers and layouts may take this fraction of that memory, beside it. */
#define TABLES_DIVISOR 16

struct read_ahead {
    struct fetcher fetcher;
    struct head_starts *head_starts;
    struct habits habits;
    struct tables *tables;
    bool guesses;
    unsigned connections;
    size_t capacity; /* in bytes */
    size_t lead;     /* bytes that may be announced beyond it */
    /* struct account, the least recently read first. */
    GQueue active;
    GQueue idle;
    GQueue with_policy;
    unsigned shares; /* of all accounts */
};

struct read_ahead *read_ahead_new(struct pool *pool, unsigned connections)
{
    struct read_ahead *shared = g_new0(struct read_ahead, 1);

    shared->fetcher.pool = pool;
    shared->guesses = true;
    shared->head_starts = head_starts_new(&shared->fetcher);
    shared->capacity = pool_capacity(pool, POOL_AHEAD);
    shared->tables = tables_new(shared->capacity / TABLES_DIVISOR);
    if (shared->capacity < AMPLE_CAPACITY)
        shared->lead = MIN(shared->capacity, AMPLE_CAPACITY - shared->capacity);
    /* The rest are kept for blocked readers and for metadata. */
    shared->connections = connections * 3 / 4;
    shared->fetcher.spare_ahead = shared->connections;
    return shared;
}

void read_ahead_limit(struct read_ahead *shared, size_t bytes)
{
    shared->capacity = MIN(shared->capacity, bytes);
    shared->lead = MIN(shared->lead, bytes - shared->capacity);
}

struct cache *read_ahead_cache(const struct read_ahead *shared)
{
    return shared->fetcher.cache;
}

void read_ahead_use_cache(struct read_ahead *shared, struct cache *cache)
{
    shared->fetcher.cache = cache;
    /* Only by reading into memory does the cache learn what it has to download. */
    if (cache)
        shared->lead = 0;
}

void guess_disable(struct read_ahead *shared)
{
    shared->guesses = false;
}

bool guess_is_enabled(const struct read_ahead *shared)
{
    return shared->guesses;
}

void guess_use_temp_dir(struct read_ahead *shared, const char *temp_dir)
{
    struct stash_config config = {
        .pool = shared->fetcher.pool,
        .cache = shared->fetcher.cache,
        .temp_dir = temp_dir,
        .memory = MIN(shared->capacity * 3 / 4, STASH_MEMORY),
        .connections = shared->connections * 7 / 8,
        .spare_connections = &shared->fetcher.spare_ahead,
    };

    if (shared->guesses && config.memory >= STASH_SMALL_OBJECT && config.connections > 0)
        shared->fetcher.stash = stash_new(&config);
}

struct stash *read_ahead_stash(const struct read_ahead *shared)
{
    return shared->fetcher.stash;
}

struct habits *read_ahead_habits(struct read_ahead *shared)
{
    return &shared->habits;
}

struct tables *read_ahead_tables(const struct read_ahead *shared)
{
    return shared->tables;
}

void read_ahead_free(struct read_ahead *shared)
{
    g_assert(g_queue_is_empty(&shared->active) && g_queue_is_empty(&shared->idle));
    head_starts_free(shared->head_starts);
    tables_free(shared->tables);
    task_group_join(&shared->fetcher.tasks);
    if (shared->fetcher.stash)
        stash_free(shared->fetcher.stash);
    g_free(shared);
}

/* Puts `account` at the end of `queue`, or in none if that is NULL. */
static void move(struct read_ahead *shared, struct account *account, GQueue *queue, unsigned shares)
{
    shared->shares = shared->shares - account->shares + shares;
    account->shares = shares;
    if (account->queue)
        g_queue_unlink(account->queue, &account->link);
    if (queue)
        g_queue_push_tail_link(queue, &account->link);
    account->queue = queue;
}

bool read_ahead_start_file(struct read_ahead *shared, struct store *store,
                           const struct object *object)
{
    /* Together they count as one more stream, and leave room for one that has yet to begin. */
    size_t share = pool_capacity(shared->fetcher.pool, POOL_AHEAD) / (MAX(shared->shares, 1) + 1);

    return guess_may_fetch(shared, object) &&
           head_starts_add(shared->head_starts, store, object,
                           skim_length(&shared->habits.skim, object->size), share);
}

bool read_ahead_open(struct read_ahead *shared, struct account *account, struct store *store,
                     const struct object *object)
{
    struct buffers *started = head_starts_take(shared->head_starts, store, object);

    *account = (struct account){
        .buffers = started ?: buffers_new(&shared->fetcher, store, object),
        .link.data = account,
        .policy_link.data = account,
    };
    return started != NULL;
}

static void drop_policy(struct read_ahead *shared, struct account *account)
{
    if (!account->policy)
        return;
    g_queue_unlink(&shared->with_policy, &account->policy_link);
    policy_free(g_steal_pointer(&account->policy));
    g_clear_pointer(&account->coverage, g_free);
}

struct policy *read_ahead_policy(struct read_ahead *shared, struct account *account,
                                 uint64_t file_size, const struct policy_actions *actions)
{
    if (account->policy)
        g_queue_unlink(&shared->with_policy, &account->policy_link);
    else
        account->policy = policy_new(file_size, actions);
    g_queue_push_tail_link(&shared->with_policy, &account->policy_link);
    if (shared->with_policy.length > MAX(shared->capacity / BYTES_PER_POLICY, LEAST_POLICIES))
        drop_policy(shared, g_queue_peek_head(&shared->with_policy));
    return account->policy;
}

void read_ahead_close(struct read_ahead *shared, struct account *account)
{
    drop_policy(shared, account);
    move(shared, account, NULL, 0);
    buffers_free(account->buffers);
}

static void find_idle(struct read_ahead *shared, int64_t now)
{
    struct account *oldest;

    while ((oldest = g_queue_peek_head(&shared->active)) &&
           now - oldest->last_read > POLICY_IDLE_TIME)
        move(shared, oldest, &shared->idle, 0);
}

static bool evict_idle(struct read_ahead *shared, size_t target)
{
    for (GList *link = shared->idle.head, *next; link; link = next) {
        struct account *account = link->data;

        next = link->next;
        if (buffers_evict(account->buffers, target))
            return true;
        /* Many files may be open; those that hold nothing are not visited again. */
        if (buffers_are_empty(account->buffers))
            move(shared, account, NULL, 0);
    }
    return false;
}

struct share read_ahead_share(struct read_ahead *shared, struct account *account, unsigned shares,
                              int64_t now)
{
    account->last_read = now;
    move(shared, account, &shared->active, shares);
    find_idle(shared, now);
    /* Under a lower limit the pool never runs short, so it would not ask for what idle files hold.
     */
    if (shared->capacity < pool_capacity(shared->fetcher.pool, POOL_AHEAD))
        evict_idle(shared, 0);

    unsigned ways = MAX(shared->shares, 1);

    return (struct share){
        .bytes = shared->capacity / ways,
        .connections = MAX(shared->connections / ways, 1),
        .lead = shared->lead / ways,
        .horizon = shared->fetcher.quickest
                       ? MAX(REQUESTS_PER_HORIZON * shared->fetcher.quickest, LEAST_HORIZON)
                       : 0,
    };
}

static void evict_active(struct read_ahead *shared, size_t target)
{
    for (GList *link = shared->active.head; link; link = link->next)
        if (buffers_evict(((struct account *)link->data)->buffers, target))
            return;
}

size_t read_ahead_evict(struct read_ahead *shared, enum pool_use use, size_t missing)
{
    size_t used = pool_used(shared->fetcher.pool);
    size_t target = used - MIN(used, missing * POOL_BLOCK);

    find_idle(shared, g_get_monotonic_time());
    /* One file's read-ahead is worth no more than another's that is still being read. */
    if (!evict_idle(shared, target) && use != POOL_AHEAD &&
        !head_starts_evict(shared->head_starts, target))
        evict_active(shared, target);
    return (used - pool_used(shared->fetcher.pool)) / POOL_BLOCK;
}

#include "read/piece.h"

#include <errno.h>

#include "base/metrics.h"

/* An announced request holds a connection, and its reader may have gone. */
#define ANNOUNCEMENT_LIFE SECOND
#define QUICKEST_LIFE (10 * SECOND)
/* A shorter request tells little of the speed of a connection. */
#define LEAST_TIMED MIB

struct fetch {
    struct fetcher *fetcher;
    struct store *store;
    struct object *object;
    struct cache_entry *cached; /* NULL to go straight to the store */
    size_t from_disk;           /* bytes at the front of the range */
    GPtrArray *downloaded;      /* consecutive pieces, pinned until the cache has written them */
    struct task *task;
    struct extent range;
    bool ahead;
    bool cancelled;
    struct source *announced_in; /* NULL once it has pieces, or was retracted */
    struct waitq adopted;
    struct landing *landing;
    struct iovec *iov;
    size_t count; /* of pieces: none while it is only announced */
    size_t done;  /* the pieces before this one are no longer the request's */
    struct piece *pieces[];
};

static bool is_wanted(const struct piece *piece)
{
    return piece->index || piece->pins > 0;
}

static void cancel_if_unwanted(struct fetch *fetch)
{
    for (size_t i = fetch->count; i > fetch->done; i--)
        if (is_wanted(fetch->pieces[i - 1]))
            return;
    fetch->cancelled = true;
    fetch->fetcher->returning += fetch->count - fetch->done;
    task_cancel(fetch->task);
}

static void count_read_ahead(const struct piece *piece)
{
    size_t used = MIN(piece->served, piece->filled);

    metrics.read_ahead_used += used;
    metrics.read_ahead_wasted += piece->filled - used;
}

static void free_if_unwanted(struct piece *piece)
{
    if (is_wanted(piece))
        return;
    if (piece->fetch) {
        cancel_if_unwanted(piece->fetch);
        return;
    }
    if (piece->ahead)
        count_read_ahead(piece);
    pool_give(piece->pool, piece->block);
    g_free(piece);
}

void piece_pin(struct piece *piece)
{
    piece->pins++;
}

void piece_unpin(struct piece *piece)
{
    piece->pins--;
    free_if_unwanted(piece);
}

static void remove_from_index(struct piece *piece)
{
    if (piece->index)
        g_tree_remove(g_steal_pointer(&piece->index), &piece->extent.end);
}

void piece_unlist(struct piece *piece)
{
    if (!piece->index)
        return;
    remove_from_index(piece);
    free_if_unwanted(piece);
}

void piece_evict(struct piece *piece)
{
    struct fetch *fetch = piece->fetch;

    if (!fetch) {
        if (piece->pins == 0)
            piece_unlist(piece);
        return;
    }
    for (size_t i = fetch->done; i < fetch->count; i++)
        if (fetch->pieces[i]->pins > 0)
            return;
    for (size_t i = fetch->done; i < fetch->count; i++)
        piece_unlist(fetch->pieces[i]);
}

static size_t place_of(const struct piece *piece)
{
    return (piece->extent.start - piece->fetch->range.start) / POOL_BLOCK;
}

bool piece_has_landed(const struct piece *piece, uint64_t end)
{
    return piece->extent.start + piece->filled >= end ||
           (piece->fetch && piece->fetch->landing->full > place_of(piece));
}

static TASK_FN int await_change(struct piece *piece)
{
    landing_await(piece->fetch->landing, place_of(piece));
    return waitq_wait(&piece->changed, FOREVER);
}

int piece_wait(struct piece *piece, uint64_t end)
{
    while (piece->extent.start + piece->filled < end) {
        int result = piece->fetch ? await_change(piece) : piece->error;

        if (result < 0)
            return result;
    }
    return 0;
}

/* Lets go of the request's first unfinished piece, which is full unless there is an `error`. */
static void finish_piece(struct fetch *fetch, int error)
{
    struct piece *piece = fetch->pieces[fetch->done++];

    piece->is_summed = error == 0 && landing_sum(fetch->landing, place_of(piece), &piece->crc32c);
    piece->fetch = NULL;
    piece->error = error;
    if (error == 0)
        piece->filled = extent_length(piece->extent);
    else
        remove_from_index(piece);
    if (fetch->cancelled)
        fetch->fetcher->returning--;
    if (fetch->cached && piece->filled > 0 &&
        piece->extent.start + piece->filled > fetch->range.start + fetch->from_disk) {
        piece_pin(piece);
        g_ptr_array_add(fetch->downloaded, piece);
    }
    waitq_wake_all(&piece->changed);
    free_if_unwanted(piece);
}

static size_t first_awaited(const struct fetch *fetch)
{
    for (size_t i = fetch->done; i < fetch->count; i++)
        if (fetch->pieces[i]->changed.waiters.head)
            return i;
    return LANDING_NOBODY_WAITS;
}

static void on_progress(void *arg, size_t filled)
{
    struct fetch *fetch = arg;
    uint64_t end = fetch->range.start + filled;

    while (fetch->done < fetch->count && fetch->pieces[fetch->done]->extent.end <= end)
        finish_piece(fetch, 0);
    fetch->landing->awaited = LANDING_NOBODY_WAITS;
    landing_await(fetch->landing, first_awaited(fetch));
    if (fetch->done == fetch->count || fetch->cancelled)
        return;

    struct piece *partial = fetch->pieces[fetch->done];

    partial->filled = end - partial->extent.start;
    waitq_wake_all(&partial->changed);
    cancel_if_unwanted(fetch);
}

/* Hands what was downloaded to the cache. A request that was cut short may end inside a block. */
static void write_to_cache(const struct fetch *fetch)
{
    size_t count = fetch->downloaded->len;
    g_autofree struct iovec *iov = g_new(struct iovec, count);
    struct stretch stretch = {.iov = iov, .count = count};

    for (size_t i = 0; i < count; i++) {
        const struct piece *piece = fetch->downloaded->pdata[i];
        size_t excess = piece->error ? piece->filled % CACHE_BLOCK : 0;

        if (i == 0)
            stretch.offset = piece->extent.start;
        iov[i] = (struct iovec){piece->block, piece->filled - excess};
        stretch.length += iov[i].iov_len;
    }
    cache_write(fetch->cached, &stretch, (GDestroyNotify)g_ptr_array_unref, fetch->downloaded);
}

static bool is_whole_blocks(struct extent range, const struct object *object)
{
    return range.start % CACHE_BLOCK == 0 &&
           (range.end % CACHE_BLOCK == 0 || range.end == object->size);
}

static void unannounce(struct fetch *fetch)
{
    if (fetch->announced_in)
        g_queue_remove(&g_steal_pointer(&fetch->announced_in)->announced, fetch);
}

static void retract(struct fetch *fetch)
{
    unannounce(fetch);
    task_cancel(fetch->task);
}

static bool keeps_a_reader_waiting(const struct source *source)
{
    for (GTreeNode *node = g_tree_node_first(source->index); node; node = g_tree_node_next(node)) {
        const struct piece *piece = g_tree_node_value(node);

        if (piece->fetch && piece->pins > 0)
            return true;
    }
    return false;
}

static TASK_FN int await_pieces(void *arg)
{
    struct fetch *fetch = arg;

    /* On a slow link the window takes longer to get here, but its reader has not gone. */
    while (fetch->announced_in && waitq_wait(&fetch->adopted, ANNOUNCEMENT_LIFE) == -ETIMEDOUT)
        if (fetch->announced_in && !keeps_a_reader_waiting(fetch->announced_in))
            break;
    if (fetch->count > 0)
        return 0;
    retract(fetch);
    return -ECANCELED;
}

/* Requests that queue behind each other take longer, so the quickest shows what the link can do. */
static void note_duration(struct fetcher *fetcher, int64_t began)
{
    int64_t now = g_get_monotonic_time();

    if (fetcher->quickest == 0 || now - began < fetcher->quickest ||
        now - fetcher->quickest_at > QUICKEST_LIFE) {
        fetcher->quickest = now - began;
        fetcher->quickest_at = now;
    }
}

static TASK_FN int download(struct fetch *fetch, struct store_range range)
{
    int64_t began = g_get_monotonic_time();

    range.landing = fetch->landing;

    int result = store_read(fetch->store, &range);

    if (result == 0 && extent_length(fetch->range) >= LEAST_TIMED)
        note_duration(fetch->fetcher, began);
    return result;
}

static TASK_FN int read_range(struct fetch *fetch, const struct store_range *range)
{
    struct stash_entry *guessed = stash_find(fetch->fetcher->stash, fetch->store, fetch->object);

    if (guessed && !fetch->fetcher->cache)
        return stash_read(guessed, range);
    if (guessed && stash_await(guessed, fetch->range.start, fetch->range.end) < 0)
        return -ECANCELED;
    return fetch->cached ? cache_read(fetch->cached, range, &fetch->from_disk)
                         : download(fetch, *range);
}

static TASK_FN int run_fetch(void *arg)
{
    g_autofree struct fetch *fetch = arg;
    g_autofree struct iovec *iov = fetch->iov;

    struct store_range range = {
        .object = fetch->object,
        .offset = fetch->range.start,
        .iov = iov,
        .count = pool_blocks_for(extent_length(fetch->range)),
        .random = !fetch->ahead && fetch->range.start > 0,
        .progress = on_progress,
        .arg = fetch,
        .await_memory = fetch->count == 0 ? await_pieces : NULL,
        .memory_arg = fetch,
    };
    int result = read_range(fetch, &range);

    unannounce(fetch);
    while (fetch->done < fetch->count)
        finish_piece(fetch, result);
    fetch->fetcher->spare_ahead += fetch->ahead;
    if (fetch->cached)
        write_to_cache(fetch);
    cache_entry_unref(fetch->cached);
    object_unref(fetch->object);
    g_free(fetch->landing);
    return 0;
}

/* The request goes out from the loop, so the caller can still give it pieces or a cache. */
static struct fetch *fetch_start(const struct source *source, struct extent range, bool ahead)
{
    size_t count = pool_blocks_for(extent_length(range));
    struct fetch *fetch = g_malloc(sizeof *fetch + count * sizeof fetch->pieces[0]);

    *fetch = (struct fetch){
        .fetcher = source->fetcher,
        .store = source->store,
        .object = object_ref(source->object),
        .range = range,
        .ahead = ahead,
        .landing = landing_new(count, source->object->has_crc32c),
        .iov = g_new0(struct iovec, count),
    };
    for (size_t i = 0; i < count; i++)
        fetch->iov[i].iov_len = MIN(POOL_BLOCK, extent_length(range) - i * POOL_BLOCK);
    source->fetcher->spare_ahead -= ahead;
    fetch->task = task_group_spawn(&source->fetcher->tasks, run_fetch, fetch);
    return fetch;
}

static void give_pieces(struct fetch *fetch, GTree *index, void **blocks)
{
    fetch->count = pool_blocks_for(extent_length(fetch->range));
    for (size_t i = 0; i < fetch->count; i++) {
        struct piece *piece = g_new(struct piece, 1);
        uint64_t start = fetch->range.start + i * POOL_BLOCK;

        *piece = (struct piece){
            .extent = {start, start + fetch->iov[i].iov_len},
            .block = blocks[i],
            .ahead = fetch->ahead,
            .pool = fetch->fetcher->pool,
            .index = index,
            .fetch = fetch,
        };
        g_tree_insert(index, &piece->extent.end, piece);
        fetch->pieces[i] = piece;
        fetch->iov[i].iov_base = blocks[i];
    }
}

static bool matches(struct extent announced, enum range_match match, struct extent range)
{
    if (match == MATCH_EXACTLY)
        return announced.start == range.start && announced.end == range.end;
    return announced.start < range.end && range.start < announced.end;
}

static struct fetch *find_announced(const struct source *source, enum range_match match,
                                    struct extent range)
{
    for (GList *link = source->announced.head; link; link = link->next) {
        struct fetch *fetch = link->data;

        if (matches(fetch->range, match, range))
            return fetch;
    }
    return NULL;
}

void pieces_fetch(struct source *source, struct extent range, void **blocks, enum pool_use use)
{
    struct fetch *fetch = find_announced(source, MATCH_EXACTLY, range);

    if (fetch)
        unannounce(fetch);
    pieces_retract(source, range);
    if (fetch) {
        give_pieces(fetch, source->index, blocks);
        waitq_wake_all(&fetch->adopted);
        return;
    }
    fetch = fetch_start(source, range, use == POOL_AHEAD);
    give_pieces(fetch, source->index, blocks);
    if (source->cached && is_whole_blocks(range, source->object)) {
        fetch->cached = cache_entry_ref(source->cached);
        fetch->downloaded = g_ptr_array_new_full(fetch->count, (GDestroyNotify)piece_unpin);
    }
}

void pieces_announce(struct source *source, struct extent range)
{
    struct fetch *fetch = fetch_start(source, range, true);

    fetch->announced_in = source;
    g_queue_push_tail(&source->announced, fetch);
}

struct extent pieces_announced(const struct source *source, enum range_match match,
                               struct extent range)
{
    const struct fetch *fetch = find_announced(source, match, range);

    return fetch ? fetch->range : (struct extent){0};
}

void pieces_retract(struct source *source, struct extent range)
{
    struct fetch *fetch;

    while ((fetch = find_announced(source, MATCH_OVERLAP, range)))
        retract(fetch);
}

#include "read/piece.h"

#include "base/metrics.h"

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
    size_t count;
    size_t done; /* the pieces before this one are no longer the request's */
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

int piece_wait(struct piece *piece, uint64_t end)
{
    while (piece->extent.start + piece->filled < end) {
        int result = piece->fetch ? waitq_wait(&piece->changed, FOREVER) : piece->error;

        if (result < 0)
            return result;
    }
    return 0;
}

/* Lets go of the request's first unfinished piece, which is full unless there is an `error`. */
static void finish_piece(struct fetch *fetch, int error)
{
    struct piece *piece = fetch->pieces[fetch->done++];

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

static void on_progress(void *arg, size_t filled)
{
    struct fetch *fetch = arg;
    uint64_t end = fetch->range.start + filled;

    while (fetch->done < fetch->count && fetch->pieces[fetch->done]->extent.end <= end)
        finish_piece(fetch, 0);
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

static TASK_FN int run_fetch(void *arg)
{
    g_autofree struct fetch *fetch = arg;
    g_autofree struct iovec *iov = g_new(struct iovec, fetch->count);
    struct store_range range = {
        .object = fetch->object,
        .offset = fetch->range.start,
        .iov = iov,
        .count = fetch->count,
        .random = !fetch->ahead && fetch->range.start > 0,
        .progress = on_progress,
        .arg = fetch,
    };

    for (size_t i = 0; i < fetch->count; i++)
        iov[i] = (struct iovec){fetch->pieces[i]->block, extent_length(fetch->pieces[i]->extent)};

    int result = fetch->cached ? cache_read(fetch->cached, &range, &fetch->from_disk)
                               : store_read(fetch->store, &range);

    while (fetch->done < fetch->count)
        finish_piece(fetch, result);
    fetch->fetcher->spare_ahead += fetch->ahead;
    if (fetch->cached)
        write_to_cache(fetch);
    cache_entry_unref(fetch->cached);
    object_unref(fetch->object);
    return 0;
}

void pieces_fetch(const struct source *source, struct extent range, void **blocks,
                  enum pool_use use)
{
    size_t count = pool_blocks_for(extent_length(range));
    struct fetch *fetch = g_malloc(sizeof *fetch + count * sizeof fetch->pieces[0]);

    *fetch = (struct fetch){
        .fetcher = source->fetcher,
        .store = source->store,
        .object = object_ref(source->object),
        .range = range,
        .ahead = use == POOL_AHEAD,
        .count = count,
    };
    if (source->cached && is_whole_blocks(range, source->object)) {
        fetch->cached = cache_entry_ref(source->cached);
        fetch->downloaded = g_ptr_array_new_full(count, (GDestroyNotify)piece_unpin);
    }
    for (size_t i = 0; i < count; i++) {
        struct piece *piece = g_new(struct piece, 1);
        uint64_t start = range.start + i * POOL_BLOCK;

        *piece = (struct piece){
            .extent = {start, MIN(start + POOL_BLOCK, range.end)},
            .block = blocks[i],
            .ahead = fetch->ahead,
            .pool = source->fetcher->pool,
            .index = source->index,
            .fetch = fetch,
        };
        g_tree_insert(source->index, &piece->extent.end, piece);
        fetch->pieces[i] = piece;
    }
    source->fetcher->spare_ahead -= fetch->ahead;
    fetch->task = task_group_spawn(&source->fetcher->tasks, run_fetch, fetch);
}

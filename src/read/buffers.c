#include "read/buffers.h"

#include "base/compare.h"

struct buffers {
    struct source source;
};

struct buffers *buffers_new(struct fetcher *fetcher, struct store *store,
                            const struct object *object)
{
    struct buffers *buffers = g_new(struct buffers, 1);

    buffers->source = (struct source){
        .fetcher = fetcher,
        .store = store,
        .object = object_ref(object),
        .cached = cache_entry_new(fetcher->cache, store, object),
        .index = g_tree_new(compare_uint64s),
    };
    return buffers;
}

void buffers_free(struct buffers *buffers)
{
    buffers_drop(buffers, (struct extent){0, UINT64_MAX});
    g_tree_unref(buffers->source.index);
    cache_entry_unref(buffers->source.cached);
    object_unref(buffers->source.object);
    g_free(buffers);
}

void buffers_grow(struct buffers *buffers, const struct object *grown)
{
    AUTO(object) shorter = buffers->source.object;

    buffers->source.object = object_ref(grown);
    cache_entry_unref(buffers->source.cached);
    buffers->source.cached =
        cache_entry_new(buffers->source.fetcher->cache, buffers->source.store, grown);
}

static struct stash_entry *in_stash(const struct buffers *buffers)
{
    const struct source *source = &buffers->source;

    return stash_find(source->fetcher->stash, source->store, source->object);
}

void buffers_distrust(struct buffers *buffers)
{
    stash_drop(in_stash(buffers));
    buffers_drop(buffers, (struct extent){0, UINT64_MAX});
    if (buffers->source.cached)
        cache_discard(buffers->source.cached);
}

/* The disk cache keeps only whole blocks, and direct I/O may ask for parts of them. */
static struct extent widen_for_cache(const struct buffers *buffers, struct extent extent)
{
    if (!buffers->source.cached || extent.start >= extent.end)
        return extent;

    uint64_t end = (extent.end + CACHE_BLOCK - 1) / CACHE_BLOCK * CACHE_BLOCK;

    return (struct extent){extent.start / CACHE_BLOCK * CACHE_BLOCK,
                           MIN(end, buffers->source.object->size)};
}

bool buffers_are_empty(const struct buffers *buffers)
{
    return g_tree_nnodes(buffers->source.index) == 0;
}

/* The first piece that has bytes between `start` and `end`, or NULL. */
static struct piece *first_piece(const struct buffers *buffers, uint64_t start, uint64_t end)
{
    GTreeNode *node = start < end ? g_tree_upper_bound(buffers->source.index, &start) : NULL;
    struct piece *piece = node ? g_tree_node_value(node) : NULL;

    return piece && piece->extent.start < end ? piece : NULL;
}

/* The last piece that ends at or before `offset`, or NULL. */
static struct piece *piece_before(const struct buffers *buffers, uint64_t offset)
{
    GTreeNode *after = g_tree_upper_bound(buffers->source.index, &offset);
    GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(buffers->source.index);

    return node ? g_tree_node_value(node) : NULL;
}

/* Takes the first stretch that no piece covers, and all before it, off the front of `rest`. */
static bool take_gap(const struct buffers *buffers, struct extent *rest, struct extent *gap)
{
    const struct piece *piece;

    while ((piece = first_piece(buffers, rest->start, rest->end)) &&
           piece->extent.start <= rest->start)
        rest->start = piece->extent.end;
    if (rest->start >= rest->end)
        return false;
    *gap = (struct extent){rest->start, piece ? piece->extent.start : rest->end};
    rest->start = gap->end;
    return true;
}

bool buffers_cover(const struct buffers *buffers, struct extent extent)
{
    struct extent gap;

    return !take_gap(buffers, &extent, &gap);
}

static size_t count_missing_blocks(const struct buffers *buffers, struct extent extent)
{
    struct extent gap;
    size_t count = 0;

    while (take_gap(buffers, &extent, &gap))
        count += pool_blocks_for(extent_length(gap));
    return count;
}

static size_t count_pieces(const struct buffers *buffers, struct extent extent)
{
    const struct piece *piece;
    size_t count = 0;

    for (; (piece = first_piece(buffers, extent.start, extent.end)); count++)
        extent.start = piece->extent.end;
    return count;
}

/* Small scattered reads can leave more scraps than one lease holds. They are fetched afresh. */
static void clear_if_fragmented(struct buffers *buffers, struct extent extent)
{
    struct piece *piece;

    if (count_pieces(buffers, extent) + count_missing_blocks(buffers, extent) > LEASE_MAX_PIECES)
        while ((piece = first_piece(buffers, extent.start, extent.end)))
            piece_unlist(piece);
}

/* Taking blocks may evict, which must not open more gaps in `extent`. */
static bool take_blocks(struct buffers *buffers, struct extent extent, void **blocks, size_t count)
{
    struct lease present;

    buffers_lease(buffers, extent, &present);
    bool taken = pool_try_take(buffers->source.fetcher->pool, POOL_DEMAND, blocks, count);
    lease_release(&present, false);
    return taken;
}

/* Reads in flight can hold the window's memory, and so overtake it. A request for just their bytes
 * would begin a round trip that an announced one has already made. */
static bool try_announced(struct buffers *buffers, struct extent extent)
{
    struct extent range = pieces_announced(&buffers->source, MATCH_OVERLAP, extent);
    size_t count = pool_blocks_for(extent_length(range));
    g_autofree void **blocks = g_new(void *, count);

    if (count == 0 || !take_blocks(buffers, extent, blocks, count))
        return false;
    pieces_fetch(&buffers->source, range, blocks, POOL_DEMAND);
    return true;
}

static bool try_demand(struct buffers *buffers, struct extent extent, size_t missing)
{
    void *blocks[LEASE_MAX_PIECES];
    bool taken = take_blocks(buffers, extent, blocks, missing);
    struct extent gap;

    for (size_t used = 0; taken && take_gap(buffers, &extent, &gap);) {
        pieces_fetch(&buffers->source, gap, blocks + used, POOL_DEMAND);
        used += pool_blocks_for(extent_length(gap));
    }
    return taken;
}

int buffers_demand(struct buffers *buffers, struct extent extent)
{
    extent = widen_for_cache(buffers, extent);
    g_assert(extent_length(extent) <= BUFFERS_MAX_DEMAND);
    stash_note_read(in_stash(buffers), extent.start, extent.end);
    for (;;) {
        clear_if_fragmented(buffers, extent);
        if (try_announced(buffers, extent))
            continue;

        size_t missing = count_missing_blocks(buffers, extent);

        if (missing == 0 || try_demand(buffers, extent, missing))
            return 0;

        int result = pool_wait(buffers->source.fetcher->pool, POOL_DEMAND, missing);

        if (result < 0)
            return result;
    }
}

static bool is_announced(const struct buffers *buffers, struct extent range)
{
    return extent_length(pieces_announced(&buffers->source, MATCH_EXACTLY, range)) > 0;
}

bool buffers_fetch_ahead(struct buffers *buffers, struct extent range)
{
    struct fetcher *fetcher = buffers->source.fetcher;
    struct extent gap;

    range = widen_for_cache(buffers, range);
    while (take_gap(buffers, &range, &gap)) {
        size_t count = pool_blocks_for(extent_length(gap));
        g_autofree void **blocks = g_new(void *, count);
        bool has_connection = fetcher->spare_ahead > 0 || is_announced(buffers, gap);

        if (!has_connection || !pool_try_take(fetcher->pool, POOL_AHEAD, blocks, count))
            return false;
        pieces_fetch(&buffers->source, gap, blocks, POOL_AHEAD);
    }
    return true;
}

bool buffers_announce(struct buffers *buffers, struct extent range)
{
    if (first_piece(buffers, range.start, range.end) || is_announced(buffers, range))
        return true;
    if (buffers->source.fetcher->spare_ahead == 0)
        return false;
    pieces_announce(&buffers->source, range);
    return true;
}

void buffers_drop(struct buffers *buffers, struct extent range)
{
    struct piece *piece;

    pieces_retract(&buffers->source, range);
    while ((piece = first_piece(buffers, range.start, range.end)) && piece->extent.end <= range.end)
        piece_unlist(piece);
}

bool buffers_evict(struct buffers *buffers, size_t target)
{
    const struct fetcher *fetcher = buffers->source.fetcher;
    uint64_t offset = UINT64_MAX;

    while (pool_used(fetcher->pool) - fetcher->returning * POOL_BLOCK > target) {
        struct piece *piece = piece_before(buffers, offset);

        if (!piece)
            return false;
        offset = piece->extent.start;
        piece_evict(piece);
    }
    return true;
}

void buffers_lease(struct buffers *buffers, struct extent extent, struct lease *lease)
{
    struct piece *piece;

    lease->extent = extent;
    lease->count = 0;
    for (; (piece = first_piece(buffers, extent.start, extent.end)); lease->count++) {
        struct extent part = extent_overlap(piece->extent, extent);

        g_assert(lease->count < LEASE_MAX_PIECES);
        piece_pin(piece);
        lease->pieces[lease->count] = piece;
        lease->iov[lease->count] = (struct iovec){
            .iov_base = piece->block + (part.start - piece->extent.start),
            .iov_len = extent_length(part),
        };
        extent.start = part.end;
    }
}

bool lease_is_filled(const struct lease *lease)
{
    for (size_t i = 0; i < lease->count; i++) {
        const struct piece *piece = lease->pieces[i];

        if (!piece_has_landed(piece, MIN(piece->extent.end, lease->extent.end)))
            return false;
    }
    return true;
}

const uint32_t *lease_sum(const struct lease *lease, size_t index)
{
    const struct piece *piece = lease->pieces[index];
    bool is_whole = lease->iov[index].iov_len == extent_length(piece->extent);

    return piece->is_summed && is_whole ? &piece->crc32c : NULL;
}

int lease_wait(const struct lease *lease)
{
    /* The last piece tends to arrive last, so starting there saves being woken for each. */
    for (size_t i = lease->count; i > 0; i--) {
        struct piece *piece = lease->pieces[i - 1];
        int result = piece_wait(piece, MIN(piece->extent.end, lease->extent.end));

        if (result < 0)
            return result;
    }
    return 0;
}

void lease_release(struct lease *lease, bool consumed)
{
    for (size_t i = 0; i < lease->count; i++) {
        struct piece *piece = lease->pieces[i];

        piece->served += consumed ? lease->iov[i].iov_len : 0;
        if (piece->served >= extent_length(piece->extent))
            piece_unlist(piece);
        piece_unpin(piece);
    }
}

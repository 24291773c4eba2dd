#include "read/tally.h"

#include "base/crc32c.h"
#include "base/units.h"

#define MIN_CELL (128 * KIB)
#define MAX_CELLS 256
/* The first copy of each byte, and two more that wait to be compared with the layer before. */
#define LAYERS 3

struct run {
    struct extent extent;
    uint32_t crc;
};

struct tally {
    uint64_t size;
    uint32_t expected;
    enum verdict verdict;
    uint64_t cell;          /* runs stop at its multiples, so that later copies can match them */
    uint64_t seen;          /* the bytes of the first layer */
    GArray *layers[LAYERS]; /* runs in order; NULL until needed */
    unsigned borrowed;      /* the most runs that it has had beyond its own */
    GList link;             /* in `borrowers`, if it has borrowed */
};

static GQueue borrowers; /* the least recently used first */
static unsigned lent;

static GArray *runs_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct run));
}

static struct run *run_at(const GArray *runs, unsigned index)
{
    return &g_array_index(runs, struct run, index);
}

/* The index of the first run that ends after `offset`, or their number. */
static unsigned index_after(const GArray *runs, uint64_t offset)
{
    unsigned low = 0;

    for (unsigned high = runs->len; low < high;) {
        unsigned middle = (low + high) / 2;

        if (run_at(runs, middle)->extent.end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void run_append(struct run *run, const struct run *next)
{
    run->crc = crc32c_combine(run->crc, next->crc, extent_length(next->extent));
    run->extent.end = next->extent.end;
}

/* A copy in which the runs that touch are one. */
static GArray *runs_joined(const GArray *runs)
{
    GArray *joined = runs_new();

    for (unsigned i = 0; i < runs->len; i++) {
        const struct run *run = run_at(runs, i);

        if (i > 0 && run_at(joined, joined->len - 1)->extent.end == run->extent.start)
            run_append(run_at(joined, joined->len - 1), run);
        else
            g_array_append_vals(joined, run, 1);
    }
    return joined;
}

struct tally *tally_new(uint64_t size, uint32_t crc32c)
{
    struct tally *tally = g_rc_box_new(struct tally);

    *tally = (struct tally){
        .size = size,
        .expected = crc32c,
        .cell = MIN_CELL,
        .layers = {runs_new()},
        .link.data = tally,
    };
    while (size / tally->cell > MAX_CELLS)
        tally->cell *= 2;
    return tally;
}

struct tally *tally_ref(struct tally *tally)
{
    return g_rc_box_acquire(tally);
}

static void drop_runs(void *arg)
{
    struct tally *tally = arg;

    if (tally->borrowed > 0)
        g_queue_unlink(&borrowers, &tally->link);
    lent -= tally->borrowed;
    tally->borrowed = 0;
    for (unsigned i = 0; i < LAYERS; i++)
        g_clear_pointer(&tally->layers[i], g_array_unref);
}

void tally_unref(struct tally *tally)
{
    g_rc_box_release_full(tally, drop_runs);
}

static int longest_first(const void *a, const void *b)
{
    uint64_t first = extent_length(((const struct run *)a)->extent);
    uint64_t second = extent_length(((const struct run *)b)->extent);

    return (first < second) - (first > second);
}

/* Keeps half of its own runs, so that a scan has room to go on. */
static void give_back(struct tally *tally)
{
    g_autoptr(GArray) joined = runs_joined(tally->layers[0]);
    GArray *kept = runs_new();

    g_array_sort(joined, longest_first);
    tally->seen = 0;
    for (unsigned i = 0; i < MIN(joined->len, TALLY_OWN_RUNS / 2); i++) {
        const struct run *run = run_at(joined, i);

        g_array_insert_vals(kept, index_after(kept, run->extent.start), run, 1);
        tally->seen += extent_length(run->extent);
    }
    drop_runs(tally);
    tally->layers[0] = kept;
}

/* An array does not shrink, so a loan lasts until all of it is given back. */
static void borrow(struct tally *tally)
{
    unsigned runs = 0;

    for (unsigned i = 0; i < LAYERS && tally->layers[i]; i++)
        runs += tally->layers[i]->len;
    if (tally->borrowed > 0)
        g_queue_unlink(&borrowers, &tally->link);
    if (runs > TALLY_OWN_RUNS + tally->borrowed) {
        lent += runs - TALLY_OWN_RUNS - tally->borrowed;
        tally->borrowed = runs - TALLY_OWN_RUNS;
    }
    if (tally->borrowed > 0)
        g_queue_push_tail_link(&borrowers, &tally->link);
    while (lent > TALLY_SHARED_RUNS)
        give_back(g_queue_peek_head(&borrowers));
}

/* Bytes that are being added. */
struct piece_of_file {
    struct extent extent;
    const char *bytes;
    const uint32_t *crc; /* of all of them; NULL if it is not known */
};

/* `crc`, extended by a part of the piece. */
static uint32_t extend(uint32_t crc, const struct piece_of_file *piece, struct extent part)
{
    if (piece->crc && extent_length(part) == extent_length(piece->extent))
        return crc32c_combine(crc, *piece->crc, extent_length(part));
    return crc32c_extend(crc, piece->bytes + (part.start - piece->extent.start),
                         extent_length(part));
}

static bool meet_inside_a_cell(const struct tally *tally, struct extent a, struct extent b)
{
    return a.end == b.start && a.end % tally->cell != 0;
}

/* Puts bytes into the gap before `index`, and returns the index of the run that has them. */
static unsigned fill_gap(const struct tally *tally, GArray *runs, unsigned index,
                         struct extent extent, const struct piece_of_file *piece)
{
    if (index > 0 && meet_inside_a_cell(tally, run_at(runs, index - 1)->extent, extent))
        index--;
    else
        g_array_insert_vals(runs, index, &(struct run){extent}, 1);

    struct run *run = run_at(runs, index);

    run->crc = extend(run->crc, piece, extent);
    run->extent.end = extent.end;
    if (index + 1 < runs->len && meet_inside_a_cell(tally, extent, run[1].extent)) {
        run_append(run, run + 1);
        g_array_remove_index(runs, index + 1);
    }
    return index;
}

static bool is_same_extent(struct extent a, struct extent b)
{
    return a.start == b.start && a.end == b.end;
}

static void compare(struct tally *tally, uint32_t crc, uint32_t other)
{
    if (crc != other)
        tally->verdict = VERDICT_WRONG;
}

/* A run of a later layer has served its purpose once it has grown to match an earlier copy. */
static void match_earlier_copy(struct tally *tally, unsigned layer, unsigned index)
{
    const struct run *run = run_at(tally->layers[layer], index);
    const GArray *earlier = tally->layers[layer - 1];
    unsigned twin = index_after(earlier, run->extent.start);

    if (twin < earlier->len && is_same_extent(run_at(earlier, twin)->extent, run->extent)) {
        compare(tally, run->crc, run_at(earlier, twin)->crc);
        g_array_remove_index(tally->layers[layer], index);
    }
}

/* Takes in the front of `extent`, which lies in one cell, and returns how far it got. */
static uint64_t add_front(struct tally *tally, struct extent extent,
                          const struct piece_of_file *piece)
{
    for (unsigned layer = 0; layer < LAYERS; layer++) {
        GArray *runs = tally->layers[layer] = tally->layers[layer] ?: runs_new();
        unsigned index = index_after(runs, extent.start);
        const struct run *next = index < runs->len ? run_at(runs, index) : NULL;

        if (!next || next->extent.start > extent.start) {
            extent.end = next ? MIN(extent.end, next->extent.start) : extent.end;
            index = fill_gap(tally, runs, index, extent, piece);
            if (layer == 0)
                tally->seen += extent_length(extent);
            else
                match_earlier_copy(tally, layer, index);
            break;
        }
        extent.end = MIN(extent.end, next->extent.end);
        if (is_same_extent(extent, next->extent)) {
            compare(tally, extend(0, piece, extent), next->crc);
            break;
        }
    }
    return extent.end;
}

enum verdict tally_add(struct tally *tally, uint64_t offset, const struct iovec *iov, size_t count)
{
    for (size_t i = 0; i < count; offset += iov[i++].iov_len)
        tally_add_summed(tally, offset, iov[i], NULL);
    return tally->verdict;
}

enum verdict tally_add_summed(struct tally *tally, uint64_t offset, struct iovec bytes,
                              const uint32_t *crc32c)
{
    struct piece_of_file piece = {{offset, offset + bytes.iov_len}, bytes.iov_base, crc32c};

    g_assert(piece.extent.end <= tally->size);
    while (offset < piece.extent.end) {
        uint64_t cell_end = (offset / tally->cell + 1) * tally->cell;

        offset = add_front(tally, (struct extent){offset, MIN(cell_end, piece.extent.end)}, &piece);
    }
    if (tally->verdict == VERDICT_OPEN && tally->seen == tally->size) {
        g_autoptr(GArray) whole = runs_joined(tally->layers[0]);

        tally->verdict = VERDICT_RIGHT;
        compare(tally, run_at(whole, 0)->crc, tally->expected);
    }
    borrow(tally);
    return tally->verdict;
}

enum verdict tally_verdict(const struct tally *tally)
{
    return tally->verdict;
}

uint64_t tally_seen(const struct tally *tally)
{
    return tally->seen;
}

struct extent tally_next_unseen(const struct tally *tally, uint64_t offset)
{
    const GArray *runs = tally->layers[0];
    unsigned index = index_after(runs, offset);

    for (; index < runs->len && run_at(runs, index)->extent.start <= offset; index++)
        offset = run_at(runs, index)->extent.end;
    return (struct extent){MIN(offset, tally->size),
                           index < runs->len ? run_at(runs, index)->extent.start : tally->size};
}

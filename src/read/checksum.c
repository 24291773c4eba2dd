#include "read/checksum.h"

#include "base/crc32c.h"

struct run {
    struct extent extent;
    uint32_t crc;
};

struct checksum {
    GArray *runs; /* in order, with a gap between any two */
};

struct checksum *checksum_new(void)
{
    struct checksum *checksum = g_new(struct checksum, 1);

    checksum->runs = g_array_new(FALSE, FALSE, sizeof(struct run));
    return checksum;
}

void checksum_free(struct checksum *checksum)
{
    g_array_unref(checksum->runs);
    g_free(checksum);
}

GBytes *checksum_save(const struct checksum *checksum)
{
    return g_bytes_new(checksum->runs->data, checksum->runs->len * sizeof(struct run));
}

void checksum_restore(struct checksum *checksum, GBytes *saved)
{
    size_t size;
    const void *runs = g_bytes_get_data(saved, &size);

    g_array_append_vals(checksum->runs, runs, size / sizeof(struct run));
}

static struct run *run_at(const GArray *runs, unsigned index)
{
    return &g_array_index(runs, struct run, index);
}

static void forget_shortest(GArray *runs, unsigned spared)
{
    unsigned shortest = spared == 0 ? 1 : 0;

    for (unsigned i = 0; i < runs->len; i++)
        if (i != spared &&
            extent_length(run_at(runs, i)->extent) < extent_length(run_at(runs, shortest)->extent))
            shortest = i;
    g_array_remove_index(runs, shortest);
}

/* The index of the run that holds `offset` or ends there. Begins one if there is none. */
static unsigned run_reaching(GArray *runs, uint64_t offset)
{
    struct run empty = {.extent = {offset, offset}};
    unsigned index = 0;

    while (index < runs->len && run_at(runs, index)->extent.end < offset)
        index++;
    if (index == runs->len || run_at(runs, index)->extent.start > offset)
        g_array_insert_val(runs, index, empty);
    return index;
}

static void add_bytes(GArray *runs, struct extent extent, const char *bytes)
{
    unsigned index = run_reaching(runs, extent.start);
    struct run *run = run_at(runs, index);

    while (run->extent.end < extent.end) {
        const struct run *next = index + 1 < runs->len ? run + 1 : NULL;
        uint64_t end = next ? MIN(next->extent.start, extent.end) : extent.end;

        run->crc = crc32c_extend(run->crc, bytes + (run->extent.end - extent.start),
                                 end - run->extent.end);
        run->extent.end = end;
        if (next && next->extent.start == end) {
            run->crc = crc32c_combine(run->crc, next->crc, extent_length(next->extent));
            run->extent.end = next->extent.end;
            g_array_remove_index(runs, index + 1);
        }
    }
    /* The newest is spared, so that a scan which begins among longer runs can grow. */
    if (runs->len > CHECKSUM_MAX_RUNS)
        forget_shortest(runs, index);
}

void checksum_add(struct checksum *checksum, uint64_t offset, const struct iovec *iov, size_t count)
{
    for (size_t i = 0; i < count; offset += iov[i++].iov_len)
        add_bytes(checksum->runs, (struct extent){offset, offset + iov[i].iov_len},
                  iov[i].iov_base);
}

bool checksum_result(const struct checksum *checksum, uint64_t size, uint32_t *crc)
{
    if (checksum->runs->len != 1)
        return false;

    const struct run *run = run_at(checksum->runs, 0);

    *crc = run->crc;
    return run->extent.start == 0 && run->extent.end == size;
}

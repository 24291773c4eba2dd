/* The input is a Parquet file. Its footer is gathered and parsed, and its bytes then choose reads
 * for the policy. */
#include "fuzz.h"
#include "read/parquet/columns.h"
#include "read/parquet/footer.h"

#define MAX_CHUNKS 64
#define MAX_READS 64
#define STEP 100

static bool fetch(void *arg, struct place range)
{
    unsigned *calls = arg;

    g_assert_cmpuint(range.start, <, range.end);
    g_assert_cmpuint(place_length(range), <=, 8 * MIB);
    return ++*calls % 8 != 0;
}

static void drop(void *arg, struct place range)
{
    g_assert_cmpuint(range.start, <, range.end);
}

static void read_about(const struct layout *layout, const uint8_t *choices, size_t count)
{
    unsigned calls = 0;
    struct columns *columns =
        columns_new(layout, NULL, &(struct columns_actions){fetch, drop, &calls});

    for (size_t i = 0; i < MIN(count, MAX_READS); i++) {
        struct place chunk = layout->chunks[choices[i] % layout->count];
        uint64_t start = choices[i] & 0x80 ? chunk.end : chunk.start;
        struct columns_read read = {
            {start, start + 1 + choices[i] * 4 * KIB}, i * SECOND / 4, 4 * MIB};

        g_assert_cmpuint(columns_request_end(columns, &read), >=, read.place.end);
        columns_observe(columns, &read);
    }
    columns_free(columns);
}

static void check(const uint8_t *footer, size_t length, uint64_t data_end)
{
    g_autofree struct layout *layout = layout_parse(footer, length, data_end, MAX_CHUNKS);
    uint64_t reached = 0;

    if (!layout)
        return;
    g_assert_true(layout->count > 0 && layout->count <= MAX_CHUNKS);
    g_assert_cmpuint(layout->count % layout->columns, ==, 0);
    for (unsigned i = 0; i < layout->count; i++) {
        g_assert_true(reached <= layout->chunks[i].start);
        g_assert_true(layout->chunks[i].start <= layout->chunks[i].end);
        reached = layout->chunks[i].end;
    }
    g_assert_cmpuint(reached, <=, data_end);
    read_about(layout, footer, length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct place place = {0};

    if (size >= FOOTER_TRAILER)
        place = footer_locate(data + size - FOOTER_TRAILER, size);
    /* Most mutations leave the trailer wrong, and should still reach the parser. */
    check(data, size, INT64_MAX);
    if (place_length(place) == 0)
        return 0;

    struct footer *footer = footer_new(place);

    for (size_t first = 0; first < 2; first++)
        for (size_t offset = first * STEP; offset < size; offset += 2 * STEP)
            footer_add(footer, offset, data + offset, MIN(STEP, size - offset));
    footer_add(footer, 0, data, footer_bytes(footer) ? 0 : size);
    g_assert_cmpmem(footer_bytes(footer), place_length(place), data + place.start,
                    place_length(place));
    check(footer_bytes(footer), place_length(place), place.start);
    check(footer_bytes(footer), place_length(place), INT64_MAX);
    footer_free(footer);
    return 0;
}

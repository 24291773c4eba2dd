#include "read/parquet/footer.h"

#include <glib.h>
#include <string.h>

#define MAGIC "PAR1"
#define MAGIC_LENGTH 4
#define MAX_GAPS 32

struct footer {
    struct place place;
    unsigned gap_count;
    struct place gaps[MAX_GAPS];
    uint8_t bytes[];
};

struct place footer_locate(const uint8_t trailer[FOOTER_TRAILER], uint64_t file_size)
{
    uint32_t length;

    memcpy(&length, trailer, sizeof length);
    length = GUINT32_FROM_LE(length);
    if (memcmp(trailer + sizeof length, MAGIC, MAGIC_LENGTH) != 0 ||
        (uint64_t)length + MAGIC_LENGTH + FOOTER_TRAILER > file_size)
        return (struct place){0};
    return (struct place){file_size - FOOTER_TRAILER - length, file_size - FOOTER_TRAILER};
}

struct footer *footer_new(struct place place)
{
    struct footer *footer = g_malloc(sizeof *footer + place_length(place));

    *footer = (struct footer){.place = place, .gap_count = 1, .gaps = {place}};
    return footer;
}

void footer_free(struct footer *footer)
{
    g_free(footer);
}

/* `filled` lies within the gap. With no room to split that, it stays whole. */
static void narrow_gap(struct footer *footer, struct place *gap, struct place filled)
{
    if (filled.start == gap->start) {
        gap->start = filled.end;
    } else if (filled.end == gap->end) {
        gap->end = filled.start;
    } else if (footer->gap_count < MAX_GAPS) {
        footer->gaps[footer->gap_count++] = (struct place){filled.end, gap->end};
        gap->end = filled.start;
    }
    if (place_length(*gap) == 0)
        *gap = footer->gaps[--footer->gap_count];
}

void footer_add(struct footer *footer, uint64_t offset, const void *bytes, size_t length)
{
    for (unsigned i = footer->gap_count; i > 0; i--) {
        struct place *gap = &footer->gaps[i - 1];
        struct place filled = {MAX(gap->start, offset), MIN(gap->end, offset + length)};

        if (filled.start >= filled.end)
            continue;
        memcpy(footer->bytes + (filled.start - footer->place.start),
               (const uint8_t *)bytes + (filled.start - offset), place_length(filled));
        narrow_gap(footer, gap, filled);
    }
}

const uint8_t *footer_bytes(const struct footer *footer)
{
    return footer->gap_count == 0 ? footer->bytes : NULL;
}

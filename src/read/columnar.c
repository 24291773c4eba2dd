#include "read/columnar.h"

#include "base/iov.h"
#include "base/log.h"
#include "read/parquet/columns.h"
#include "read/parquet/footer.h"
#include "read/tables.h"

/* It is parsed on the main loop. */
#define MAX_FOOTER (16 * MIB)
/* Until a trailer tells, a footer is taken to be no more than this part of its file. */
#define FILE_PER_FOOTER 1024
#define LEAST_TAIL (64 * KIB)
#define MAX_WIDENED MIB

static bool is_named_parquet(const struct object *object)
{
    const char *dot = strrchr(object->name, '.') ?: "";

    return g_ascii_strcasecmp(dot, ".parquet") == 0 || g_ascii_strcasecmp(dot, ".parq") == 0 ||
           g_ascii_strcasecmp(dot, ".pq") == 0;
}

static bool is_fetched_in_parts(const struct object *object)
{
    return object->size > BUFFERS_MAX_DEMAND && !object->unfinalized;
}

unsigned columnar_kernel_window(const struct object *object)
{
    bool is_columnar = is_fetched_in_parts(object) && is_named_parquet(object);

    return is_columnar ? COLUMNS_KERNEL_WINDOW / KIB : 0;
}

void columnar_open(struct columnar *columnar, struct tables *tables, struct store *store,
                   const struct object *object, struct buffers *buffers)
{
    *columnar = (struct columnar){
        .store = store, .object = object, .buffers = buffers, .memory = MAX_WIDENED};
    if (!tables || !is_fetched_in_parts(object))
        return;
    columnar->tables = tables;
    columnar->table = tables_find(tables, store, object);
}

static void drop_footer(struct columnar *columnar)
{
    if (!columnar->footer)
        return;
    g_clear_pointer(&columnar->footer, footer_free);
    tables_unreserve(columnar->tables, place_length(columnar->footer_place));
}

void columnar_close(struct columnar *columnar)
{
    drop_footer(columnar);
    g_clear_pointer(&columnar->columns, columns_free);
    g_clear_pointer(&columnar->table, tables_release);
    columnar->tables = NULL;
}

static bool fetch(void *arg, struct place range)
{
    struct columnar *columnar = arg;
    struct extent extent = {range.start, MIN(range.end, columnar->object->size)};

    return extent.start >= extent.end || buffers_fetch_ahead(columnar->buffers, extent);
}

static void drop(void *arg, struct place range)
{
    buffers_drop(((struct columnar *)arg)->buffers, (struct extent){range.start, range.end});
}

static struct columns *policy_of(struct columnar *columnar)
{
    if (!columnar->columns)
        columnar->columns = columns_new(columnar->table->layout,
                                        tables_likely_columns(columnar->tables, columnar->table),
                                        &(struct columns_actions){fetch, drop, columnar});
    return columnar->columns;
}

/* A scan that arrives at the footer has no use for it. */
static bool seeks_footer(const struct columnar *columnar, struct extent read)
{
    return columnar->tables && !columnar->table && !columnar->footer &&
           read.end == columnar->object->size && columnar->bytes_read < columnar->object->size / 2;
}

struct extent columnar_widen(struct columnar *columnar, struct extent extent)
{
    if (columnar->table) {
        struct columns_read read = {{extent.start, extent.end}, .memory = columnar->memory};
        uint64_t end = MIN(columns_request_end(policy_of(columnar), &read), columnar->object->size);

        extent.end = MAX(extent.end, MIN(end, extent.start + MAX_WIDENED));
    } else if (seeks_footer(columnar, extent) && is_named_parquet(columnar->object)) {
        uint64_t tail = CLAMP(extent.end / FILE_PER_FOOTER, LEAST_TAIL, MAX_WIDENED);

        extent.start = MIN(extent.start, (extent.end - tail) / LEAST_TAIL * LEAST_TAIL);
    }
    return extent;
}

bool columnar_observe(struct columnar *columnar, const struct policy_read *read)
{
    columnar->bytes_read += extent_length(read->extent);
    columnar->memory = MIN(read->share.bytes, POLICY_MAX_WINDOW);
    if (!columnar->table)
        return false;

    struct columns_read seen = {
        {read->extent.start, read->extent.end}, read->time, columnar->memory};
    bool explained = columns_observe(policy_of(columnar), &seen);
    const bool *in_use = columns_in_use(columnar->columns);

    if (in_use)
        tables_note_columns(columnar->tables, columnar->table, in_use);
    return explained;
}

static void begin_footer(struct columnar *columnar, const struct lease *lease)
{
    size_t length = extent_length(lease->extent);
    uint8_t trailer[FOOTER_TRAILER];

    if (length < sizeof trailer)
        return;

    g_autoptr(GArray) parts =
        iov_slice(lease->iov, lease->count, length - sizeof trailer, sizeof trailer);

    iov_copy(&(struct iovec){trailer, sizeof trailer}, 1, 0, (struct iovec *)parts->data,
             parts->len);

    struct place place = footer_locate(trailer, columnar->object->size);

    if (place_length(place) == 0 || place_length(place) > MAX_FOOTER ||
        !tables_reserve(columnar->tables, place_length(place)))
        return;
    columnar->footer_place = place;
    columnar->footer = footer_new(place);
    if (place_length(place) <= columnar->memory)
        fetch(columnar, (struct place){place.start / (4 * KIB) * (4 * KIB), lease->extent.start});
}

static void parse_footer(struct columnar *columnar)
{
    const char *name = columnar->object->name;

    columnar->table = tables_add(columnar->tables, columnar->store, columnar->object,
                                 footer_bytes(columnar->footer), columnar->footer_place);
    drop_footer(columnar);
    if (columnar->table) {
        log_debug("read %s: its Parquet footer places %u column chunks", name,
                  columnar->table->layout->count);
        return;
    }
    log_debug("read %s: its Parquet footer is damaged, unusual or too large to follow", name);
    columnar_close(columnar);
}

void columnar_inspect(struct columnar *columnar, const struct lease *lease)
{
    uint64_t offset = lease->extent.start;

    if (seeks_footer(columnar, lease->extent))
        begin_footer(columnar, lease);
    if (!columnar->footer)
        return;
    for (size_t i = 0; i < lease->count; offset += lease->iov[i++].iov_len)
        footer_add(columnar->footer, offset, lease->iov[i].iov_base, lease->iov[i].iov_len);
    if (footer_bytes(columnar->footer))
        parse_footer(columnar);
}

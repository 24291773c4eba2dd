#include "read/parquet/layout.h"

#include <glib.h>

#include "read/parquet/thrift.h"

/* The numbers of the fields in parquet.thrift. */
#define FILE_SCHEMA 2
#define FILE_ROW_GROUPS 4
#define GROUP_COLUMNS 1
#define CHUNK_FILE_PATH 1
#define CHUNK_META_DATA 3
#define META_COMPRESSED_SIZE 7
#define META_DATA_PAGE 9
#define META_DICTIONARY_PAGE 11

struct parser {
    struct thrift in;
    uint64_t data_end;
    unsigned max_chunks;
    uint64_t schema;
    uint64_t groups;
    uint64_t reached;      /* the end of the latest chunk */
    struct layout *layout; /* NULL until the first row group has told its width */
};

static void parse_meta_data(struct thrift *in, int64_t *start, int64_t *length)
{
    int64_t data = 0;
    int64_t dictionary = 0;

    for (struct thrift_field field = {0}; thrift_next_field(in, &field);) {
        if (field.id == META_COMPRESSED_SIZE)
            *length = thrift_integer(in, field);
        else if (field.id == META_DATA_PAGE)
            data = thrift_integer(in, field);
        else if (field.id == META_DICTIONARY_PAGE)
            dictionary = thrift_integer(in, field);
        else
            thrift_skip(in, field);
    }
    /* Some writers say 0 for a page that is not there. */
    *start = dictionary > 0 && (dictionary < data || data == 0) ? dictionary : data;
}

static struct place parse_chunk(struct parser *parser)
{
    struct thrift *in = &parser->in;
    int64_t start = -1;
    int64_t length = -1;

    for (struct thrift_field field = {0}; thrift_next_field(in, &field);) {
        if (field.id == CHUNK_FILE_PATH)
            thrift_fail(in);
        else if (field.id == CHUNK_META_DATA && thrift_enter_struct(in, field))
            parse_meta_data(in, &start, &length);
        else
            thrift_skip(in, field);
    }

    uint64_t from = length == 0 ? parser->reached : (uint64_t)start;

    if (from < parser->reached || from > parser->data_end ||
        (uint64_t)length > parser->data_end - from)
        thrift_fail(in);
    parser->reached = from + (uint64_t)length;
    return (struct place){from, parser->reached};
}

static bool has_room_for_group(struct parser *parser, uint64_t columns)
{
    if (columns == 0 || columns > parser->max_chunks / parser->groups)
        return false;
    if (!parser->layout) {
        parser->layout =
            g_malloc(sizeof(struct layout) + parser->groups * columns * sizeof(struct place));
        *parser->layout = (struct layout){.columns = columns};
    }
    return columns == parser->layout->columns && parser->layout->count < parser->groups * columns;
}

static void parse_columns(struct parser *parser, uint64_t columns)
{
    if (!has_room_for_group(parser, columns))
        thrift_fail(&parser->in);
    for (; columns > 0 && !parser->in.failed; columns--)
        parser->layout->chunks[parser->layout->count++] = parse_chunk(parser);
}

static void parse_group(struct parser *parser)
{
    for (struct thrift_field field = {0}; thrift_next_field(&parser->in, &field);) {
        if (field.id == GROUP_COLUMNS)
            parse_columns(parser, thrift_enter_structs(&parser->in, field));
        else
            thrift_skip(&parser->in, field);
    }
}

static void parse_file(struct parser *parser)
{
    struct thrift *in = &parser->in;

    for (struct thrift_field field = {0}; thrift_next_field(in, &field);) {
        const uint8_t *value = in->next;

        if (field.id == FILE_ROW_GROUPS && parser->groups == 0) {
            parser->groups = thrift_enter_structs(in, field);
            for (uint64_t i = 0; i < parser->groups && !in->failed; i++)
                parse_group(parser);
        } else {
            thrift_skip(in, field);
        }
        if (field.id == FILE_SCHEMA) {
            g_autoptr(GBytes) schema = g_bytes_new_static(value, in->next - value);

            parser->schema = (uint64_t)g_bytes_get_size(schema) << 32 | g_bytes_hash(schema);
        }
    }
}

struct layout *layout_parse(const uint8_t *footer, size_t length, uint64_t data_end,
                            unsigned max_chunks)
{
    struct parser parser = {{footer, footer + length}, data_end, max_chunks};

    parse_file(&parser);
    if (parser.in.failed || !parser.layout ||
        parser.layout->count != parser.groups * parser.layout->columns) {
        g_free(parser.layout);
        return NULL;
    }
    parser.layout->schema = parser.schema;
    return parser.layout;
}

unsigned layout_find(const struct layout *layout, uint64_t offset)
{
    unsigned low = 0;
    unsigned high = layout->count;

    while (low < high) {
        unsigned middle = low + (high - low) / 2;

        if (layout->chunks[middle].end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

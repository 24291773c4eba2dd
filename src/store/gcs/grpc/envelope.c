#include "store/gcs/grpc/envelope.h"

#include <errno.h>

#include "base/units.h"

/* Far more than an object's metadata and a handle come to. */
#define REST_LIMIT (256 * KIB)

enum wire_type {
    VARINT = 0,
    FIXED64 = 1,
    BYTES = 2,
    FIXED32 = 5
};

#define TAG(number, type) ((number) << 3 | (type))

enum tag {
    REPLY_OBJECT = TAG(4, BYTES),
    REPLY_PIECE = TAG(6, BYTES),
    REPLY_HANDLE = TAG(7, BYTES),
    PIECE_DATA = TAG(1, BYTES),
    PIECE_RANGE = TAG(2, BYTES),
    PIECE_ENDS_RANGE = TAG(3, VARINT),
    RANGE_OFFSET = TAG(1, VARINT),
    RANGE_ID = TAG(3, VARINT),
    DATA_CONTENT = TAG(1, BYTES),
    DATA_CRC32C = TAG(2, FIXED32),
    REQUEST_DATA = TAG(4, BYTES),
};

struct parser {
    const struct envelope_reader *reader;
    GByteArray *rest;
    struct envelope_piece piece;
};

struct field {
    uint64_t tag;
    uint64_t value; /* for BYTES, how many follow */
};

typedef TASK_FN int field_visitor(struct parser *parser, struct field field);

static void put_varint(GByteArray *out, uint64_t value)
{
    do {
        uint8_t byte = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);

        g_byte_array_append(out, &byte, 1);
    } while (value >>= 7);
}

/* `left` counts down the bytes of the enclosing message. */
static int use_up(size_t *left, uint64_t length)
{
    if (length > *left)
        return -EBADMSG;
    *left -= length;
    return 0;
}

static TASK_FN int get_fixed(struct parser *parser, size_t *left, size_t length, uint64_t *value)
{
    uint64_t bytes = 0;
    int result = use_up(left, length) ?: parser->reader->read(parser->reader->arg, &bytes, length);

    *value = GUINT64_FROM_LE(bytes);
    return result;
}

static TASK_FN int get_varint(struct parser *parser, size_t *left, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte;
        int result = get_fixed(parser, left, 1, &byte);

        *value |= (byte & 0x7f) << shift;
        if (result < 0 || byte < 0x80)
            return result;
    }
    return -EBADMSG;
}

static TASK_FN int get_value(struct parser *parser, size_t *left, struct field *field)
{
    switch (field->tag & 7) {
    case VARINT:
        return get_varint(parser, left, &field->value);
    case BYTES:
        return get_varint(parser, left, &field->value) ?: use_up(left, field->value);
    case FIXED32:
        return get_fixed(parser, left, 4, &field->value);
    case FIXED64:
        return get_fixed(parser, left, 8, &field->value);
    default:
        return -EBADMSG;
    }
}

static TASK_FN int visit_fields(struct parser *parser, size_t left, field_visitor *visit)
{
    int result = 0;

    while (result == 0 && left > 0) {
        struct field field;

        result = get_varint(parser, &left, &field.tag)
                     ?: get_value(parser, &left, &field) ?: visit(parser, field);
    }
    return result;
}

int envelope_skip(const struct envelope_reader *reader, size_t length)
{
    char waste[8 * KIB];
    int result = 0;

    for (size_t done = 0; result == 0 && done < length; done += sizeof waste)
        result = reader->read(reader->arg, waste, MIN(length - done, sizeof waste));
    return result;
}

static TASK_FN int ignore(struct parser *parser, struct field field)
{
    return (field.tag & 7) == BYTES ? envelope_skip(parser->reader, field.value) : 0;
}

static TASK_FN int visit_data(struct parser *parser, struct field field)
{
    if (field.tag == DATA_CRC32C) {
        parser->piece.crc32c = field.value;
        parser->piece.has_crc32c = true;
    }
    if (field.tag != DATA_CONTENT)
        return ignore(parser, field);
    if (parser->piece.length > 0)
        return -EBADMSG;
    parser->piece.length = field.value;
    return field.value > 0 ? parser->reader->take_data(parser->reader->arg, field.value) : 0;
}

static TASK_FN int visit_range(struct parser *parser, struct field field)
{
    if (field.tag == RANGE_OFFSET)
        parser->piece.offset = field.value;
    if (field.tag == RANGE_ID)
        parser->piece.id = (int64_t)field.value;
    return ignore(parser, field);
}

static TASK_FN int visit_piece(struct parser *parser, struct field field)
{
    if (field.tag == PIECE_DATA)
        return visit_fields(parser, field.value, visit_data);
    if (field.tag == PIECE_RANGE)
        return visit_fields(parser, field.value, visit_range);
    if (field.tag == PIECE_ENDS_RANGE)
        parser->piece.ends_range = field.value != 0;
    return ignore(parser, field);
}

static TASK_FN int keep(struct parser *parser, struct field field)
{
    GByteArray *rest = parser->rest;

    if (rest->len + field.value > REST_LIMIT)
        return -EBADMSG;
    put_varint(rest, field.tag);
    put_varint(rest, field.value);
    g_byte_array_set_size(rest, rest->len + field.value);
    if (field.value == 0)
        return 0;
    return parser->reader->read(parser->reader->arg, rest->data + rest->len - field.value,
                                field.value);
}

static TASK_FN int visit_reply(struct parser *parser, struct field field)
{
    if (field.tag == REPLY_OBJECT || field.tag == REPLY_HANDLE)
        return keep(parser, field);
    if (field.tag != REPLY_PIECE)
        return ignore(parser, field);
    parser->piece = (struct envelope_piece){0};
    return visit_fields(parser, field.value, visit_piece)
               ?: parser->reader->end_piece(parser->reader->arg, &parser->piece);
}

int envelope_parse(const struct envelope_reader *reader, size_t length, GByteArray *rest)
{
    return visit_fields(&(struct parser){.reader = reader, .rest = rest}, length, visit_reply);
}

void envelope_introduce(GByteArray *request, size_t length, uint32_t crc32c)
{
    g_autoptr(GByteArray) data = g_byte_array_new();
    uint32_t little_endian = GUINT32_TO_LE(crc32c);

    put_varint(data, DATA_CRC32C);
    g_byte_array_append(data, (const uint8_t *)&little_endian, sizeof little_endian);
    put_varint(data, DATA_CONTENT);
    put_varint(data, length);

    put_varint(request, REQUEST_DATA);
    put_varint(request, data->len + length);
    g_byte_array_append(request, data->data, data->len);
}

#include "read/parquet/thrift.h"

/* Parquet's own structures nest less than half as deep. */
#define MAX_DEPTH 24
#define LONG_LIST 15
#define UUID_BYTES 16

enum type {
    TYPE_STOP,
    TYPE_TRUE,
    TYPE_FALSE,
    TYPE_BYTE,
    TYPE_I16,
    TYPE_I32,
    TYPE_I64,
    TYPE_DOUBLE,
    TYPE_BINARY,
    TYPE_LIST,
    TYPE_SET,
    TYPE_MAP,
    TYPE_STRUCT,
    TYPE_UUID,
};

void thrift_fail(struct thrift *in)
{
    in->failed = true;
    in->next = in->end;
}

static bool require(struct thrift *in, bool condition)
{
    if (!condition)
        thrift_fail(in);
    return !in->failed;
}

static bool has(struct thrift *in, uint64_t bytes)
{
    return require(in, bytes <= (uint64_t)(in->end - in->next));
}

static void skip_bytes(struct thrift *in, uint64_t bytes)
{
    if (has(in, bytes))
        in->next += bytes;
}

static uint8_t read_byte(struct thrift *in)
{
    return has(in, 1) ? *in->next++ : 0;
}

static uint64_t read_varint(struct thrift *in)
{
    uint64_t value = 0;

    for (unsigned shift = 0; require(in, shift < 64); shift += 7) {
        uint8_t byte = read_byte(in);

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return in->failed ? 0 : value;
}

static int64_t read_zigzag(struct thrift *in)
{
    uint64_t value = read_varint(in);

    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}

bool thrift_next_field(struct thrift *in, struct thrift_field *field)
{
    uint8_t header = read_byte(in);

    field->type = header & 0xf;
    if (field->type == TYPE_STOP)
        return false;
    field->id = header >> 4 ? field->id + (header >> 4) : read_zigzag(in);
    return require(in, field->id >= INT16_MIN && field->id <= INT16_MAX);
}

static uint64_t read_list_header(struct thrift *in, unsigned *type)
{
    uint8_t header = read_byte(in);
    uint64_t count = header >> 4 == LONG_LIST ? read_varint(in) : header >> 4;

    *type = header & 0xf;
    return has(in, count) ? count : 0;
}

static bool is_boolean(unsigned type)
{
    return type == TYPE_TRUE || type == TYPE_FALSE;
}

static void skip_value(struct thrift *in, unsigned type, unsigned depth);

static void skip_list(struct thrift *in, unsigned depth)
{
    unsigned type;

    for (uint64_t left = read_list_header(in, &type); left > 0 && !in->failed; left--)
        skip_value(in, type, depth);
}

static void skip_map(struct thrift *in, unsigned depth)
{
    uint64_t left = read_varint(in);
    uint8_t types = left > 0 ? read_byte(in) : 0;

    for (; left > 0 && !in->failed; left--) {
        skip_value(in, types >> 4, depth);
        skip_value(in, types & 0xf, depth);
    }
}

static void skip_struct(struct thrift *in, unsigned depth)
{
    for (struct thrift_field field = {0}; thrift_next_field(in, &field);)
        if (!is_boolean(field.type))
            skip_value(in, field.type, depth);
}

/* Takes at least one byte, or fails. A boolean has one only as an element: a field's is in its
 * header. */
static void skip_value(struct thrift *in, unsigned type, unsigned depth)
{
    if (!require(in, depth < MAX_DEPTH))
        return;
    switch (type) {
    case TYPE_TRUE:
    case TYPE_FALSE:
    case TYPE_BYTE:
        skip_bytes(in, 1);
        break;
    case TYPE_I16:
    case TYPE_I32:
    case TYPE_I64:
        read_varint(in);
        break;
    case TYPE_DOUBLE:
        skip_bytes(in, sizeof(double));
        break;
    case TYPE_UUID:
        skip_bytes(in, UUID_BYTES);
        break;
    case TYPE_BINARY:
        skip_bytes(in, read_varint(in));
        break;
    case TYPE_LIST:
    case TYPE_SET:
        skip_list(in, depth + 1);
        break;
    case TYPE_MAP:
        skip_map(in, depth + 1);
        break;
    case TYPE_STRUCT:
        skip_struct(in, depth + 1);
        break;
    default:
        thrift_fail(in);
    }
}

void thrift_skip(struct thrift *in, struct thrift_field field)
{
    if (!is_boolean(field.type))
        skip_value(in, field.type, 0);
}

int64_t thrift_integer(struct thrift *in, struct thrift_field field)
{
    return require(in, field.type >= TYPE_I16 && field.type <= TYPE_I64) ? read_zigzag(in) : 0;
}

bool thrift_enter_struct(struct thrift *in, struct thrift_field field)
{
    return require(in, field.type == TYPE_STRUCT);
}

uint64_t thrift_enter_structs(struct thrift *in, struct thrift_field field)
{
    unsigned type = TYPE_STOP;
    uint64_t count = require(in, field.type == TYPE_LIST) ? read_list_header(in, &type) : 0;

    return require(in, count == 0 || type == TYPE_STRUCT) ? count : 0;
}

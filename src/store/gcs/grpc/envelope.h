/* The protobuf around file data, read and written by hand so that the data itself is never copied
 * into a message. It does no I/O, and yields only if its reader does. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/task.h"

/* What a read reply says about one run of data. */
struct envelope_piece {
    int64_t id; /* of the range */
    uint64_t offset;
    size_t length;
    uint32_t crc32c;
    bool has_crc32c;
    bool ends_range;
};

/* Each returns 0 or a negative errno, which ends the parsing. */
struct envelope_reader {
    /* Gives the next bytes of the message. */
    TASK_FN int (*read)(void *arg, void *buffer, size_t length);
    /* Takes the next bytes, which are data. Whose they are comes later on the wire. */
    TASK_FN int (*take_data)(void *arg, size_t length);
    /* Follows the data of each piece. A piece may have none. */
    int (*end_piece)(void *arg, const struct envelope_piece *piece);
    void *arg;
};

/* Parses a read reply of `length` bytes, and appends to `rest` what there is of a ReadReply.
 * -EBADMSG if it is malformed. */
TASK_FN int envelope_parse(const struct envelope_reader *reader, size_t length, GByteArray *rest);

/* Reads bytes and drops them. */
TASK_FN int envelope_skip(const struct envelope_reader *reader, size_t length);

/* Makes `request`, a packed WriteRequest, the start of one that ends in `length` bytes of data. */
void envelope_introduce(GByteArray *request, size_t length, uint32_t crc32c);

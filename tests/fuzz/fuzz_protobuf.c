/* The input is one gRPC message, which is read as each kind that holds data or an object. */
#include <errno.h>

#include "base/timestamp.h"
#include "fuzz.h"
#include "store/gcs/api/generation.h"
#include "store/gcs/grpc/envelope.h"
#include "store/gcs/grpc/messages.h"

struct source {
    const uint8_t *next;
    size_t left;
    size_t piece_bytes;
};

static int read_bytes(void *arg, void *buffer, size_t length)
{
    struct source *source = arg;

    /* What follows belongs to the next message. */
    g_assert_cmpuint(length, <=, source->left);
    if (buffer)
        memcpy(buffer, source->next, length);
    source->next += length;
    source->left -= length;
    return 0;
}

static int take_data(void *source, size_t length)
{
    ((struct source *)source)->piece_bytes += length;
    return read_bytes(source, NULL, length);
}

static int end_piece(void *arg, const struct envelope_piece *piece)
{
    struct source *source = arg;

    g_assert_cmpuint(piece->length, ==, source->piece_bytes);
    source->piece_bytes = 0;
    return 0;
}

static void check_object(const Pb__Object *message)
{
    AUTO(object) object = message_to_object(message, "p/", "f");

    if (!object)
        return;
    g_assert_cmpuint(object->size, <=, INT64_MAX);
    g_assert_cmpint(generation_of(object), >, 0);
    g_assert_false(object->unfinalized && object->has_crc32c);
    g_free(timestamp_format(object->updated));
}

static void check_read_reply(const uint8_t *data, size_t size)
{
    struct source source = {data, size};
    struct envelope_reader reader = {read_bytes, take_data, end_piece, &source};
    GByteArray *rest = g_byte_array_new();
    int result = envelope_parse(&reader, size, rest);
    g_autoptr(GBytes) kept = g_byte_array_free_to_bytes(rest);
    AUTO_MESSAGE(Pb__ReadReply) reply = message_unpack(&pb__read_reply__descriptor, kept);

    g_assert_true(result == 0 ? source.left == 0 : result == -EBADMSG);
    check_object(reply ? reply->object : NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    AUTO_MESSAGE(Pb__WriteReply) reply = message_unpack(&pb__write_reply__descriptor, bytes);
    struct route route = {0};

    check_read_reply(data, size);
    check_object(reply ? reply->object : NULL);
    route_follow(&route, &(struct grpc_status){.code = GRPC_ABORTED, .details = bytes});
    route_clear(&route);
    return 0;
}

/* What is pure in store/grpc. Messages are spelt out by hand, so that they check storage.proto. */
#include <errno.h>

#include "base/chunk.h"
#include "base/crc32c.h"
#include "base/iov.h"
#include "store/gcs/grpc/envelope.h"
#include "store/gcs/grpc/grpc.h"
#include "store/gcs/grpc/messages.h"
#include "store/gcs/json/decode.h"
#include "suite.h"

struct bytes {
    const char *data;
    size_t length;
};

#define BYTES(text) ((struct bytes){text, sizeof(text) - 1})

struct parsing {
    struct bytes left;
    GString *seen;
};

static int read_bytes(void *arg, void *buffer, size_t length)
{
    struct parsing *parsing = arg;

    ck_assert_uint_le(length, parsing->left.length);
    memcpy(buffer, parsing->left.data, length);
    parsing->left = (struct bytes){parsing->left.data + length, parsing->left.length - length};
    return 0;
}

static int take_data(void *arg, size_t length)
{
    GString *seen = ((struct parsing *)arg)->seen;

    g_string_set_size(seen, seen->len + length);
    return read_bytes(arg, seen->str + seen->len - length, length);
}

static int end_piece(void *arg, const struct envelope_piece *piece)
{
    g_string_append_printf(((struct parsing *)arg)->seen, "[id %ld at %lu crc %x%s]", piece->id,
                           piece->offset, piece->crc32c, piece->ends_range ? " end" : "");
    return 0;
}

static int parse(struct bytes message, GString *seen, GByteArray *rest)
{
    struct parsing parsing = {message, seen};
    struct envelope_reader reader = {read_bytes, take_data, end_piece, &parsing};

    return envelope_parse(&reader, message.length, rest);
}

/* A piece in the usual order, a handle, an unknown field, a piece backwards, and an empty one. */
#define REPLY                                                                                      \
    "\x32\x13\x0a\x0a\x0a\x03xyz\x15\x04\x03\x02\x01\x12\x05\x08\xac\x02\x18\x07"                  \
    "\x3a\x03\x0a\x01h"                                                                            \
    "\x7a\x02??"                                                                                   \
    "\x32\x0b\x18\x01\x12\x02\x18\x08\x0a\x03\x0a\x01q"                                            \
    "\x32\x06\x12\x02\x18\x07\x18\x01"

START_TEST(a_read_reply_gives_its_pieces_and_keeps_the_rest)
{
    g_autoptr(GString) seen = g_string_new("");
    g_autoptr(GByteArray) rest = g_byte_array_new();

    ck_assert_int_eq(parse(BYTES(REPLY), seen, rest), 0);
    ck_assert_str_eq(seen->str,
                     "xyz[id 7 at 300 crc 1020304]q[id 8 at 0 crc 0 end][id 7 at 0 crc 0 end]");

    AUTO_MESSAGE(Pb__ReadReply) reply = pb__read_reply__unpack(NULL, rest->len, rest->data);

    ck_assert_mem_eq(reply->handle->handle.data, "h", 1);
}
END_TEST

START_TEST(what_a_read_reply_holds_besides_data_has_a_limit)
{
    /* A handle of 256 KiB, or of one byte more. */
    static char message[4 + 256 * KIB + 1] = "\x3a\x80\x80\x10";
    g_autoptr(GByteArray) rest = g_byte_array_new();

    message[1] = (char)(0x80 + _i);
    ck_assert_int_eq(parse((struct bytes){message, 4 + 256 * KIB + _i}, NULL, rest),
                     _i == 0 ? 0 : -EBADMSG);
}
END_TEST

START_TEST(a_damaged_reply_is_never_read_past_its_end)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned refused = 0;

    for (unsigned round = 0; round < 2000; round++) {
        char damaged[] = REPLY;
        g_autoptr(GString) seen = g_string_new("");
        g_autoptr(GByteArray) rest = g_byte_array_new();

        damaged[g_rand_int_range(random, 0, sizeof damaged)] = (char)g_rand_int(random);
        refused += parse(BYTES(damaged), seen, rest) == -EBADMSG;
    }
    ck_assert_uint_gt(refused, 500);
}
END_TEST

START_TEST(written_data_ends_its_message)
{
    g_autoptr(GByteArray) head = g_byte_array_new();

    envelope_introduce(head, 300, 0x01020304);
    ck_assert_uint_eq(head->len, 11);
    ck_assert_mem_eq(head->data, "\x22\xb4\x02\x15\x04\x03\x02\x01\x0a\xac\x02", 11);
}
END_TEST

static struct object *object_of(struct bytes bytes)
{
    AUTO_MESSAGE(Pb__Object)
    message = pb__object__unpack(NULL, bytes.length, (const uint8_t *)bytes.data);

    return message_to_object(message, "p/", "f");
}

#define GROWING "\x0a\x03p/f\x18\x05\x30\x09\x82\x01\x05\x0d\x01\0\0\0\xb2\x01\x03\x0a\x01k"

START_TEST(only_a_finalized_object_has_a_checksum)
{
    AUTO(object) growing = object_of(BYTES(GROWING));
    AUTO(object) final = object_of(BYTES(GROWING "\xa2\x02\x02\x08\x01"));
    g_autoptr(GString) json = g_string_new("{\"name\":\"f\",\"size\":\"0\",\"generation\":\"1\","
                                           "\"storageClass\":\"RAPID\",\"crc32c\":\"AAAAAA==\"}");
    AUTO(object) listed = decode_object(json, "", "f");

    ck_assert(growing->unfinalized && !growing->has_crc32c && growing->size == 9);
    ck_assert_pstr_eq(pairs_get(growing->metadata, "k"), "");
    ck_assert(!final->unfinalized && final->has_crc32c && final->crc32c == 1);
    ck_assert(listed->unfinalized && !listed->has_crc32c);
    ck_assert_ptr_null(object_of(BYTES("\x0a\x03p/g\x18\x05")));
    ck_assert_ptr_null(object_of(BYTES("\x0a\x03p/f")));
}
END_TEST

START_TEST(a_write_redirect_gives_a_route_and_a_generation)
{
    struct bytes details = BYTES("\x1a\x52\x0a\x44type.googleapis.com/google.storage.v2."
                                 "BidiWriteObjectRedirectedError"
                                 "\x12\x0a\x0a\x01t\x12\x03\x0a\x01h\x18\x2a");
    g_autoptr(GBytes) packed = g_bytes_new_static(details.data, details.length);
    struct route route = {0};

    ck_assert(!status_is_redirect(&(struct grpc_status){GRPC_ABORTED}));
    ck_assert(!status_is_redirect(&(struct grpc_status){GRPC_INTERNAL, .details = packed}));
    ck_assert_int_eq(route_follow(&route, &(struct grpc_status){GRPC_ABORTED, .details = packed}),
                     42);
    ck_assert_str_eq(route.token, "t");
    ck_assert_uint_eq(g_bytes_get_size(route.handle), 1);
    route_clear(&route);
}
END_TEST

START_TEST(slices_cross_boundaries)
{
    char memory[] = "........";
    struct iovec to[] = {{memory, 3}, {memory + 3, 0}, {memory + 4, 4}};
    struct iovec from[] = {{"a", 1}, {"bcd", 3}};
    struct chunk chunks[] = {{"abc", -1, 0, 3}, {NULL, -1, 0, 2}, {"def", -1, 0, 3}};
    g_autoptr(GArray) slice = chunks_slice(chunks, 3, 2, 4);
    uint32_t crc32c;

    iov_copy(to, 3, 1, from, 2);
    ck_assert_str_eq(memory, ".ab.cd..");
    ck_assert_int_eq(chunks_crc32c((struct chunk *)slice->data, slice->len, &crc32c), 0);
    ck_assert_uint_eq(crc32c, crc32c_extend(0, "c\0\0d", 4));
}
END_TEST

START_TEST(grpc_goes_to_the_origin_of_a_custom_endpoint)
{
    g_autofree char *plain = rapid_origin_of("http://[::1]:9000/proxy/storage/v1/");
    g_autofree char *secure = rapid_origin_of("https://example.test/storage/v1");

    ck_assert_str_eq(plain, "http://[::1]:9000");
    ck_assert_str_eq(secure, "https://example.test");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rapid_wire");
    TCase *tcase = tcase_create("rapid_wire");

    tcase_add_test(tcase, a_read_reply_gives_its_pieces_and_keeps_the_rest);
    tcase_add_loop_test(tcase, what_a_read_reply_holds_besides_data_has_a_limit, 0, 2);
    tcase_add_test(tcase, a_damaged_reply_is_never_read_past_its_end);
    tcase_add_test(tcase, written_data_ends_its_message);
    tcase_add_test(tcase, only_a_finalized_object_has_a_checksum);
    tcase_add_test(tcase, a_write_redirect_gives_a_route_and_a_generation);
    tcase_add_test(tcase, slices_cross_boundaries);
    tcase_add_test(tcase, grpc_goes_to_the_origin_of_a_custom_endpoint);
    suite_add_tcase(suite, tcase);
    return suite;
}

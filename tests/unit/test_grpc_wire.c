#include "net/grpc/grpc.h"
#include "net/grpc/inbox.h"
#include "net/grpc/wire.h"
#include "suite.h"

#define GRPC_REPLY ":status", "200", "content-type", "application/grpc+proto"

START_TEST(a_prefix_is_big_endian_and_limited)
{
    uint8_t prefix[GRPC_PREFIX_SIZE];
    struct grpc_status refusal;
    size_t length;

    grpc_prefix_encode(prefix, 0x010203);
    ck_assert_mem_eq(prefix, "\0\0\1\2\3", sizeof prefix);
    grpc_prefix_encode(prefix, GRPC_MESSAGE_LIMIT);
    ck_assert(grpc_prefix_decode(prefix, &length, &refusal));
    ck_assert_uint_eq(length, GRPC_MESSAGE_LIMIT);

    grpc_prefix_encode(prefix, GRPC_MESSAGE_LIMIT + 1);
    ck_assert(!grpc_prefix_decode(prefix, &length, &refusal));
    ck_assert_int_eq(refusal.code, GRPC_RESOURCE_EXHAUSTED);
    ck_assert(refusal.permanent);
    grpc_status_clear(&refusal);

    ck_assert(!grpc_prefix_decode((const uint8_t *)"\1\0\0\0\1", &length, &refusal));
    ck_assert_int_eq(refusal.code, GRPC_INTERNAL);
    grpc_status_clear(&refusal);
}
END_TEST

static struct grpc_status status_of(const char *const *fields)
{
    struct grpc_headers headers = {0};

    for (; *fields; fields += 2)
        ck_assert(grpc_headers_add(&headers, fields[0], fields[1]));

    struct grpc_status status = grpc_headers_status(&headers);

    grpc_headers_clear(&headers);
    return status;
}

static const struct {
    const char *fields[9];
    enum grpc_code code;
    const char *message;
} replies[] = {
    {{GRPC_REPLY, "grpc-status", "0"}, GRPC_OK, ""},
    {{GRPC_REPLY, "grpc-status", "16", "grpc-message", "%C3%A9 1%25"},
     GRPC_UNAUTHENTICATED,
     "é 1%"},
    {{GRPC_REPLY, "grpc-status", "5", "grpc-message", "100%"}, GRPC_NOT_FOUND, "100%"},
    {{GRPC_REPLY, "grpc-status", "5", "grpc-message", "%FF"}, GRPC_NOT_FOUND, "\uFFFD"},
    {{GRPC_REPLY, "grpc-status", "17"}, GRPC_UNKNOWN},
    {{GRPC_REPLY, "grpc-status", ""}, GRPC_UNKNOWN},
    {{GRPC_REPLY, "grpc-status", "0x"}, GRPC_UNKNOWN},
    {{GRPC_REPLY}, GRPC_INTERNAL},
    {{":status", "200", "content-type", "text/html"}, GRPC_UNKNOWN},
    {{":status", "401"}, GRPC_UNAUTHENTICATED},
    {{":status", "403"}, GRPC_PERMISSION_DENIED},
    {{":status", "429"}, GRPC_UNAVAILABLE},
    {{":status", "502"}, GRPC_UNAVAILABLE},
    {{":status", "503"}, GRPC_UNAVAILABLE},
    {{":status", "504"}, GRPC_UNAVAILABLE},
    {{":status", "503", "grpc-status", "9"}, GRPC_FAILED_PRECONDITION},
};

START_TEST(headers_give_the_status)
{
    struct grpc_status status = status_of(replies[_i].fields);

    ck_assert_int_eq(status.code, replies[_i].code);
    if (replies[_i].message)
        ck_assert_str_eq(status.message, replies[_i].message);
    ck_assert_ptr_null(status.details);
    grpc_status_clear(&status);
}
END_TEST

START_TEST(details_may_be_padded_or_not)
{
    static const char *const cases[][2] = {
        {"YQ", "a"}, {"YQ==", "a"}, {"YWI", "ab"}, {"YWI=", "ab"}, {"YWJj", "abc"}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct grpc_status status = status_of((const char *[]){
            GRPC_REPLY, "grpc-status", "10", "grpc-status-details-bin", cases[i][0], NULL});
        g_autoptr(GBytes) expected = g_bytes_new(cases[i][1], strlen(cases[i][1]));

        ck_assert(g_bytes_equal(status.details, expected));
        grpc_status_clear(&status);
    }
}
END_TEST

START_TEST(even_empty_headers_reach_the_limit)
{
    struct grpc_headers headers = {0};
    size_t count = 0;

    while (count < GRPC_HEADER_LIMIT && grpc_headers_add(&headers, "", ""))
        count++;
    ck_assert_uint_eq(count, GRPC_HEADER_LIMIT / 32);
}
END_TEST

START_TEST(loans_grow_with_use_and_never_exceed_the_total)
{
    struct grpc_credit credit = {.total = 6 * MIB};
    size_t first = grpc_credit_adjust(&credit, 0, MIB, 0);

    ck_assert_uint_eq(first, MIB);
    first = grpc_credit_adjust(&credit, first, 9 * MIB, first);
    ck_assert_uint_eq(first, 3 * MIB);
    ck_assert_uint_eq(grpc_credit_adjust(&credit, 0, 9 * MIB, 0), 2 * MIB);
    ck_assert_uint_eq(grpc_credit_adjust(&credit, 0, 9 * MIB, 0), MIB);
    ck_assert_uint_eq(grpc_credit_adjust(&credit, 0, 9 * MIB, 0), 0);

    /* The first shrinks to a fair share, but only as its window is used up. */
    ck_assert_uint_eq(grpc_credit_adjust(&credit, first, MIB, first), first);
    ck_assert_uint_eq(grpc_credit_adjust(&credit, first, MIB, 0), 6 * MIB / 4);
}
END_TEST

START_TEST(an_inbox_keeps_order_however_the_bytes_are_split)
{
    static uint8_t sent[300000], received[sizeof sent];
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    struct inbox inbox = {0};
    struct iovec iov[3];
    size_t put = 0, asked = 0;

    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = g_rand_int(random);
    while (asked < sizeof sent || inbox.wanted > 0) {
        size_t length = g_rand_int_range(random, 0, g_rand_boolean(random) ? 3 : 40000);

        if (inbox.wanted > 0 || g_rand_boolean(random)) {
            length = MIN(length, sizeof sent - put);
            inbox_put(&inbox, sent + put, length);
            put += length;
        } else {
            length = MIN(length, sizeof sent - asked);
            iov[0] = (struct iovec){received + asked, length / 3};
            iov[1] = (struct iovec){0};
            iov[2] = (struct iovec){received + asked + length / 3, length - length / 3};
            inbox_request(&inbox, iov, 3);
            asked += length;
        }
        ck_assert_uint_eq(put + inbox.wanted, asked + inbox.queued);
    }
    ck_assert(memcmp(sent, received, sizeof sent) == 0);
    ck_assert(g_queue_is_empty(&inbox.blocks));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("grpc_wire");
    TCase *tcase = tcase_create("grpc_wire");

    tcase_add_test(tcase, a_prefix_is_big_endian_and_limited);
    tcase_add_loop_test(tcase, headers_give_the_status, 0, G_N_ELEMENTS(replies));
    tcase_add_test(tcase, details_may_be_padded_or_not);
    tcase_add_test(tcase, even_empty_headers_reach_the_limit);
    tcase_add_test(tcase, loans_grow_with_use_and_never_exceed_the_total);
    tcase_add_loop_test(tcase, an_inbox_keeps_order_however_the_bytes_are_split, 0, 4);
    suite_add_tcase(suite, tcase);
    return suite;
}

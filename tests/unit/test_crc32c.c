#include "base/crc32c.h"
#include "suite.h"

#include <glib.h>

#include "base/units.h"

static uint32_t bit_by_bit(const uint8_t *data, size_t length)
{
    uint32_t crc = ~0U;

    for (size_t i = 0; i < length; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = (crc >> 1) ^ (crc & 1 ? 0x82F63B78U : 0);
    }
    return ~crc;
}

/* The check value of CRC-32C, and an example from RFC 3720. */
START_TEST(it_gives_the_published_values)
{
    uint8_t zeros[32] = {0};

    ck_assert_uint_eq(crc32c_extend(0, "123456789", 9), 0xE3069283);
    ck_assert_uint_eq(crc32c_extend(0, zeros, sizeof zeros), 0x8A9136AA);
}
END_TEST

START_TEST(no_bytes_change_nothing)
{
    ck_assert_uint_eq(crc32c_extend(0, NULL, 0), 0);
    ck_assert_uint_eq(crc32c_extend(7, NULL, 0), 7);
    ck_assert_uint_eq(crc32c_extend_iov(7, NULL, 0), 7);
    ck_assert_uint_eq(crc32c_combine(7, 0, 0), 7);
}
END_TEST

START_TEST(any_split_gives_the_checksum_of_the_whole)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 300; round++) {
        size_t length = g_rand_int_range(random, 1, 2 << (round % 15));
        size_t cut = g_rand_int_range(random, 0, (int)length + 1);
        g_autofree uint8_t *data = g_malloc(length);
        struct iovec parts[] = {{data, cut}, {data + cut, length - cut}};

        for (size_t i = 0; i < length; i++)
            data[i] = g_rand_int(random);

        uint32_t whole = bit_by_bit(data, length);
        uint32_t first = crc32c_extend(0, data, cut);
        uint32_t second = crc32c_extend(0, data + cut, length - cut);

        ck_assert_uint_eq(crc32c_extend_iov(0, parts, 2), whole);
        ck_assert_uint_eq(crc32c_combine(first, second, length - cut), whole);
    }
}
END_TEST

START_TEST(combining_uses_all_of_a_length_past_32_bits)
{
    uint32_t in_steps = 7;

    for (int i = 0; i < 5; i++)
        in_steps = crc32c_combine(in_steps, 0, GIB);
    ck_assert_uint_eq(crc32c_combine(7, 0, 5 * GIB), in_steps);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("crc32c");
    TCase *tcase = tcase_create("crc32c");

    tcase_add_test(tcase, it_gives_the_published_values);
    tcase_add_test(tcase, no_bytes_change_nothing);
    tcase_add_test(tcase, any_split_gives_the_checksum_of_the_whole);
    tcase_add_test(tcase, combining_uses_all_of_a_length_past_32_bits);
    suite_add_tcase(suite, tcase);
    return suite;
}

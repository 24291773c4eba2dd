#include <glib.h>

#include "fs/predict/read_order.h"
#include "suite.h"

#define FILES 1000

struct outcome {
    unsigned hits; /* files that had been guessed when they were read */
    unsigned wasted;
    unsigned widest;
};

/* `format` makes a name of each number. */
static struct read_order *numbered(const char *format, unsigned count, bool listed)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    for (unsigned i = 0; i < count; i++)
        g_ptr_array_add(names, g_strdup_printf(format, i));
    return read_order_new((const char *const *)names->pdata, count, listed);
}

/* Frees `order`. */
static struct outcome play(struct read_order *order, const unsigned *reads, unsigned count)
{
    bool guessed[FILES] = {0};
    struct outcome outcome = {0};

    for (unsigned i = 0; i < count; i++) {
        struct guess guess = read_order_observe(order, reads[i], false);

        outcome.hits += guessed[reads[i]];
        guessed[reads[i]] = false;
        outcome.widest = MAX(outcome.widest, guess.count);
        for (unsigned j = 0; j < guess.count; j++)
            guessed[guess.files[j]] = true;
    }
    for (unsigned i = 0; i < FILES; i++)
        outcome.wasted += guessed[i];
    read_order_free(order);
    return outcome;
}

static void count_up(unsigned *reads, unsigned count, unsigned stride)
{
    for (unsigned i = 0; i < count; i++)
        reads[i] = i * stride;
}

static void shuffle(unsigned *reads, unsigned count, GRand *random)
{
    for (unsigned i = 1; i < count; i++) {
        unsigned other = g_rand_int_range(random, 0, (int)i + 1);
        unsigned moved = reads[other];

        reads[other] = reads[i];
        reads[i] = moved;
    }
}

static void expect_followed(struct outcome outcome, unsigned hits)
{
    ck_assert_uint_ge(outcome.hits, hits);
    ck_assert_uint_eq(outcome.wasted, 0);
}

START_TEST(byte_and_numeric_order_are_followed)
{
    unsigned reads[FILES];

    count_up(reads, FILES, 1);
    expect_followed(play(numbered("%04u", FILES, false), reads, FILES), FILES - 5);
    expect_followed(play(numbered("f%u.jpg", FILES, false), reads, FILES), FILES - 5);
}
END_TEST

START_TEST(a_locales_order_is_followed)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    const char *const starts[] = {"a", "A", "_a", "a-"};
    unsigned reads[FILES];

    for (unsigned i = 0; i < FILES; i++)
        g_ptr_array_add(names, g_strdup_printf("%s%04u", starts[i % 7 % 4], i));
    count_up(reads, FILES, 1);
    expect_followed(play(read_order_new((void *)names->pdata, FILES, false), reads, FILES),
                    FILES - 5);
}
END_TEST

START_TEST(inode_order_counts_only_in_a_listed_directory)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned reads[FILES];

    for (unsigned i = 0; i < FILES; i++)
        g_ptr_array_add(names, g_strdup_printf("%08x", g_rand_int(random)));
    count_up(reads, FILES, 1);
    expect_followed(play(read_order_new((void *)names->pdata, FILES, true), reads, FILES),
                    FILES - 5);
    ck_assert_uint_eq(play(read_order_new((void *)names->pdata, FILES, false), reads, FILES).widest,
                      0);
}
END_TEST

START_TEST(a_stride_fetches_none_of_the_files_between)
{
    unsigned reads[FILES];

    count_up(reads, FILES / 8, 8);
    expect_followed(play(numbered("%04u", FILES, true), reads, FILES / 8), FILES / 8 - 8);
}
END_TEST

START_TEST(workers_with_a_shard_each_are_followed)
{
    unsigned reads[FILES];

    for (unsigned i = 0; i < FILES; i++)
        reads[i] = i % 4 * (FILES / 4) + i / 4;
    expect_followed(play(numbered("%04u", FILES, true), reads, FILES), FILES - 30);
}
END_TEST

START_TEST(workers_that_overtake_each_other_are_followed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    unsigned reads[FILES];

    count_up(reads, FILES, 1);
    for (unsigned i = 0; i < FILES; i += 8)
        shuffle(reads + i, 8, random);
    expect_followed(play(numbered("%04u", FILES, true), reads, FILES), FILES - 30);
}
END_TEST

START_TEST(a_shuffle_gets_no_guess)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    unsigned count = FILES >> (_i % 8);
    unsigned reads[FILES];

    count_up(reads, count, 1);
    shuffle(reads, count, random);
    ck_assert_uint_eq(play(numbered("%u", count, true), reads, count).widest, 0);
}
END_TEST

START_TEST(the_window_grows_with_use_up_to_its_limit)
{
    unsigned reads[FILES];

    count_up(reads, FILES, 1);
    ck_assert_uint_eq(play(numbered("%04u", FILES, true), reads, 3).widest, 0);
    ck_assert_uint_eq(play(numbered("%04u", FILES, true), reads, 11).widest, 20);
    ck_assert_uint_eq(play(numbered("%04u", FILES, true), reads, 500).widest, GUESS_MAX_FILES);
}
END_TEST

START_TEST(a_second_pass_is_followed_too)
{
    unsigned reads[2 * FILES];

    count_up(reads, FILES, 1);
    count_up(reads + FILES, FILES, 1);
    expect_followed(play(numbered("%04u", FILES, true), reads, 2 * FILES), 2 * FILES - 10);
}
END_TEST

START_TEST(two_files_are_enough_for_a_trusted_reader)
{
    struct read_order *order = numbered("%u", 10, true);

    ck_assert_uint_eq(read_order_observe(order, 0, true).count, 0);
    ck_assert_uint_eq(read_order_observe(order, 1, true).count, 2);
    ck_assert(!read_order_observe(order, 7, true).follows);
    read_order_free(order);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("read_order");
    TCase *tcase = tcase_create("guesses");

    tcase_add_test(tcase, byte_and_numeric_order_are_followed);
    tcase_add_test(tcase, a_locales_order_is_followed);
    tcase_add_test(tcase, inode_order_counts_only_in_a_listed_directory);
    tcase_add_test(tcase, a_stride_fetches_none_of_the_files_between);
    tcase_add_test(tcase, workers_with_a_shard_each_are_followed);
    tcase_add_loop_test(tcase, workers_that_overtake_each_other_are_followed, 0, 4);
    tcase_add_loop_test(tcase, a_shuffle_gets_no_guess, 0, 32);
    tcase_add_test(tcase, the_window_grows_with_use_up_to_its_limit);
    tcase_add_test(tcase, a_second_pass_is_followed_too);
    tcase_add_test(tcase, two_files_are_enough_for_a_trusted_reader);
    suite_add_tcase(suite, tcase);
    return suite;
}

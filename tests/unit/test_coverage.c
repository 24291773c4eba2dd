/* Runs coverage beside the read-ahead policy, which decides what a read misses. */
#include "read/coverage.h"
#include "read/policy.h"
#include "read/skim.h"
#include "suite.h"

#define PAGE (4 * KIB)
#define MAX_SIZE (4 * GIB)
#define TRACE "tests/unit/traces/safetensors.txt"

static struct {
    struct policy *policy;
    struct coverage *coverage;
    struct share share;
    unsigned caution;
    bool ahead[MAX_SIZE / PAGE];
    uint64_t read;
    uint64_t due_after; /* bytes read, or 0 */
} model;

/* Returns whether any page was not held before. */
static bool mark(struct extent range, bool held)
{
    bool *first = model.ahead + range.start / PAGE;
    size_t count = extent_length(range) / PAGE;
    bool lacked = memchr(first, false, count) != NULL;

    memset(first, held, count);
    return lacked;
}

static bool fetch(void *unused, struct extent range)
{
    mark(range, true);
    return true;
}

static void drop(void *unused, struct extent range)
{
    mark(range, false);
}

static void close_file(void)
{
    g_clear_pointer(&model.policy, policy_free);
    g_clear_pointer(&model.coverage, g_free);
}

static void open_file(const char *name, uint64_t size)
{
    close_file();
    memset(&model, 0, sizeof model);
    model.policy = policy_new(size, &(struct policy_actions){.fetch = fetch, .drop = drop});
    model.coverage = coverage_new(size, format_of_name(name));
    model.share = (struct share){16 * MIB, 100};
}

static void read_at(uint64_t offset, uint64_t length)
{
    struct policy_read read = {{offset, offset + length}, .share = model.share};

    read.missed = mark(read.extent, false);
    coverage_observe(model.coverage, read.extent, read.missed);
    policy_observe(model.policy, &read);
    model.read += length;
    if (!model.due_after && coverage_is_due(model.coverage, model.caution))
        model.due_after = model.read;
}

static void read_at_random(uint64_t span, uint64_t length, uint64_t total)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(span / length);

    for (uint64_t done = 0; done < total; done += length)
        read_at(g_rand_int_range(random, 0, (int)(span / length)) * length, length);
}

/* Stretched `scale` times, and perhaps from its last read to its first. Returns the file's size. */
static uint64_t replay(const char *name, unsigned scale, bool reversed)
{
    g_autofree char *text = NULL;

    ck_assert(g_file_get_contents(TRACE, &text, NULL, NULL));

    g_auto(GStrv) numbers = g_strsplit_set(g_strstrip(strchr(strrchr(text, '#'), '\n')), " :\n", 0);
    unsigned count = g_strv_length(numbers) / 2;
    uint64_t size = g_ascii_strtoull(numbers[0], NULL, 10) * PAGE * scale;

    open_file(name, size);
    for (unsigned i = 0; i < count; i++) {
        char **read = numbers + 1 + 2 * (size_t)(reversed ? count - 1 - i : i);
        uint64_t offset = g_ascii_strtoull(read[0], NULL, 10) * PAGE * scale;
        uint64_t length = g_ascii_strtoull(read[1], NULL, 10) * PAGE;

        for (unsigned part = 0; part < scale; part++)
            read_at(offset + part * length, length);
    }
    return size;
}

START_TEST(a_recorded_load_is_due_early_at_any_size_and_in_either_order)
{
    uint64_t size = replay("dir/Model.SafeTensors", 1 + _i / 2 * 3, _i % 2);

    ck_assert_uint_gt(model.due_after, size / COVERAGE_PART_OF_WEIGHTS);
    ck_assert_uint_lt(model.due_after, size / 32);
}
END_TEST

START_TEST(the_same_load_under_another_name_is_due_later_and_a_table_never)
{
    uint64_t size = replay("blob", 1 + _i / 2 * 3, _i % 2);

    ck_assert_uint_gt(model.due_after, size / COVERAGE_PART);
    /* Streams foresee more of it the longer its tensors are. */
    ck_assert_uint_lt(model.due_after, _i < 2 ? size / 2 : size);
    replay("t.parquet", 1, _i % 2);
    ck_assert_uint_eq(model.due_after, 0);
}
END_TEST

START_TEST(random_reads_are_due_soon_after_a_sixteenth_and_never_before)
{
    const uint64_t sizes[] = {16 * MIB, 200 * MIB, 4 * GIB};
    const uint64_t lengths[] = {4 * KIB, 64 * KIB, MIB};

    for (unsigned caution = 0; caution < 3; caution++) {
        open_file("f", sizes[_i]);
        model.caution = caution;
        read_at_random(sizes[_i], lengths[_i], sizes[_i] / 2);
        ck_assert_uint_gt(model.due_after, sizes[_i] / COVERAGE_PART << caution);
        ck_assert_uint_lt(model.due_after, sizes[_i] / 10 << caution);
    }
}
END_TEST

START_TEST(a_hot_spot_is_never_due)
{
    open_file("f", GIB);
    read_at_random(32 * MIB, 64 * KIB, GIB);
    ck_assert_uint_eq(model.due_after, 0);
}
END_TEST

START_TEST(scans_side_by_side_are_never_due_even_with_no_read_ahead)
{
    const uint64_t readers[] = {1, 4, 32};

    for (unsigned i = 0; i < G_N_ELEMENTS(readers); i++) {
        open_file(readers[i] == 1 ? "m.safetensors" : "f", 256 * MIB);
        model.share.bytes *= _i;
        for (uint64_t offset = 0; offset < 256 * MIB / readers[i]; offset += MIB)
            for (uint64_t reader = 0; reader < readers[i]; reader++)
                read_at(256 * MIB / readers[i] * reader + offset, MIB);
        ck_assert_uint_eq(model.due_after, 0);
    }
}
END_TEST

START_TEST(a_stride_outranks_coverage)
{
    open_file("f", GIB);
    for (uint64_t offset = 0; offset < GIB; offset += 4 * MIB)
        read_at(offset, MIB);
    ck_assert_uint_eq(model.due_after, 0);
}
END_TEST

START_TEST(the_header_and_one_tensor_are_not_a_load)
{
    open_file("m.safetensors", GIB);
    read_at(0, MIB);
    for (uint64_t offset = 300 * MIB; offset < 400 * MIB; offset += MIB)
        read_at(offset, MIB);
    ck_assert_uint_eq(model.due_after, 0);
}
END_TEST

START_TEST(caution_rises_with_waste_and_ends_with_a_good_guess)
{
    ck_assert_uint_eq(coverage_next_caution(0, GIB, GIB / 4), 1);
    ck_assert_uint_eq(coverage_next_caution(3, GIB, GIB / 4), 3);
    ck_assert_uint_eq(coverage_next_caution(3, GIB, GIB / 2), 0);
}
END_TEST

START_TEST(skimming_takes_three_early_leavers_and_one_reader_ends_it)
{
    struct skim skim = {0};

    skim_observe(&skim, MIB, 16 * KIB);
    skim_observe(&skim, GIB, 32 * KIB);
    skim_observe(&skim, KIB, KIB);
    ck_assert_uint_eq(skim_length(&skim, MIB), 0);
    skim_observe(&skim, MIB, 16 * KIB);
    ck_assert_uint_eq(skim_length(&skim, MIB), 32 * KIB);
    ck_assert_uint_eq(skim_length(&skim, 100 * KIB), 0);
    skim_observe(&skim, 100 * KIB, 100 * KIB);
    ck_assert_uint_eq(skim_length(&skim, MIB), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("coverage");
    TCase *tcase = tcase_create("policy");

    tcase_add_checked_fixture(tcase, NULL, close_file);
    tcase_add_loop_test(tcase, a_recorded_load_is_due_early_at_any_size_and_in_either_order, 0, 6);
    tcase_add_loop_test(tcase, the_same_load_under_another_name_is_due_later_and_a_table_never, 0,
                        4);
    tcase_add_loop_test(tcase, random_reads_are_due_soon_after_a_sixteenth_and_never_before, 0, 3);
    tcase_add_test(tcase, a_hot_spot_is_never_due);
    tcase_add_loop_test(tcase, scans_side_by_side_are_never_due_even_with_no_read_ahead, 0, 2);
    tcase_add_test(tcase, a_stride_outranks_coverage);
    tcase_add_test(tcase, the_header_and_one_tensor_are_not_a_load);
    tcase_add_test(tcase, caution_rises_with_waste_and_ends_with_a_good_guess);
    tcase_add_test(tcase, skimming_takes_three_early_leavers_and_one_reader_ends_it);
    suite_add_tcase(suite, tcase);
    return suite;
}

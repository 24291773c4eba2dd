/* Runs the policy against a model of the buffers: one flag for each page of the file. */
#include "read/policy.h"
#include "suite.h"

#define FILE_SIZE GIB
#define PAGE (4 * KIB)

static struct {
    struct policy *policy;
    int64_t time;
    struct share share;
    bool refusing;
    bool pages[FILE_SIZE / PAGE];
    uint64_t held;    /* fetched ahead, and neither read nor dropped */
    uint64_t fetched; /* ahead */
    uint64_t longest_range;
    unsigned ranges;
    unsigned misses;
    bool starved;
    struct extent announced[FILE_SIZE / MIB];
    unsigned announcements;
    unsigned adopted; /* announcements that were then fetched, in order */
} model;

/* Returns how many bytes changed. */
static uint64_t mark(struct extent range, bool held)
{
    uint64_t changed = 0;

    ck_assert(range.start < range.end && range.end <= FILE_SIZE);
    for (uint64_t page = range.start / PAGE; page < range.end / PAGE; page++) {
        changed += model.pages[page] != held ? PAGE : 0;
        model.pages[page] = held;
    }
    model.held = held ? model.held + changed : model.held - changed;
    return changed;
}

static bool fetch(void *unused, struct extent range)
{
    if (model.refusing)
        return false;
    model.fetched += mark(range, true);
    model.longest_range = MAX(model.longest_range, extent_length(range));
    model.ranges++;
    model.adopted += memcmp(&range, &model.announced[model.adopted], sizeof range) == 0;
    return true;
}

static bool announce(void *unused, struct extent range)
{
    model.announced[model.announcements++] = range;
    return true;
}

static void drop(void *unused, struct extent range)
{
    mark(range, false);
}

static void setup(void)
{
    memset(&model, 0, sizeof model);
    model.policy = policy_new(FILE_SIZE, &(struct policy_actions){fetch, announce, drop});
    model.share = (struct share){64 * MIB, 100};
}

static void teardown(void)
{
    policy_free(model.policy);
}

static void read_at(uint64_t offset, uint64_t size)
{
    struct policy_read read = {{offset, offset + size}, model.time, .share = model.share};

    read.missed = mark(read.extent, false) < size;
    read.starved = model.starved;
    model.misses += read.missed;
    policy_observe(model.policy, &read);
}

static void scan(uint64_t start, uint64_t end, uint64_t size)
{
    for (uint64_t offset = start; offset < end; offset += size)
        read_at(offset, size);
}

START_TEST(the_first_read_of_a_file_starts_read_ahead)
{
    read_at(0, 128 * KIB);
    ck_assert_uint_eq(model.held, 128 * KIB);
}
END_TEST

START_TEST(a_jump_fetches_nothing_ahead_until_more_follows_than_the_kernel_adds)
{
    scan(100 * MIB, 103 * MIB, MIB);
    ck_assert_uint_eq(model.fetched, 0);
    scan(103 * MIB, 105 * MIB, MIB);
    ck_assert_uint_eq(model.held, 2 * MIB);
}
END_TEST

START_TEST(the_window_grows_linearly_up_to_the_share)
{
    scan(0, 8 * MIB, MIB);
    ck_assert_uint_eq(model.held, 8 * MIB);
    scan(8 * MIB, 16 * MIB, MIB);
    ck_assert_uint_eq(model.held, 16 * MIB);
    scan(16 * MIB, 200 * MIB, MIB);
    ck_assert_uint_gt(model.held, model.share.bytes - POLICY_MAX_RANGE);
    ck_assert_uint_le(model.held, model.share.bytes);
}
END_TEST

START_TEST(the_window_yields_when_the_share_shrinks)
{
    scan(0, 100 * MIB, MIB);
    model.share.bytes = 2 * MIB;
    scan(100 * MIB, 200 * MIB, MIB);
    ck_assert_uint_le(model.held, 2 * MIB);
    ck_assert_uint_eq(model.misses, 1);
}
END_TEST

START_TEST(a_scan_fetches_each_byte_once_in_long_ranges)
{
    model.share.bytes = GIB;
    scan(0, FILE_SIZE / 2, 256 * KIB);
    ck_assert_uint_le(model.held, POLICY_MAX_WINDOW);
    scan(FILE_SIZE / 2, FILE_SIZE, 256 * KIB);
    ck_assert_uint_eq(model.misses, 1);
    ck_assert_uint_eq(model.fetched, FILE_SIZE - 256 * KIB);
    ck_assert_uint_le(model.longest_range, POLICY_MAX_RANGE);
    ck_assert_uint_lt(model.ranges, FILE_SIZE / (POLICY_MAX_RANGE / 4));
}
END_TEST

START_TEST(few_connections_carry_the_window_in_longer_ranges)
{
    model.share = (struct share){12 * MIB, 4};
    scan(0, 100 * MIB, MIB);
    ck_assert_uint_eq(model.longest_range, 3 * MIB);
}
END_TEST

START_TEST(a_starved_scan_announces_the_very_ranges_that_it_fetches_later)
{
    model.share = (struct share){12 * MIB, 8, .lead = 12 * MIB};
    model.starved = true;
    scan(0, 100 * MIB, MIB);
    ck_assert_uint_le(model.held, 12 * MIB);
    ck_assert_uint_eq(model.announcements - model.adopted, 4);
    ck_assert_uint_le(model.announced[model.announcements - 1].end, 124 * MIB);
    scan(100 * MIB, FILE_SIZE, MIB);
    ck_assert_uint_eq(model.adopted, model.announcements);
    ck_assert_uint_eq(model.misses, 1);
}
END_TEST

START_TEST(a_slow_or_short_scan_announces_nothing)
{
    model.share = (struct share){12 * MIB, 8, .lead = 12 * MIB};
    model.starved = true;
    scan(0, 20 * MIB, MIB);
    model.starved = false;
    scan(20 * MIB, 100 * MIB, MIB);
    ck_assert_uint_eq(model.announcements, 0);
}
END_TEST

START_TEST(reordered_reads_stay_one_stream)
{
    scan(0, 4 * MIB, MIB);
    for (uint64_t offset = 4 * MIB; offset < 100 * MIB; offset += 2 * MIB) {
        read_at(offset + MIB, MIB);
        read_at(offset, MIB);
    }
    ck_assert_uint_eq(model.misses, 1);
    ck_assert_uint_eq(policy_shares(model.policy), 1);
}
END_TEST

START_TEST(a_soft_seek_keeps_the_window_and_drops_what_it_skipped)
{
    scan(0, 40 * MIB, MIB);
    scan(60 * MIB, 100 * MIB, MIB);
    ck_assert_uint_eq(model.misses, 1);
    ck_assert_uint_eq(mark((struct extent){0, 100 * MIB}, false), 0);
}
END_TEST

START_TEST(short_uneven_skips_are_read_through)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (uint64_t at = MIB; at < 50 * MIB; at += g_rand_int_range(random, 2, 30) * PAGE)
        read_at(at, PAGE);
    ck_assert_uint_le(model.misses, 5);
}
END_TEST

START_TEST(a_scan_that_turns_sparse_stops_fetching_the_gaps)
{
    scan(0, 32 * MIB, MIB);
    for (uint64_t offset = 32 * MIB; offset < FILE_SIZE; offset += 8 * MIB)
        read_at(offset, MIB);
    ck_assert_uint_lt(model.fetched, FILE_SIZE / 3);
}
END_TEST

START_TEST(a_stream_is_left_behind_only_after_both_time_and_other_reads)
{
    scan(0, 16 * MIB, MIB);
    for (uint64_t i = 1; i <= 10; i++)
        read_at(100 * MIB + i * i * MIB, PAGE);
    read_at(16 * MIB, MIB);
    model.time += 2 * POLICY_IDLE_TIME;
    read_at(300 * MIB, PAGE);
    ck_assert_uint_eq(model.held, 17 * MIB);
    for (uint64_t i = 1; i <= 10; i++)
        read_at(400 * MIB + i * i * MIB, PAGE);
    ck_assert_uint_eq(model.held, 0);
    ck_assert_uint_eq(policy_shares(model.policy), 0);
}
END_TEST

START_TEST(streams_are_fenced_by_each_other)
{
    uint64_t quarter = FILE_SIZE / 4;

    for (uint64_t offset = 0; offset < quarter; offset += MIB)
        for (uint64_t start = 0; start < FILE_SIZE; start += quarter)
            read_at(start + offset, MIB);
    ck_assert_uint_le(model.fetched, FILE_SIZE);
    ck_assert_uint_le(model.misses, 4 * 4);
}
END_TEST

START_TEST(random_reads_fetch_next_to_nothing_ahead_and_spare_a_scan)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    scan(0, 8 * MIB, MIB);
    model.fetched = 0;
    for (int i = 0; i < 1000; i++)
        read_at(g_rand_int_range(random, 1024, 16384) * (64 * KIB), 64 * KIB);
    ck_assert_uint_lt(model.fetched, 50 * (64 * KIB));
    model.misses = 0;
    scan(8 * MIB, 32 * MIB, MIB);
    ck_assert_uint_eq(model.misses, 0);
}
END_TEST

START_TEST(interleaved_strides_are_fetched_without_their_gaps)
{
    static const uint64_t columns[] = {3 * MIB, 8 * MIB, 12 * MIB};
    uint64_t size = _i == 0 ? MIB : 128 * KIB;

    for (uint64_t group = 0; group < FILE_SIZE; group += 16 * MIB) {
        model.misses = group <= 64 * MIB ? 0 : model.misses;
        for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
            scan(group + columns[i], group + columns[i] + MIB, size);
    }
    ck_assert_uint_eq(model.misses, 0);
    ck_assert_uint_le(model.fetched, (3 * 64 + 10) * MIB);
}
END_TEST

START_TEST(a_backward_scan_is_a_stride)
{
    for (uint64_t offset = 100 * MIB; offset > 0; offset -= MIB)
        read_at(offset - MIB, MIB);
    ck_assert_uint_eq(model.misses, 3);
    ck_assert_uint_eq(model.fetched, 97 * MIB);
}
END_TEST

START_TEST(a_stride_keeps_within_its_share)
{
    model.share.bytes = 3 * MIB;
    for (uint64_t offset = MIB; offset < 200 * MIB; offset += 10 * MIB)
        read_at(offset, MIB);
    ck_assert_uint_eq(model.held, 3 * MIB);
}
END_TEST

START_TEST(an_evicted_window_is_fetched_again)
{
    scan(0, 32 * MIB, MIB);
    drop(NULL, (struct extent){0, FILE_SIZE});
    scan(32 * MIB, 100 * MIB, MIB);
    ck_assert_uint_eq(model.misses, 2);
}
END_TEST

START_TEST(a_refused_range_is_asked_for_again)
{
    scan(0, 8 * MIB, MIB);
    model.refusing = true;
    scan(8 * MIB, 12 * MIB, MIB);
    model.refusing = false;
    scan(12 * MIB, 32 * MIB, MIB);
    ck_assert_uint_eq(model.misses, 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("policy");
    TCase *tcase = tcase_create("patterns");

    tcase_add_checked_fixture(tcase, setup, teardown);
    tcase_add_test(tcase, the_first_read_of_a_file_starts_read_ahead);
    tcase_add_test(tcase, a_jump_fetches_nothing_ahead_until_more_follows_than_the_kernel_adds);
    tcase_add_test(tcase, the_window_grows_linearly_up_to_the_share);
    tcase_add_test(tcase, the_window_yields_when_the_share_shrinks);
    tcase_add_test(tcase, a_scan_fetches_each_byte_once_in_long_ranges);
    tcase_add_test(tcase, few_connections_carry_the_window_in_longer_ranges);
    tcase_add_test(tcase, a_starved_scan_announces_the_very_ranges_that_it_fetches_later);
    tcase_add_test(tcase, a_slow_or_short_scan_announces_nothing);
    tcase_add_test(tcase, reordered_reads_stay_one_stream);
    tcase_add_test(tcase, a_soft_seek_keeps_the_window_and_drops_what_it_skipped);
    tcase_add_test(tcase, short_uneven_skips_are_read_through);
    tcase_add_test(tcase, a_scan_that_turns_sparse_stops_fetching_the_gaps);
    tcase_add_test(tcase, a_stream_is_left_behind_only_after_both_time_and_other_reads);
    tcase_add_test(tcase, streams_are_fenced_by_each_other);
    tcase_add_test(tcase, random_reads_fetch_next_to_nothing_ahead_and_spare_a_scan);
    tcase_add_loop_test(tcase, interleaved_strides_are_fetched_without_their_gaps, 0, 2);
    tcase_add_test(tcase, a_backward_scan_is_a_stride);
    tcase_add_test(tcase, a_stride_keeps_within_its_share);
    tcase_add_test(tcase, an_evicted_window_is_fetched_again);
    tcase_add_test(tcase, a_refused_range_is_asked_for_again);
    suite_add_tcase(suite, tcase);
    return suite;
}

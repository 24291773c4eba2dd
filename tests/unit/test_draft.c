/* Drafts on the smallest pool, against an array of what the file should hold. */
#include "base/sync.h"
#include "fake_bucket.h"
#include "scratch.h"
#include "task_test.h"
#include "write/saved/files.h"
#include "write/state.h"
#include "write/upload/upload.h"

#define POOL_SIZE (7 * MIB)
#define CONNECTIONS 12
#define FILE_MAX (48 * MIB)
#define NO_DISK "missing"

static struct pool *pool;
static struct read_ahead *read_ahead;
static struct staging *staging;
static struct draft *draft;
static struct object *base;
static GRand *dice;
static uint8_t *noise;
static uint8_t *expected; /* zeros past the draft's size */
static uint32_t seed;
static bool appends;
static bool streams_early;

static uint64_t below(uint64_t limit)
{
    return g_rand_int_range(dice, 0, limit);
}

static void evict(void *unused, enum pool_use use, size_t missing)
{
    size_t freed = read_ahead_evict(read_ahead, use, missing);

    if (freed < missing)
        staging_evict(staging, use, missing - freed);
}

static void start(const char *temp_dir, size_t base_size)
{
    struct staging_config config = {temp_dir, true, CONNECTIONS};
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    bucket_open(seed);
    bucket.appends = appends;
    dice = g_rand_new_with_seed(seed);
    noise = g_malloc(2 * MIB);
    for (size_t i = 0; i < 2 * MIB / sizeof(uint32_t); i++)
        ((uint32_t *)noise)[i] = i * 2654435761U;
    expected = g_malloc0(FILE_MAX);
    for (size_t i = 0; i < base_size; i += MIB)
        memcpy(expected + i, noise + below(MIB), MIN(MIB, base_size - i));
    base = base_size > 0 ? bucket_put("f", g_byte_array_append(bytes, expected, base_size)) : NULL;
    pool = pool_new(POOL_SIZE);
    read_ahead = read_ahead_new(pool, CONNECTIONS);
    staging = staging_new(&config, pool, read_ahead);
    pool_set_evictor(pool, evict, NULL);
    draft = draft_new(staging, NULL, base);
}

static TASK_FN void finish(unsigned objects_left)
{
    draft_free(draft);
    staging_free(staging);
    read_ahead_free(read_ahead);
    pool_free(pool);
    ck_assert_uint_eq(g_hash_table_size(bucket.objects), objects_left);
    bucket_close();
    object_unref(base);
    g_rand_free(dice);
    g_free(noise);
    g_free(expected);
}

static TASK_FN int try_write(uint64_t offset, size_t size)
{
    const uint8_t *data = noise + below(MIB);
    int result = draft_write(draft, offset, data, size);

    if (result == 0)
        memcpy(expected + offset, data, size);
    return result;
}

static TASK_FN void write_range(uint64_t offset, uint64_t length)
{
    for (uint64_t end = offset + length; offset < end; offset += MIB) {
        ck_assert_int_eq(try_write(offset, MIN(MIB, end - offset)), 0);
        if (streams_early && !draft->committing && draft_wants_stream(draft))
            draft_begin_stream(draft, &(struct store_target){"f", base});
        draft_throttle(draft);
    }
}

static void collect(void *bytes, const struct iovec *iov, size_t count)
{
    for (size_t i = 0; i < count; i++)
        g_byte_array_append(bytes, iov[i].iov_base, iov[i].iov_len);
}

static TASK_FN void check_read(uint64_t offset, size_t size)
{
    size_t length = MIN(size, draft_size(draft) - MIN(offset, draft_size(draft)));
    g_autoptr(GByteArray) got = g_byte_array_new();

    ck_assert_int_eq(draft_read(draft, offset, size, collect, got), 0);
    ck_assert(got->len == length && (!length || !memcmp(got->data, expected + offset, length)));
}

static TASK_FN void check_content(void)
{
    for (uint64_t offset = 0; offset <= draft_size(draft); offset += MIB)
        check_read(offset, MIB);
}

static void note_growth(void)
{
    AUTO(object) before = base;

    base = base ? object_at_size(base, draft_base_size(draft, base)) : NULL;
}

static TASK_FN int commit(void)
{
    size_t size = draft_size(draft);
    g_autofree uint8_t *snapshot = g_memdup2(expected, size + 1);
    struct object *made;
    int result = draft_commit(draft, &(struct store_target){"f", base}, &made);

    note_growth();
    if (result < 0)
        return result;
    ck_assert_uint_eq(made->size, size);
    ck_assert(size == 0 || memcmp(bucket_find(made)->bytes->data, snapshot, size) == 0);
    object_unref(base);
    base = made;
    return 0;
}

TASK_TEST(a_lone_writer_needs_no_disk_and_sends_each_byte_once)
{
    start(NO_DISK, 0);
    write_range(0, 40 * MIB + 5);
    ck_assert_uint_ge(bucket.uploaded, 35 * MIB);
    ck_assert_int_eq(commit(), 0);
    ck_assert_uint_eq(bucket.uploaded, 40 * MIB + 5);
    ck_assert_uint_eq(bucket.downloaded, 0);
    ck_assert_uint_eq(bucket.concats, 3);
    ck_assert_uint_eq(pool_used(pool), 0);
    finish(1);
}

TASK_TEST(parts_are_merged_as_they_come_but_for_the_one_with_the_header)
{
    start(NO_DISK, 0);
    staging->unmerged_max = 4;
    write_range(0, 20 * MIB);
    ck_assert_uint_lt(g_hash_table_size(bucket.objects), 12);
    write_range(10, 4);
    ck_assert_int_eq(commit(), 0);
    ck_assert_uint_eq(bucket.downloaded, MIB);
    finish(1);
}

TASK_TEST(an_append_sends_only_the_tail)
{
    start(NO_DISK, 2 * MIB);
    write_range(2 * MIB, 10);
    ck_assert_int_eq(commit(), 0);
    ck_assert_uint_eq(bucket.uploaded + bucket.downloaded, 10);
    finish(1);
}

TASK_TEST(a_file_edited_in_place_is_fetched_once)
{
    start(".", 2 * MIB + 4096);
    for (int i = 0; i < 10; i++) {
        write_range(1 + below(2 * MIB), 100);
        ck_assert_int_eq(commit(), 0);
    }
    check_content();
    ck_assert_uint_eq(bucket.downloaded, 2 * MIB + 4096);
    finish(1);
}

TASK_TEST(a_stream_of_equal_chunks_side_by_side_needs_no_disk)
{
    start(NO_DISK, 0);
    streams_early = bucket.declined = true;
    write_range(0, POOL_SIZE + 3 * MIB + 5);
    ck_assert(draft_is_bound(draft));
    ck_assert_int_eq(commit(), 0);
    ck_assert_uint_eq(bucket.streams, 1);
    ck_assert_uint_eq(bucket.uploaded, POOL_SIZE + 3 * MIB + 5);
    check_content();
    finish(1);
}

TASK_TEST(a_denied_concat_falls_back_on_a_stream_that_starts_again_when_lost)
{
    start(NO_DISK, 0);
    bucket.denies_concat = true;
    bucket.streams_to_lose = 1;
    write_range(0, 9 * MIB + 1);
    ck_assert_int_eq(commit(), 0);
    ck_assert_uint_eq(bucket.streams, 2);
    finish(1);
}

TASK_TEST(a_full_pool_and_no_disk_fail_the_write_and_leave_room_to_read)
{
    int result = 0;

    start(NO_DISK, 20 * MIB);
    for (uint64_t offset = 0; result == 0; offset += 512 * KIB) {
        result = try_write(offset, 300 * KIB);
        draft_throttle(draft);
    }
    ck_assert_int_eq(result, -ENOENT);
    check_content();
    finish(1);
}

TASK_TEST(a_base_kept_aside_outlives_its_name_but_not_the_draft)
{
    start(".", 5 * MIB);
    write_range(100, 100);
    ck_assert_int_eq(draft_keep_unlinked(draft, base, true), 0);
    ck_assert_ptr_null(bucket_find(base));
    ck_assert_uint_eq(bucket.downloaded, 0);
    check_content();
    finish(0);
}

TASK_TEST(a_draft_that_lost_a_race_is_saved_whole)
{
    g_autoptr(GByteArray) theirs = g_byte_array_new();
    g_autofree char *saved = NULL;
    size_t size;

    start(".", 0);
    write_range(MIB, 7 * MIB + 3);
    object_unref(bucket_put("f", theirs));
    ck_assert_int_eq(commit(), -ESTALE);
    write_range(2 * MIB, 9);
    ck_assert_int_eq(draft_save(draft, &(struct store_target){"../dir/my file"}, "a race"), 0);

    g_autoptr(GPtrArray) paths = saved_find((char *[]){".", NULL});
    const char *path = paths->len == 1 ? paths->pdata[0] : "";

    ck_assert(g_str_has_suffix(path, "-my_file") && g_file_get_contents(path, &saved, &size, NULL));
    ck_assert(size == 8 * MIB + 3 && memcmp(saved, expected, size) == 0);
    finish(1);
}

TASK_TEST(a_dead_server_does_not_hold_up_the_exit)
{
    start(".", 0);
    write_range(0, 3 * MIB);
    for (int i = 0; i < 3; i++)
        let_others_run();
    bucket.dead = true;
    finish(3);
}

static TASK_FN void scatter(uint64_t start, uint64_t length, int count)
{
    while (count-- > 0)
        write_range(start + below(length), 1 + below(100));
}

TASK_TEST(scattered_writes_over_a_base_and_a_hole_keep_the_spans_few)
{
    start(".", MIB);
    staging->spans_max = 500;
    scatter(0, 2 * MIB, 5000);
    ck_assert_uint_le(map_spans_in_use(), 500 + 8 * (2 * MIB / POOL_BLOCK));
    check_content();
    ck_assert_int_eq(commit(), 0);
    finish(1);
    ck_assert_uint_eq(map_spans_in_use(), 0);
}

static TASK_FN void change_randomly(void)
{
    const uint64_t limit = 10 * MIB;
    uint64_t size = draft_size(draft);
    uint64_t offset = below(limit);
    uint64_t length = 1 + below(below(2) ? 4 * MIB : 8 * KIB);

    switch (below(10)) {
    case 0:
        ck_assert_int_eq(draft_truncate(draft, offset), 0);
        memset(expected + offset, 0, size - MIN(size, offset));
        break;
    case 1:
        draft_zero(draft, offset, length);
        memset(expected + offset, 0, length);
        break;
    case 2:
    case 3:
        write_range(MIN(size, limit), length);
        break;
    case 4:
        scatter(offset, POOL_BLOCK, 30);
        break;
    default:
        write_range(offset, length);
    }
}

static TASK_FN int commit_or_fail(void *unused)
{
    int result = commit();

    ck_assert(result == 0 || (result == -EIO && bucket.failure_percent > 0));
    return 0;
}

static TASK_FN int send_early(void *unused)
{
    while (draft_can_send_early(draft, base)) {
        draft_send_early(draft, &(struct store_target){"f", base});
        note_growth();
    }
    return 0;
}

static TASK_FN int read_meanwhile(void *unused)
{
    while (!task_cancelled()) {
        uint64_t offset = below(draft_size(draft) + 1);
        g_autoptr(GByteArray) got = g_byte_array_new();
        int result = draft_read(draft, offset, 16 * KIB, collect, got);

        ck_assert(result == 0 || result == -ECANCELED);
        task_sleep(0);
    }
    return 0;
}

static TASK_FN void run_randomly(void *unused)
{
    struct task_group committer = {0};
    struct task_group reader = {0};

    start(".", seed % 4 * 3 * MIB);
    staging->unmerged_max = seed % 2 ? 2 : staging->unmerged_max;
    staging->spans_max = 0;
    streams_early = bucket.declined = seed % 5 == 4;
    bucket.failure_percent = seed % 3 == 2 ? 10 : 0;
    task_group_spawn(&reader, read_meanwhile, NULL);
    for (int step = 0; step < 40; step++) {
        if (below(5) == 0 && committer.children.length == 0)
            task_group_spawn(&committer, commit_or_fail, NULL);
        else if (appends && committer.children.length == 0)
            task_group_spawn(&committer, send_early, NULL);
        change_randomly();
        check_read(below(draft_size(draft) + 1), 1 + below(MIB));
    }
    task_group_join(&committer);
    check_content();
    bucket.failure_percent = 0;
    ck_assert_int_eq(commit(), 0);
    task_group_cancel(&reader);
    task_group_join(&reader);
    check_content();
    finish(1);
}

START_TEST(random_changes_reads_and_commits_overlap_and_lose_nothing)
{
    seed = _i;
    task_run_main(run_randomly, NULL);
}
END_TEST

START_TEST(so_they_do_where_objects_are_written_by_appending)
{
    seed = _i;
    appends = true;
    task_run_main(run_randomly, NULL);
    appends = false;
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("draft");
    TCase *tcase = tcase_create("drafts");

    tcase_set_timeout(tcase, 30);
    tcase_add_checked_fixture(tcase, scratch_enter, scratch_leave);
    tcase_add_test(tcase, a_lone_writer_needs_no_disk_and_sends_each_byte_once);
    tcase_add_test(tcase, parts_are_merged_as_they_come_but_for_the_one_with_the_header);
    tcase_add_test(tcase, an_append_sends_only_the_tail);
    tcase_add_test(tcase, a_file_edited_in_place_is_fetched_once);
    tcase_add_test(tcase, a_stream_of_equal_chunks_side_by_side_needs_no_disk);
    tcase_add_test(tcase, a_denied_concat_falls_back_on_a_stream_that_starts_again_when_lost);
    tcase_add_test(tcase, a_full_pool_and_no_disk_fail_the_write_and_leave_room_to_read);
    tcase_add_test(tcase, a_base_kept_aside_outlives_its_name_but_not_the_draft);
    tcase_add_test(tcase, a_draft_that_lost_a_race_is_saved_whole);
    tcase_add_test(tcase, a_dead_server_does_not_hold_up_the_exit);
    tcase_add_test(tcase, scattered_writes_over_a_base_and_a_hole_keep_the_spans_few);
    tcase_add_loop_test(tcase, random_changes_reads_and_commits_overlap_and_lose_nothing, 0, 6);
    tcase_add_loop_test(tcase, so_they_do_where_objects_are_written_by_appending, 0, 6);
    suite_add_tcase(suite, tcase);
    return suite;
}

/* The prefetcher on the smallest pool, with this file's store_read linked in place of the store. */
#include "base/crc32c.h"
#include "base/sync.h"
#include "read/prefetcher.h"
#include "store/late_hash.h"
#include "task_test.h"

#include <errno.h>

#define POOL_SIZE (6 * MIB)
#define CONNECTIONS 12
#define DATA_SIZE (16 * MIB + 123)
#define STEP (100 * KIB)

static char *data;
static struct pool *pool;
static struct read_ahead *shared;
static struct {
    unsigned requests;
    unsigned running;
    uint64_t sent;
    uint64_t stall_at; /* nothing from here on is sent */
    int error;
} server;

static void copy_into(const struct store_range *range, size_t from, size_t to)
{
    size_t start = 0;

    for (size_t i = 0; i < range->count; start += range->iov[i++].iov_len) {
        size_t first = MAX(from, start);
        size_t end = MIN(to, start + range->iov[i].iov_len);

        if (first < end)
            memcpy((char *)range->iov[i].iov_base + (first - start), data + range->offset + first,
                   end - first);
    }
}

static TASK_FN int send_range(const struct store_range *range)
{
    size_t length = 0;

    for (size_t i = 0; i < range->count; i++)
        length += range->iov[i].iov_len;
    ck_assert_uint_le(range->offset + length, range->object->size);
    if (range->await_memory && range->await_memory(range->memory_arg) < 0)
        return -ECANCELED;
    for (size_t filled = 0; filled < length;) {
        size_t end = MIN(filled + STEP, length);

        if (task_sleep(range->offset + filled < server.stall_at ? 0 : FOREVER) < 0)
            return -ECANCELED;
        if (server.error)
            return server.error;
        copy_into(range, filled, end);
        server.sent += end - filled;
        filled = end;
        range->progress(range->arg, filled);
    }
    return 0;
}

int store_await_other_crc32c(struct store *store, const struct object *object)
{
    return -EBADMSG;
}

int store_read(struct store *store, const struct store_range *range)
{
    server.requests++;
    server.running++;
    int result = send_range(range);
    server.running--;
    return result;
}

static void evict(void *unused, enum pool_use use, size_t missing)
{
    read_ahead_evict(shared, use, missing);
}

static void start(void)
{
    uint32_t *words = g_new(uint32_t, DATA_SIZE / 4 + 1);

    for (uint32_t i = 0; i <= DATA_SIZE / 4; i++)
        words[i] = i * 2654435761U;
    data = (char *)words;
    memset(&server, 0, sizeof server);
    server.stall_at = UINT64_MAX;
    pool = pool_new(POOL_SIZE);
    shared = read_ahead_new(pool, CONNECTIONS);
    pool_set_evictor(pool, evict, NULL);
}

static TASK_FN void finish(void)
{
    read_ahead_free(shared);
    ck_assert_uint_eq(server.running, 0);
    ck_assert_uint_eq(pool_used(pool), 0);
    pool_free(pool);
    g_free(data);
}

static struct prefetcher *open_with_crc(uint64_t size, uint32_t crc)
{
    struct object model = {.name = "f", .size = size, .crc32c = crc, .has_crc32c = true};
    AUTO(object) object = object_new(&model);

    return prefetcher_new(shared, NULL, object);
}

static struct prefetcher *open_file(uint64_t size)
{
    return open_with_crc(size, crc32c_extend(0, data, size));
}

static void compare(void *position, const struct iovec *iov, size_t count)
{
    uint64_t *offset = position;

    for (size_t i = 0; i < count; *offset += iov[i++].iov_len)
        ck_assert(memcmp(iov[i].iov_base, data + *offset, iov[i].iov_len) == 0);
}

/* Returns the number of bytes delivered, all of them right, or a negative errno. */
static TASK_FN int64_t read_at(struct prefetcher *file, uint64_t offset, size_t size)
{
    uint64_t position = offset;
    int result = prefetcher_read(file, offset, size, compare, &position);

    return result < 0 ? result : (int64_t)(position - offset);
}

static TASK_FN void scan(struct prefetcher *file, uint64_t end, size_t size)
{
    for (uint64_t offset = 0; offset < end; offset += size)
        ck_assert_int_eq(read_at(file, offset, size), MIN(size, end - offset));
}

TASK_TEST(a_scan_fetches_each_byte_once_and_keeps_none)
{
    start();
    struct prefetcher *file = open_file(DATA_SIZE);

    scan(file, DATA_SIZE, 200000);
    ck_assert_int_eq(read_at(file, DATA_SIZE, 1), 0);
    ck_assert_int_eq(read_at(file, UINT64_MAX, MIB), 0);
    ck_assert_uint_eq(server.sent, DATA_SIZE);
    ck_assert_uint_eq(pool_used(pool), 0);
    prefetcher_free(file);
    finish();
}

TASK_TEST(a_small_file_is_one_request_however_it_is_read)
{
    start();
    struct prefetcher *file = open_file(2 * MIB);

    ck_assert_int_eq(read_at(file, 2 * MIB - 10, 100), 10);
    scan(file, 2 * MIB, 64 * KIB);
    scan(file, 2 * MIB, MIB);
    ck_assert_uint_eq(server.requests, 1);
    prefetcher_free(file);
    finish();
}

TASK_TEST(a_read_is_answered_before_its_range_ends_and_closing_cancels_the_rest)
{
    start();
    struct prefetcher *file = open_file(DATA_SIZE);

    server.stall_at = MIB + 1;
    ck_assert_int_eq(read_at(file, 0, MIB), MIB);
    ck_assert_int_eq(read_at(file, MIB, STEP), STEP);
    ck_assert_uint_gt(server.running, 0);
    prefetcher_free(file);
    finish();
}

TASK_TEST(a_wrong_checksum_fails_the_last_read_and_all_after_it)
{
    start();
    struct prefetcher *file = open_with_crc(4 * MIB, crc32c_extend(0, data, 4 * MIB) ^ 1);

    ck_assert_int_eq(read_at(file, 3 * MIB, MIB), MIB);
    scan(file, 2 * MIB, MIB);
    ck_assert_int_eq(read_at(file, 2 * MIB, MIB), -EBADMSG);
    ck_assert_int_eq(read_at(file, 0, 1), -EBADMSG);
    prefetcher_free(file);
    finish();
}

TASK_TEST(a_failure_reaches_the_reader_pauses_read_ahead_and_is_not_kept)
{
    start();
    struct prefetcher *file = open_file(DATA_SIZE);

    server.error = -EACCES;
    ck_assert_int_eq(read_at(file, 0, MIB), -EACCES);
    let_others_run();
    server.requests = 0;
    ck_assert_int_eq(read_at(file, MIB, MIB), -EACCES);
    ck_assert_uint_eq(server.requests, 1);
    server.error = 0;
    scan(file, DATA_SIZE, MIB);
    prefetcher_free(file);
    finish();
}

TASK_TEST(a_read_across_many_scraps_succeeds)
{
    start();
    struct prefetcher *file = open_file(DATA_SIZE);

    /* A backward stride of tiny runs leaves a piece for each run to come. */
    for (uint64_t i = 0; i < 20; i++)
        ck_assert_int_eq(read_at(file, 2 * MIB - i * 5000, 10), 10);
    ck_assert_uint_gt(pool_used(pool), 8 * POOL_BLOCK);
    ck_assert_int_eq(read_at(file, MIB, MIB), MIB);
    prefetcher_free(file);
    finish();
}

TASK_TEST(open_files_give_up_the_pool_even_if_their_requests_hang)
{
    struct prefetcher *files[8];

    start();
    server.stall_at = 2 * MIB;
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        files[i] = open_file(i % 2 ? 2 * MIB : DATA_SIZE);
        scan(files[i], MIB, 256 * KIB);
    }
    ck_assert_int_eq(pool_wait(pool, POOL_DEMAND, POOL_SIZE / POOL_BLOCK), 0);
    ck_assert_uint_eq(pool_used(pool), 0);
    server.stall_at = UINT64_MAX;
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        scan(files[i], 2 * MIB, MIB);
        prefetcher_free(files[i]);
    }
    finish();
}

struct wanderer {
    struct prefetcher *file;
    uint64_t size;
    unsigned seed;
};

static TASK_FN int wander(void *arg)
{
    static const int64_t sizes[] = {1, 5000, 128 * KIB, 300000, MIB};
    const struct wanderer *wanderer = arg;
    g_autoptr(GRand) random = g_rand_new_with_seed(wanderer->seed);

    for (int run = 0; run < 6; run++) {
        int64_t size = sizes[g_rand_int_range(random, 0, G_N_ELEMENTS(sizes))];
        int64_t step = size * g_rand_int_range(random, -1, 5);
        uint64_t offset = g_rand_int_range(random, 0, wanderer->size);

        for (int i = 0; i < 8 && offset < wanderer->size; i++, offset += step) {
            int64_t result = read_at(wanderer->file, offset, size);

            if (result == -ECANCELED && task_cancelled())
                return 0;
            ck_assert_int_eq(result, MIN((uint64_t)size, wanderer->size - offset));
        }
    }
    return 0;
}

TASK_TEST(many_readers_get_their_bytes_while_some_are_cancelled)
{
    static const uint64_t sizes[] = {DATA_SIZE, DATA_SIZE, 3 * MIB, 2 * MIB, 70000};
    struct prefetcher *files[G_N_ELEMENTS(sizes)];
    struct wanderer wanderers[40];
    struct task_group groups[2] = {0};

    start();
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        files[i] = open_file(sizes[i]);
    for (unsigned i = 0; i < G_N_ELEMENTS(wanderers); i++) {
        size_t which = i % G_N_ELEMENTS(files);

        wanderers[i] = (struct wanderer){files[which], sizes[which], i};
        task_group_spawn(&groups[i % 2], wander, &wanderers[i]);
    }
    while (server.requests < 200)
        task_sleep(0);
    task_group_cancel(&groups[0]);
    task_group_join(&groups[0]);
    task_group_join(&groups[1]);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        prefetcher_free(files[i]);
    finish();
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("prefetcher");
    TCase *tcase = tcase_create("reads");

    tcase_add_test(tcase, a_scan_fetches_each_byte_once_and_keeps_none);
    tcase_add_test(tcase, a_small_file_is_one_request_however_it_is_read);
    tcase_add_test(tcase, a_read_is_answered_before_its_range_ends_and_closing_cancels_the_rest);
    tcase_add_test(tcase, a_wrong_checksum_fails_the_last_read_and_all_after_it);
    tcase_add_test(tcase, a_failure_reaches_the_reader_pauses_read_ahead_and_is_not_kept);
    tcase_add_test(tcase, a_read_across_many_scraps_succeeds);
    tcase_add_test(tcase, open_files_give_up_the_pool_even_if_their_requests_hang);
    tcase_add_test(tcase, many_readers_get_their_bytes_while_some_are_cancelled);
    suite_add_tcase(suite, tcase);
    return suite;
}

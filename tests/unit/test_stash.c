/* Whole objects fetched on a guess, with this file's store_read linked in place of the store. */
#include <errno.h>
#include <glib/gstdio.h>
#include <sys/stat.h>

#include "base/crc32c.h"
#include "base/iov.h"
#include "read/guess.h"
#include "read/prefetcher.h"
#include "task_test.h"

#define POOL_SIZE (8 * MIB)
#define CONNECTIONS 12
#define LARGE (24 * MIB + 123)
#define SMALL (50 * KIB + 1)
#define READ (200 * KIB)

static char *data;
static char *temp_dir;
static struct pool *pool;
static struct read_ahead *shared;
static struct {
    unsigned requests;
    unsigned running;
    unsigned most_running;
    uint64_t sent;
    bool stalled;
    int error;
} server;

/* Each version has other bytes. */
static const char *content_of(const struct object *object)
{
    return data + version_to_number(object->version);
}

int store_await_other_crc32c(struct store *store, const struct object *object)
{
    return -EBADMSG;
}

int store_read(struct store *store, const struct store_range *range)
{
    struct iovec from = {(char *)content_of(range->object) + range->offset,
                         iov_length(range->iov, range->count)};
    int result = range->await_memory ? range->await_memory(range->memory_arg) : 0;

    ck_assert_uint_le(range->offset + from.iov_len, range->object->size);
    server.requests++;
    server.running++;
    server.most_running = MAX(server.most_running, server.running);
    do
        result = result ?: task_sleep(MILLISECOND);
    while (result == 0 && server.stalled);
    server.running--;
    if (result < 0 || server.error)
        return result ?: server.error;
    iov_copy(range->iov, range->count, 0, &from, 1);
    server.sent += from.iov_len;
    return 0;
}

static void evict(void *unused, enum pool_use use, size_t missing)
{
    read_ahead_evict(shared, use, missing);
}

static TASK_FN void start(void)
{
    uint32_t *words = g_new(uint32_t, (LARGE + MIB) / 4);

    for (uint32_t i = 0; i < (LARGE + MIB) / 4; i++)
        words[i] = i * 2654435761U;
    data = (char *)words;
    memset(&server, 0, sizeof server);
    temp_dir = g_dir_make_tmp(NULL, NULL);
    pool = pool_new(POOL_SIZE);
    shared = read_ahead_new(pool, CONNECTIONS);
    pool_set_evictor(pool, evict, NULL);
    guess_use_temp_dir(shared, temp_dir);
}

/* The size of the unnamed file, or -1 if there is none. */
static off_t scratch_size(void)
{
    g_autoptr(GDir) fds = g_dir_open("/proc/self/fd", 0, NULL);
    struct stat file;

    for (const char *name; (name = g_dir_read_name(fds));) {
        g_autofree char *path = g_build_filename("/proc/self/fd", name, NULL);
        g_autofree char *target = g_file_read_link(path, NULL);

        if (target && g_str_has_prefix(target, temp_dir) && stat(path, &file) == 0)
            return file.st_size;
    }
    return -1;
}

static TASK_FN void finish(void)
{
    read_ahead_free(shared);
    ck_assert_uint_eq(server.running, 0);
    ck_assert_int_eq(scratch_size(), -1);
    pool_free(pool);
    g_rmdir(temp_dir);
    g_free(temp_dir);
    g_free(data);
}

static struct object *object_of(unsigned version, uint64_t size)
{
    struct object model = {
        .name = "f", .size = size, .version = version_from_number(version), .has_crc32c = true};

    model.crc32c = crc32c_extend(0, content_of(&model), size);
    return object_new(&model);
}

static TASK_FN void settle(void)
{
    for (int quiet = 0; quiet<3; quiet = pool_used(pool)> 0 ? 0 : quiet + 1)
        task_sleep(MILLISECOND);
}

static void compare(void *position, const struct iovec *iov, size_t count)
{
    const char **expected = position;

    for (size_t i = 0; i < count; *expected += iov[i++].iov_len)
        ck_assert(memcmp(iov[i].iov_base, *expected, iov[i].iov_len) == 0);
}

static TASK_FN int read_all(const struct object *object)
{
    struct prefetcher *file = prefetcher_new(shared, NULL, object);
    const char *expected = content_of(object);
    int result = 0;

    for (uint64_t offset = 0; result == 0 && offset < object->size; offset += READ)
        result = prefetcher_read(file, offset, READ, compare, &expected);
    prefetcher_free(file);
    return result;
}

TASK_TEST(an_object_larger_than_the_pool_is_fetched_once_into_a_file_with_no_name)
{
    start();
    AUTO(object) object = object_of(1, LARGE);
    g_autoptr(GDir) dir = g_dir_open(temp_dir, 0, NULL);

    ck_assert_int_eq(guess_fetch_whole(shared, NULL, object), GUESS_TAKEN);
    settle();
    ck_assert_uint_gt(server.most_running, 1);
    ck_assert_ptr_null(g_dir_read_name(dir));
    g_clear_pointer(&dir, g_dir_close);
    ck_assert_int_eq(scratch_size(), LARGE);
    ck_assert_int_eq(guess_fetch_whole(shared, NULL, object), GUESS_TAKEN);
    ck_assert_int_eq(read_all(object), 0);
    settle();
    ck_assert_uint_eq(server.sent, LARGE);
    finish();
}

TASK_TEST(small_objects_cost_one_request_each_whoever_gets_there_first)
{
    struct object *objects[300];

    start();
    for (unsigned i = 0; i < G_N_ELEMENTS(objects); i++) {
        objects[i] = object_of(i + 1, SMALL);
        ck_assert_int_eq(guess_fetch_whole(shared, NULL, objects[i]), GUESS_TAKEN);
    }
    for (unsigned i = 0; i < G_N_ELEMENTS(objects); i++) {
        AUTO(object) object = objects[i * 131 % G_N_ELEMENTS(objects)];

        ck_assert_int_eq(read_all(object), 0);
    }
    settle();
    ck_assert_uint_eq(server.requests, G_N_ELEMENTS(objects));
    ck_assert_uint_lt(server.most_running, CONNECTIONS);
    finish();
}

TASK_TEST(a_wrong_checksum_reaches_the_reader_and_the_bytes_are_dropped)
{
    start();
    AUTO(object) object = object_of(1, LARGE);

    data[LARGE / 2] ^= 1;
    guess_fetch_whole(shared, NULL, object);
    settle();
    ck_assert_int_eq(read_all(object), -EBADMSG);
    data[LARGE / 2] ^= 1;
    ck_assert_int_eq(read_all(object), 0);
    finish();
}

TASK_TEST(a_failed_guess_stops_and_leaves_the_reader_to_try)
{
    start();
    AUTO(object) object = object_of(1, LARGE);

    server.error = -EIO;
    guess_fetch_whole(shared, NULL, object);
    settle();
    ck_assert_uint_lt(server.requests, CONNECTIONS);
    ck_assert_int_eq(read_all(object), -EIO);
    server.error = 0;
    ck_assert_int_eq(read_all(object), 0);
    finish();
}

TASK_TEST(giving_way_frees_the_disk_at_once_and_takes_no_more)
{
    start();
    AUTO(object) object = object_of(1, LARGE);

    guess_fetch_whole(shared, NULL, object);
    while (scratch_size() <= 0)
        task_sleep(0);
    guess_give_way(shared);
    ck_assert_int_eq(scratch_size(), -1);
    ck_assert_int_eq(guess_fetch_whole(shared, NULL, object), GUESS_NO_ROOM);
    ck_assert_int_eq(read_all(object), 0);
    ck_assert_int_eq(scratch_size(), -1);
    finish();
}

TASK_TEST(a_temp_directory_that_has_gone_costs_only_downloads)
{
    start();
    AUTO(object) object = object_of(1, LARGE);

    g_rmdir(temp_dir);
    guess_fetch_whole(shared, NULL, object);
    ck_assert_int_eq(read_all(object), 0);
    ck_assert_uint_eq(guess_room(shared), 0);
    finish();
}

TASK_TEST(what_does_not_fit_is_not_fetched_until_another_is_withdrawn)
{
    start();
    struct object model = {.name = "a", .size = guess_room(shared) / 3 * 2};
    AUTO(object) first = object_new(&model);
    AUTO(object) second = object_renamed(first, "b");

    server.stalled = true;
    ck_assert_int_eq(guess_fetch_whole(shared, NULL, first), GUESS_TAKEN);
    ck_assert_int_eq(guess_fetch_whole(shared, NULL, second), GUESS_NO_ROOM);
    guess_withdraw(shared, NULL, first);
    ck_assert_int_eq(guess_fetch_whole(shared, NULL, second), GUESS_TAKEN);
    while (server.running == 0)
        task_sleep(0);
    finish();
}

TASK_TEST(nothing_is_guessed_at_a_fee_or_when_disabled)
{
    const char *properties[] = {"storageClass", "NEARLINE", NULL};

    start();
    AUTO(object) cold = object_new(&(struct object){"f", SMALL, .properties = properties});
    AUTO(object) plain = object_of(1, SMALL);

    ck_assert_int_eq(guess_fetch_whole(shared, NULL, cold), GUESS_REFUSED);
    ck_assert(!read_ahead_start_file(shared, NULL, cold));
    ck_assert(guess_may_fetch(shared, plain));
    guess_disable(shared);
    ck_assert_int_eq(guess_fetch_whole(shared, NULL, plain), GUESS_REFUSED);
    ck_assert(!read_ahead_start_file(shared, NULL, plain));
    finish();
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("stash");
    TCase *tcase = tcase_create("guesses");

    tcase_add_test(tcase, an_object_larger_than_the_pool_is_fetched_once_into_a_file_with_no_name);
    tcase_add_test(tcase, small_objects_cost_one_request_each_whoever_gets_there_first);
    tcase_add_test(tcase, a_wrong_checksum_reaches_the_reader_and_the_bytes_are_dropped);
    tcase_add_test(tcase, a_failed_guess_stops_and_leaves_the_reader_to_try);
    tcase_add_test(tcase, giving_way_frees_the_disk_at_once_and_takes_no_more);
    tcase_add_test(tcase, a_temp_directory_that_has_gone_costs_only_downloads);
    tcase_add_test(tcase, what_does_not_fit_is_not_fetched_until_another_is_withdrawn);
    tcase_add_test(tcase, nothing_is_guessed_at_a_fee_or_when_disabled);
    suite_add_tcase(suite, tcase);
    return suite;
}

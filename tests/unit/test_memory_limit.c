#include "base/cgroup.h"
#include "cli/memory_limit.h"
#include "scratch.h"
#include "suite.h"

#define MIB (UINT64_C(1) << 20)

START_TEST(default_is_a_quarter_of_the_machine_within_bounds)
{
    ck_assert_int_eq(memory_limit_default_mib(".", 65536 * MIB), 512);
    ck_assert_int_eq(memory_limit_default_mib(".", 1024 * MIB), 256);
    ck_assert_int_eq(memory_limit_default_mib(".", 64 * MIB), 32);
}
END_TEST

START_TEST(tightest_ancestor_binds_under_cgroup_v2)
{
    scratch_write("proc/self/cgroup", "0::/a/b/c\n");
    scratch_write("sys/fs/cgroup/a/b/c/memory.max", "max\n");
    scratch_write("sys/fs/cgroup/a/b/memory.max", "419430400\n");
    scratch_write("sys/fs/cgroup/a/memory.max", "838860800\n");
    ck_assert_int_eq(memory_limit_default_mib(".", 65536 * MIB), 100);
    ck_assert_int_eq(memory_limit_default_mib(".", 200 * MIB), 50);
}
END_TEST

START_TEST(container_sees_its_cgroup_v1_limit_at_the_top)
{
    scratch_write("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/1\n0::/\n");
    scratch_write("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1\n");
    scratch_write("sys/fs/cgroup/memory/memory.limit_in_bytes", "268435456\n");
    ck_assert_int_eq(memory_limit_default_mib(".", 65536 * MIB), 64);
}
END_TEST

START_TEST(available_memory_is_the_least_that_is_left_without_the_page_cache)
{
    scratch_write("proc/meminfo", "MemFree: 1 kB\nMemAvailable:    1024 kB\n");
    ck_assert_uint_eq(cgroup_memory_available("."), MIB);
    scratch_write("proc/self/cgroup", "0::/a/b\n");
    scratch_write("sys/fs/cgroup/a/b/memory.max", "max\n");
    scratch_write("sys/fs/cgroup/a/memory.max", "9000\n");
    scratch_write("sys/fs/cgroup/a/memory.current", "8000\n");
    scratch_write("sys/fs/cgroup/a/memory.stat", "anon 7\ninactive_file 200\nactive_file 30\n");
    ck_assert_uint_eq(cgroup_memory_available("."), 1230);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("memory limit");
    TCase *tcase = tcase_create("default");

    tcase_add_checked_fixture(tcase, scratch_enter, scratch_leave);
    tcase_add_test(tcase, default_is_a_quarter_of_the_machine_within_bounds);
    tcase_add_test(tcase, tightest_ancestor_binds_under_cgroup_v2);
    tcase_add_test(tcase, container_sees_its_cgroup_v1_limit_at_the_top);
    tcase_add_test(tcase, available_memory_is_the_least_that_is_left_without_the_page_cache);
    suite_add_tcase(suite, tcase);
    return suite;
}

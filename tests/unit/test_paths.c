#include "cli/paths.h"
#include "scratch.h"
#include "suite.h"

#include <unistd.h>

static const struct {
    const char *mount_point, *temp_dir, *log_file;
    const char *complaint; /* NULL if the paths are fine */
} cases[] = {
    {"mnt", "mnt2", "mnt.log", NULL},
    {"link", ".", "mnt2/log", NULL},
    {"absent", ".", "log", "mkdir -p"},
    {"mnt2/file", ".", "log", "not a directory"},
    {"mnt", "absent", "log", "give --temp-dir a writable"},
    {"mnt", "mnt2/file", "log", "give --temp-dir a writable"},
    {"mnt", "mnt", "log", "give --temp-dir a path outside"},
    {"mnt", "link/sub", "log", "give --temp-dir a path outside"},
    {"mnt", "mnt/exit", "log", "give --temp-dir a path outside"},
    {"link", ".", "mnt/log", "give --log-file a path outside"},
    {"mnt", ".", "link/new/log", "give --log-file a path outside"},
};

START_TEST(paths_are_judged_by_where_they_lead)
{
    g_autofree char *mount_point = g_canonicalize_filename(cases[_i].mount_point, NULL);
    g_autofree char *temp_dir = g_canonicalize_filename(cases[_i].temp_dir, NULL);
    g_autofree char *log_file = g_canonicalize_filename(cases[_i].log_file, NULL);
    struct options options = {
        .mount_fd = -1, .mount_point = mount_point, .temp_dir = temp_dir, .log.file = log_file};
    g_autoptr(GError) error = NULL;

    scratch_write("mnt/sub/file", "");
    scratch_write("mnt2/file", "");
    ck_assert(symlink("mnt", "link") == 0 && symlink("../mnt2", "mnt/exit") == 0);

    ck_assert_int_eq(paths_check(&options, &error), !cases[_i].complaint);
    if (cases[_i].complaint)
        ck_assert_msg(strstr(error->message, cases[_i].complaint), "got: %s", error->message);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("paths");
    TCase *tcase = tcase_create("check");

    tcase_add_checked_fixture(tcase, scratch_enter, scratch_leave);
    tcase_add_loop_test(tcase, paths_are_judged_by_where_they_lead, 0, G_N_ELEMENTS(cases));
    suite_add_tcase(suite, tcase);
    return suite;
}

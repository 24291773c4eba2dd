#include "cli/mount_helper.h"
#include "suite.h"

/* The daemon's arguments after those it always gets, or the error. */
static char *translate(const char *arguments)
{
    g_autofree char *line = g_strconcat("mount.gcsfuse ", arguments, NULL);
    g_auto(GStrv) argv = g_strsplit(line, " ", -1);
    g_autoptr(GError) error = NULL;
    struct mount_helper_call call;

    if (!mount_helper_translate((int)g_strv_length(argv), argv, &call, &error))
        return g_strdup(error->message);

    g_auto(GStrv) command = call.command;

    ck_assert_str_eq(command[1], "--mount-timeout=30s");
    ck_assert_str_eq(command[2], "--foreground=false");
    ck_assert_str_eq(command[3], "--supervise");
    return g_strjoinv(" ", command + 4);
}

static const char *const cases[][2] = {
    {"-o ro b -n /m -o allow_other -t fuse.gcsfuse", "-o ro -o allow_other -- b /m"},
    {"/cwd/b/ /m", "-- b /m"},
    {"gs://b/dir /m", "-- gs://b/dir /m"},
    {"b /m -o implicit_dirs,enable-hns=false", "--implicit-dirs=true --enable-hns=false -- b /m"},
    {"b /m -o only_dir=a_b=c,config_file=/c", "--only-dir=a_b=c --config-file=/c -- b /m"},
    {"b /m -o debug-fuse,o=ro", "--debug_fuse=true --o=ro -- b /m"},
    {"b /m -o rw,user=me,,users,nofail,_netdev,noauto,x-systemd.automount,X-a=1", "-- b /m"},
    {"b /m -o bogus", "-o bogus -- b /m"},
    {"b /m -o bogus,ro -s", "-o ro -- b /m"},
    {"b /m -fo bogus", "unknown option bogus*"},
    {"b /m -o key_file", "*key-file needs a value*"},
    {"b /m -o version", "version is not a mount option*"},
    {"b /m -so remount", "cannot remount*"},
    {"b /m -o", "-o needs a value*"},
    {"b /m -N 1", "unknown flag -N*"},
    {"b", "give a bucket and a mount point*"},
};

START_TEST(arguments_become_the_daemons)
{
    g_autofree char *result = translate(cases[_i][0]);

    ck_assert_msg(g_pattern_match_simple(cases[_i][1], result), "got: %s", result);
}
END_TEST

START_TEST(a_shells_credentials_are_left_behind)
{
    char *given[] = {"HOME=/h", "GOOGLE_APPLICATION_CREDENTIALS=/k", "HTTPS_PROXY=a",
                     "https_proxy=b", NULL};
    g_auto(GStrv) kept = mount_helper_environment(given);
    g_autofree char *joined = g_strjoinv(" ", kept);

    ck_assert_str_eq(joined, "HOME=/h https_proxy=b");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("mount_helper");
    TCase *tcase = tcase_create("translate");

    tcase_add_loop_test(tcase, arguments_become_the_daemons, 0, G_N_ELEMENTS(cases));
    tcase_add_test(tcase, a_shells_credentials_are_left_behind);
    suite_add_tcase(suite, tcase);
    return suite;
}

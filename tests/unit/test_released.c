/* The command lines, config files and fstab lines of the released version, as listed in
 * tests/released, still mean what they did. */
#include "base/metrics.h"
#include "base/metrics_text.h"
#include "cli/mount_helper.h"
#include "cli/options.h"
#include "scratch.h"
#include "suite.h"

#include <errno.h>
#include <stdio.h>

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})

enum {
    FLAG_NAME,
    FLAG_KEY,
    FLAG_VALUES,
    FLAG_EFFECT
};

static char *released;

/* Calls `check` with the columns of each row. */
static void for_each_row(const char *list, void (*check)(char **row))
{
    g_autofree char *path = g_build_filename(released, list, NULL);
    g_autofree char *text = scratch_read(path);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);

    ck_assert_uint_gt(g_strv_length(lines), 3);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) row = g_strsplit(*line, " ", -1);

        if (**line != '#')
            check(row);
    }
}

static void assert_sets(char **argv, char **row)
{
    g_autofree char *line = g_strjoinv(" ", argv);
    g_autoptr(GError) error = NULL;
    const char *effect = row[FLAG_EFFECT];
    struct options options;

    ck_assert_msg(options_parse(&options, g_strv_length(argv), argv, &error) == OPTIONS_RUN,
                  "%s, in `%s`: %s", row[FLAG_NAME], line, error ? error->message : "no mount");
    if (!g_str_equal(effect, "accepted")) {
        ck_assert_msg(options_is_set(&options, *effect == '=' ? effect + 1 : row[FLAG_NAME]) &&
                          options.ignored->len == 0,
                      "%s has no effect in `%s`", row[FLAG_NAME], line);
    }
    options_clear(&options);
}

static void check_flag(char **row)
{
    g_auto(GStrv) values = g_strsplit(row[FLAG_VALUES], "|", -1);
    g_autofree char *flag = g_strconcat("--", row[FLAG_NAME], NULL);

    for (char **value = values; *value; value++) {
        g_autofree char *joined = g_strconcat(flag, "=", *value, NULL);

        assert_sets(WORDS("gcsfuse", joined, "bucket", "/mnt"), row);
        assert_sets(WORDS("gcsfuse", joined + 1, "bucket", "/mnt"), row);
    }
    if (g_str_has_prefix(row[FLAG_VALUES], "true"))
        assert_sets(WORDS("gcsfuse", flag, "bucket", "/mnt"), row);
    else if (!g_str_equal(row[FLAG_VALUES], "false"))
        assert_sets(WORDS("gcsfuse", flag, values[0], "bucket", "/mnt"), row);
}

START_TEST(flags_take_their_values)
{
    for_each_row("flags.txt", check_flag);
}
END_TEST

static void check_key(char **row)
{
    g_auto(GStrv) values = g_strsplit(row[FLAG_VALUES], "|", -1);
    g_auto(GStrv) path = g_strsplit(row[FLAG_KEY], ".", -1);

    if (g_str_equal(row[FLAG_KEY], "-"))
        return;
    for (char **value = values; *value; value++) {
        g_autoptr(GString) config = g_string_new(NULL);

        for (int depth = 0; path[depth]; depth++)
            g_string_append_printf(config, "\n%*s%s:", 2 * depth, "", path[depth]);
        g_string_append_printf(config, " %s\n", *value);
        scratch_write("config.yaml", config->str);
        assert_sets(WORDS("gcsfuse", "--config-file=config.yaml", "bucket", "/mnt"), row);
    }
}

START_TEST(config_keys_set_their_flags)
{
    for_each_row("flags.txt", check_key);
}
END_TEST

static void check_query(char **row)
{
    struct options options;

    ck_assert(freopen("printed", "w", stdout));
    ck_assert_msg(options_parse(&options, 2, WORDS("gcsfuse", row[0]), NULL) == OPTIONS_DONE, "%s",
                  row[0]);
    ck_assert_int_eq(fflush(stdout), 0);
    options_clear(&options);

    g_autofree char *printed = scratch_read("printed");

    ck_assert_msg(g_str_has_prefix(printed, row[1]), "%s printed %.40s", row[0], printed);
}

START_TEST(queries_print_and_exit)
{
    for_each_row("queries.txt", check_query);
}
END_TEST

/* With -f, the helper refuses an option that it does not know. */
static char **command_for(char *option)
{
    char **argv = WORDS("mount.gcsfuse", "bucket", "/mnt", "-f", "-o", option);
    g_autoptr(GError) error = NULL;
    struct mount_helper_call call;

    ck_assert_msg(mount_helper_translate(g_strv_length(argv), argv, &call, &error), "%s: %s",
                  option, error ? error->message : "");
    return call.command;
}

static void check_mount_option(char **row)
{
    g_auto(GStrv) command = command_for(row[0]);
    bool is_passed = g_strv_contains((const char *const *)command, row[0]);

    ck_assert_msg(is_passed == g_str_equal(row[1], "passed"), "%s is not %s", row[0], row[1]);
}

static void check_flag_as_mount_option(char **row)
{
    if (g_str_equal(row[FLAG_NAME], "check"))
        return;

    g_autofree char *name = g_strdelimit(g_strdup(row[FLAG_NAME]), "-", '_');
    g_autofree char *option =
        g_strdup_printf("%s=%.*s", name, (int)strcspn(row[FLAG_VALUES], "|,"), row[FLAG_VALUES]);
    g_auto(GStrv) command = command_for(option);

    assert_sets(command, row);
}

START_TEST(fstab_options_are_understood)
{
    for_each_row("mount-options.txt", check_mount_option);
    for_each_row("flags.txt", check_flag_as_mount_option);
}
END_TEST

static int errno_called(const char *name)
{
    for (int code = 1; code <= EHWPOISON; code++) {
        if (g_strcmp0(strerrorname_np(code), name) == 0)
            return code;
    }
    ck_abort_msg("no errno is called %s", name);
}

static void check_error_category(char **row)
{
    g_autofree char *label = g_strdup_printf("fs_error_category=\"%s\"} 1\n", row[1]);
    g_autoptr(GString) page = g_string_new(NULL);

    metrics = (struct metrics){0};
    metrics_count_op_error(FS_OP_Rename, errno_called(row[0]));
    metrics_render(page);
    ck_assert_msg(strstr(page->str, label), "%s is not counted as %s", row[0], row[1]);
}

START_TEST(errors_keep_their_categories)
{
    for_each_row("error-categories.txt", check_error_category);
}
END_TEST

/* Run from the top of the source tree, as make does. */
static void enter(void)
{
    released = g_canonicalize_filename("tests/released", NULL);
    scratch_enter();
    scratch_write("empty.yaml", "");
}

static void leave(void)
{
    scratch_leave();
    g_free(released);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("released");
    TCase *lists = tcase_create("lists");

    tcase_add_checked_fixture(lists, enter, leave);
    tcase_add_test(lists, flags_take_their_values);
    tcase_add_test(lists, config_keys_set_their_flags);
    tcase_add_test(lists, queries_print_and_exit);
    tcase_add_test(lists, fstab_options_are_understood);
    tcase_add_test(lists, errors_keep_their_categories);
    tcase_set_timeout(lists, 60);
    suite_add_tcase(suite, lists);
    return suite;
}

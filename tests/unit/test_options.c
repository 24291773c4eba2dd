#include "base/error.h"
#include "cli/flag.h"
#include "cli/help.h"
#include "cli/options.h"
#include "scratch.h"
#include "suite.h"

#include <stdlib.h>
#include <unistd.h>

static struct options options;
static GError *error;

static void forget(void)
{
    options_clear(&options);
    g_clear_error(&error);
}

static enum options_outcome parse(const char *arguments)
{
    g_autofree char *line = g_strconcat("gcsfuse ", arguments, NULL);
    g_auto(GStrv) argv = NULL;
    int argc;

    forget();
    ck_assert(g_shell_parse_argv(line, &argc, &argv, NULL));
    return options_parse(&options, argc, argv, &error);
}

static void accept_line(const char *arguments)
{
    enum options_outcome outcome = parse(arguments);

    ck_assert_msg(outcome == OPTIONS_RUN, "%s: %s", arguments, error ? error->message : "done");
}

START_TEST(defaults_need_no_flags)
{
    accept_line("bucket /mnt");
    ck_assert_str_eq(options.bucket, "bucket");
    ck_assert_str_eq(options.mount_point, "/mnt");
    ck_assert_str_eq(options.only_dir, "");
    ck_assert_str_eq(options.temp_dir, g_get_tmp_dir());
    ck_assert(options.implicit_dirs && !options.foreground && !options.anonymous_access);
    ck_assert(!options.custom_endpoint && !options.key_file && !options.billing_project);
    ck_assert(options.uid == -1 && options.gid == -1);
    ck_assert(options.file_mode == -1 && options.dir_mode == -1);
    ck_assert(options.metadata_ttl_secs == 60 && options.negative_ttl_secs == 5);
    ck_assert(options.memory_limit_mib >= 32 && options.memory_limit_mib <= 512);
    ck_assert_uint_eq(options.mount_options->len, 0);
    ck_assert(options.log.use_syslog && !options.log.file);
    ck_assert(options.log.format == LOG_FORMAT_JSON && options.log.severity == SEVERITY_INFO);
}
END_TEST

START_TEST(every_flag_reaches_its_field)
{
    accept_line("--foreground --anonymous-access --implicit-dirs=F --key-file /k --temp-dir /t "
                "--billing-project p --custom-endpoint http://[::1]:9/storage/v1/ --uid 4294967294 "
                "--gid 0 --file-mode 640 --dir-mode 0750 --metadata-cache-ttl-secs -1 "
                "--metadata-cache-negative-ttl-secs 7 --memory-limit 44 --log-file /l "
                "--log-format TEXT --log-severity Trace b /mnt");
    ck_assert(options.foreground && options.anonymous_access && !options.implicit_dirs);
    ck_assert_str_eq(options.key_file, "/k");
    ck_assert_str_eq(options.temp_dir, "/t");
    ck_assert_str_eq(options.billing_project, "p");
    ck_assert_str_eq(options.custom_endpoint, "http://[::1]:9/storage/v1/");
    ck_assert(options.uid == 4294967294 && options.gid == 0);
    ck_assert(options.file_mode == 0640 && options.dir_mode == 0750);
    ck_assert(options.metadata_ttl_secs == -1 && options.negative_ttl_secs == 7);
    ck_assert_int_eq(options.memory_limit_mib, 44);
    ck_assert_str_eq(options.log.file, "/l");
    ck_assert(options.log.format == LOG_FORMAT_TEXT && options.log.severity == SEVERITY_TRACE);
    ck_assert(!options.log.use_syslog);
}
END_TEST

static const char *const spellings[] = {
    "--uid=7 b /mnt", "--uid 7 b /mnt", "-uid=7 b /mnt",     "-uid 7 b /mnt",
    "b --uid 7 /mnt", "b /mnt -uid=7",  "--uid 7 -- b /mnt", "--uid=1 b /mnt --uid=7",
};

START_TEST(dashes_and_order_do_not_matter)
{
    setenv("POSIXLY_CORRECT", "1", 1);
    accept_line(spellings[_i]);
    ck_assert_int_eq(options.uid, 7);
    ck_assert_str_eq(options.bucket, "b");
    ck_assert_str_eq(options.mount_point, "/mnt");
}
END_TEST

START_TEST(mount_options_accumulate_one_by_one)
{
    accept_line("-o ro,,allow_other --o=max_read=4096 b /mnt -o ' noexec, nodev'");
    g_ptr_array_add(options.mount_options, NULL);
    g_autofree char *joined = g_strjoinv("|", (char **)options.mount_options->pdata);
    ck_assert_str_eq(joined, "ro|allow_other|max_read=4096|noexec|nodev");
}
END_TEST

static const char *const prefixes[][2] = {
    {"gs://b /mnt", ""},
    {"GS://b/ /mnt", ""},
    {"gs://b/a/c /mnt", "a/c/"},
    {"'gs://b/a #?%2F' /mnt", "a #?%2F/"},
    {"--only-dir=. b /mnt", ""},
    {"--only-dir= b /mnt", ""},
    {"--only-dir //a//./x/../c/ b /mnt", "a/c/"},
    {"--only-dir ../c gs://b/a /mnt", "a/c/"},
};

START_TEST(prefix_is_merged_and_normalised)
{
    accept_line(prefixes[_i][0]);
    ck_assert_str_eq(options.bucket, "b");
    ck_assert_str_eq(options.only_dir, prefixes[_i][1]);
}
END_TEST

START_TEST(paths_become_absolute)
{
    g_autofree char *key = g_build_filename(g_get_home_dir(), "key.json", NULL);

    ck_assert_int_eq(chdir("/usr"), 0);
    accept_line("--key-file=~/key.json --log-file ../log --temp-dir=t b ./mnt/");
    ck_assert_str_eq(options.key_file, key);
    ck_assert_str_eq(options.log.file, "/log");
    ck_assert_str_eq(options.temp_dir, "/usr/t");
    ck_assert_str_eq(options.mount_point, "/usr/mnt");
}
END_TEST

START_TEST(special_values_mean_what_they_do_in_gcsfuse)
{
    accept_line("--uid -5 --key-file= --custom-endpoint= --metadata-cache-ttl-secs=0 b /mnt");
    ck_assert_int_eq(options.uid, -1);
    ck_assert(!options.key_file && !options.custom_endpoint);
    ck_assert_int_eq(options.negative_ttl_secs, 0);
}
END_TEST

static const char *const refusals[][2] = {
    {"", "give a bucket and a mount point"},
    {"/mnt", "give a bucket and a mount point"},
    {"b ''", "give a bucket and a mount point"},
    {"--implicit-dirs false b /mnt", "--implicit-dirs=false"},
    {"/mnt b", "'/mnt' is not a bucket"},
    {"b/dir /mnt", "gs://NAME/PREFIX"},
    {"gs:// /mnt", "not a bucket"},
    {"s3://b /mnt", "not a bucket"},
    {"'b?x' /mnt", "not a bucket"},
    {"'b\n' /mnt", "not a bucket"},
    {"gs://b/\xff /mnt", "not a bucket"},
    {"--nope=1 b /mnt", "unknown flag --nope;"},
    {"--foregroun b /mnt", "unknown flag --foregroun;"},
    {"--log b /mnt", "unknown flag --log;"},
    {"-f b /mnt", "unknown flag -f;"},
    {"---uid=1 b /mnt", "unknown flag ---uid;"},
    {"--=1 b /mnt", "unknown flag --;"},
    {"-: b /mnt", "unknown flag -:;"},
    {"--Foreground b /mnt", "unknown flag"},
    {"--only-dir=x b /mnt --uid", "--uid needs a value"},
    {"--foreground=yes b /mnt", "'yes' for --foreground: use true or false"},
    {"--foreground= b /mnt", "use true or false"},
    {"--uid=root b /mnt", "numeric id"},
    {"--gid=4294967295 b /mnt", "numeric id"},
    {"--file-mode=648 b /mnt", "octal"},
    {"--dir-mode=1777 b /mnt", "octal"},
    {"--memory-limit=31 b /mnt", "from 32 to"},
    {"--memory-limit=1G b /mnt", "whole number"},
    {"--metadata-cache-ttl-secs=-2 b /mnt", "from -1 to"},
    {"--metadata-cache-ttl-secs=9223372037 b /mnt", "to 9223372036"},
    {"--log-severity=loud b /mnt", "use trace, debug"},
    {"--only-dir=\xff b /mnt", "UTF-8"},
    {"--custom-endpoint=localhost:9 b /mnt", "http://HOST:PORT"},
    {"--custom-endpoint=ftp://localhost b /mnt", "use a URL"},
    {"--custom-endpoint=http:// b /mnt", "use a URL"},
    {"--custom-endpoint=http://localhost:99999 b /mnt", "use a URL"},
    {"--custom-endpoint=http://localhost/?a b /mnt", "use a URL"},
};

START_TEST(bad_input_names_its_cause)
{
    ck_assert_int_eq(parse(refusals[_i][0]), OPTIONS_INVALID);
    ck_assert(g_error_matches(error, GCSFUSE_ERROR, EINVAL));
    ck_assert_msg(strstr(error->message, refusals[_i][1]), "got: %s", error->message);
}
END_TEST

static const char *const queries[][2] = {
    {"--help", "Usage: gcsfuse"},     {"-h", "Usage: gcsfuse"},
    {"b /mnt --h", "Usage: gcsfuse"}, {"--version", "gcsfuse version " GCSFUSE_VERSION " "},
    {"-v", "gcsfuse version "},
};

START_TEST(help_and_version_need_no_operands)
{
    ck_assert(freopen("out", "w", stdout));
    ck_assert_int_eq(parse(queries[_i][0]), OPTIONS_DONE);
    ck_assert_int_eq(fflush(stdout), 0);
    g_autofree char *printed = scratch_read("out");
    ck_assert(g_str_has_prefix(printed, queries[_i][1]));
}
END_TEST

START_TEST(help_names_every_flag_within_80_columns)
{
    FILE *out = fopen("help", "w");

    help_print(out);
    ck_assert_int_eq(fclose(out), 0);
    g_autofree char *help = scratch_read("help");
    for (const struct flag *const *row = flag_table(); *row; row++) {
        g_autofree char *word = g_strdup_printf("-%s ", (*row)->name);
        ck_assert_msg(strstr(help, word), "the help lacks %s", word);
    }
    ck_assert(!g_regex_match_simple("[^\n]{81}", help, 0, 0));
}
END_TEST

/* Run from the top of the source tree, as make does. */
START_TEST(man_page_has_an_entry_for_each_flag_and_no_other)
{
    g_autofree char *page = scratch_read("man/gcsfuse.1");
    g_autoptr(GString) text = g_string_new(page);

    g_string_replace(text, "\\-", "-", 0);
    for (const struct flag *const *row = flag_table(); *row; row++) {
        g_autofree char *entry = g_strdup_printf("\n.TP\n.BI? --?%s[ \n]", (*row)->name);
        ck_assert_msg(g_regex_match_simple(entry, text->str, 0, 0), "man/gcsfuse.1 lacks --%s",
                      (*row)->name);
    }
    g_auto(GStrv) pieces = g_regex_split_simple("\n.TP\n.BI? -", text->str, 0, 0);
    ck_assert_uint_eq(g_strv_length(pieces) - 1, g_strv_length((char **)flag_table()));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("options");
    TCase *parsing = tcase_create("parsing");
    TCase *manual = tcase_create("manual");

    tcase_add_checked_fixture(parsing, scratch_enter, scratch_leave);
    tcase_add_checked_fixture(parsing, NULL, forget);
    tcase_add_test(parsing, defaults_need_no_flags);
    tcase_add_test(parsing, every_flag_reaches_its_field);
    tcase_add_loop_test(parsing, dashes_and_order_do_not_matter, 0, G_N_ELEMENTS(spellings));
    tcase_add_test(parsing, mount_options_accumulate_one_by_one);
    tcase_add_loop_test(parsing, prefix_is_merged_and_normalised, 0, G_N_ELEMENTS(prefixes));
    tcase_add_test(parsing, paths_become_absolute);
    tcase_add_test(parsing, special_values_mean_what_they_do_in_gcsfuse);
    tcase_add_loop_test(parsing, bad_input_names_its_cause, 0, G_N_ELEMENTS(refusals));
    tcase_add_loop_test(parsing, help_and_version_need_no_operands, 0, G_N_ELEMENTS(queries));
    tcase_add_test(parsing, help_names_every_flag_within_80_columns);
    tcase_add_test(manual, man_page_has_an_entry_for_each_flag_and_no_other);
    suite_add_tcase(suite, parsing);
    suite_add_tcase(suite, manual);
    return suite;
}

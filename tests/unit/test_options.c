#include "base/error.h"
#include "base/units.h"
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
    accept_line("--foreground --implicit-dirs=F --key-file /k --temp-dir /t "
                "--billing-project p --custom-endpoint http://[::1]:9/storage/v1/ --uid 4294967294 "
                "--gid 0 --file-mode 640 --dir-mode 0750 --metadata-cache-ttl-secs -1 "
                "--metadata-cache-negative-ttl-secs 7 --memory-limit 44 --log-file /l "
                "--log-format TEXT --log-severity Trace b /mnt");
    ck_assert(options.foreground && !options.implicit_dirs);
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
    {"gs://b", "give a bucket and a mount point"},
    {"--check", "give a bucket;"},
    {"--forground b /mnt", "did you mean --foreground?"},
    {"--key_file=k b /mnt", "did you mean --key-file?"},
    {"--debug-fuse b /mnt", "did you mean --debug_fuse?"},
    {"--negative-ttl b /mnt", "did you mean --metadata-cache-negative-ttl-secs?"},
    {"--zzzzzz b /mnt", "--help` lists"},
    {"--max-retry-sleep=30 b /mnt", "with its unit"},
    {"--max-retry-sleep= b /mnt", "with its unit"},
    {"--max-retry-sleep=1d b /mnt", "with its unit"},
    {"--max-retry-sleep=9999999h b /mnt", "at most"},
    {"--retry-multiplier=0.5 b /mnt", "at least 1"},
    {"--limit-ops-per-sec=nan b /mnt", "use a number"},
    {"--write-block-size-mb=0.3 b /mnt", "multiple of 0.25"},
    {"--profile=fast b /mnt", "use one of aiml-training,"},
    {"'--app-name=a\r\nb' b /mnt", "control characters"},
    {"'--file-cache-include-regex=(' b /mnt", "regular expression"},
    {"--token-url=/socket b /mnt", "unix://"},
    {"--token-url=htp://h/?key=secret b /mnt", "value '...' for --token-url"},
    {"--max-background=many b /mnt", "whole number"},
    {"--enable-dummy-io b /mnt", "--enable-dummy-io is not supported"},
    {"--enable-rapid-writes b /mnt", "not supported"},
    {"--enable-experimental-shared-chunk-cache b /mnt", "not supported"},
    {"--client-protocol=httpmtls b /mnt", "client certificate"},
    {"b ''", "give a bucket and a mount point"},
    {"--implicit-dirs false b /mnt", "--implicit-dirs=false"},
    {"/mnt b", "'/mnt' is not a bucket"},
    {"b/dir /mnt", "gs://NAME/PREFIX"},
    {"gs:// /mnt", "not a bucket"},
    {"az://b /mnt", "not a bucket"},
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
    {"--log-severity=loud b /mnt", "use one of trace, debug"},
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

START_TEST(help_fits_a_screen_and_the_long_help_names_every_flag)
{
    FILE *out = fopen("help", "w");

    help_print(out);
    ck_assert_int_eq(fflush(out), 0);
    g_autofree char *screen = scratch_read("help");
    ck_assert(!g_regex_match_simple("(.*\n){24}", screen, 0, 0));

    help_print_all(out);
    ck_assert_int_eq(fclose(out), 0);
    g_autofree char *help = scratch_read("help");
    for (const struct flag *const *row = flag_table(); *row; row++) {
        g_autofree char *line = g_strdup_printf("\n  --?%s[ ,\n]", (*row)->name);
        ck_assert_msg(g_regex_match_simple(line, help, 0, 0), "the help lacks %s", (*row)->name);
    }
    ck_assert(!g_regex_match_simple("[^\n]{81}", help, 0, 0));
}
END_TEST

/* Run from the top of the source tree, as make does. */
static GString *read_manual(const char *path)
{
    g_autofree char *page = scratch_read(path);
    GString *text = g_string_new(page);

    g_string_replace(text, "\\-", "-", 0);
    return text;
}

START_TEST(man_pages_name_each_flag_and_key_and_no_other_flag)
{
    g_autoptr(GString) flags = read_manual("man/gcsfuse.1");
    g_autoptr(GString) keys = read_manual("man/gcsfuse-config.5");

    for (const struct flag *const *row = flag_table(); *row; row++) {
        const struct flag *flag = *row;
        g_autofree char *entry =
            g_strdup_printf(flag->offset ? "\n.TP\n.BI? --?%s[ \n]" : "--%s[ ,.\n]", flag->name);
        ck_assert_msg(g_regex_match_simple(entry, flags->str, 0, 0), "no --%s", flag->name);
        g_autofree char *key = g_strdup_printf("\n.B %s\n--?%s\n", flag->key ?: "", flag->name);
        ck_assert_msg(!flag->key || g_regex_match_simple(key, keys->str, 0, 0), "no %s", key);
    }
    static const char *const of_commands[] = {"json",  "replace", "allow-gaps", "pin",     "status",
                                              "evict", "from",    "generation", "dry-run", NULL};
    g_auto(GStrv) pieces = g_regex_split_simple("--([\\w-]+)", flags->str, 0, 0);
    for (unsigned i = 1; i < g_strv_length(pieces); i += 2)
        ck_assert_msg(flag_by_name(pieces[i]) || g_strv_contains(of_commands, pieces[i]),
                      "--%s is not a flag", pieces[i]);
}
END_TEST

START_TEST(the_sample_config_is_valid)
{
    accept_line("--config-file contrib/config.yaml b /mnt");
    ck_assert(options.log.format == LOG_FORMAT_TEXT && options.ignored->len == 0);
    forget();
}
END_TEST

START_TEST(operands_may_be_left_out)
{
    accept_line("/dev/fd/3");
    ck_assert(!options.bucket && options.mount_fd == 3);
    accept_line("--enable-mount-retries _ /dev/fd/x");
    ck_assert(!options.bucket && options.mount_fd == -1 && !options.retry.at_mount);
    accept_line("--check b");
    ck_assert(options.check && g_str_equal(options.bucket, "b") && !options.mount_point);
}
END_TEST

START_TEST(the_mount_helper_can_look_up_a_flag)
{
    bool is_switch;

    ck_assert_str_eq(options_flag_name("debug-fuse", &is_switch), "debug_fuse");
    ck_assert(is_switch);
    ck_assert_str_eq(options_flag_name("config_file", &is_switch), "config-file");
    ck_assert(!is_switch && !options_flag_name("allow_other", NULL));
}
END_TEST

#define C "--config-file c "

/* Flags, the config file "c", and the value that a field of 64 bits then has. */
static const struct {
    const char *flags, *config;
    size_t offset;
    int64_t value;
} outcomes[] = {
    {"--max-retry-sleep 1h30m", "", FIELD(retry.max_sleep), 90 * MINUTE},
    {"--max-retry-sleep 1.5s2ms1ns", "", FIELD(retry.max_sleep), 1502001},
    {"--max-retry-sleep 0", "", FIELD(retry.max_sleep), 0},
    {"--profile aiml-training", "", FIELD(metadata_ttl_secs), -1},
    {"--profile aiml-training", "", FIELD(ceilings.metadata_bytes), NO_CEILING},
    {"", "profile: aiml-serving", FIELD(kernel_list_ttl_secs), -1},
    {"--disable-autoconfig", "profile: aiml-serving", FIELD(metadata_ttl_secs), 60},
    {"--machine-type a3-highgpu-8g", "", FIELD(negative_ttl_secs), 0},
    {"--machine-type n2-standard-2", "", FIELD(negative_ttl_secs), 5},
    {"--profile aiml-serving", "metadata-cache: {ttl-secs: 7}", FIELD(metadata_ttl_secs), 7},
    {"--metadata-cache-ttl-secs 8", "metadata-cache.ttl-secs: 7", FIELD(metadata_ttl_secs), 8},
    {"--stat-cache-ttl 1500ms --profile aiml-serving", "", FIELD(metadata_ttl_secs), 2},
    {"--stat-cache-ttl 1h", "", FIELD(metadata_ttl_secs), 60},
    {"--type-cache-ttl 1s --metadata-cache-ttl-secs 9", "", FIELD(metadata_ttl_secs), 9},
    {"--stat-cache-max-size-mb 0", "", FIELD(metadata_ttl_secs), 0},
    {"--stat-cache-capacity 20460", "", FIELD(ceilings.metadata_bytes), 34 * MIB},
    {"--stat-cache-capacity 1 --stat-cache-max-size-mb 5", "", FIELD(ceilings.metadata_bytes),
     5 * MIB},
    {"--read-block-size-mb 1", "", FIELD(ceilings.read_ahead_bytes), NO_CEILING},
    {"--read-global-max-blocks 2", "", FIELD(ceilings.read_ahead_bytes), 32 * MIB},
    {"--read-global-max-blocks 9223372036854775807", "", FIELD(ceilings.read_ahead_bytes),
     NO_CEILING},
    {"--write-global-max-blocks 3", "write: {block-size-mb: 0.25}",
     FIELD(ceilings.write_buffer_bytes), 768 * KIB},
    {"--max-conns-per-host 0", "", FIELD(ceilings.connections), NO_CEILING},
    {"", "\xef\xbb\xbf# note\r\n\r\nFile-System:\r\n  UID: \"7\" # me\r\n", FIELD(uid), 7},
    {"", "---\nlogging:\nfile-system: {uid: ~}\n---\n", FIELD(uid), -1},
    {"", "file-system: {uid: &id 7, gid: *id}", FIELD(gid), 7},
    {"", "file-system: {<<: {uid: 1, gid: 2}, uid: 3}", FIELD(uid), 3},
    {"", "file-system: {<<: [{uid: 1}, {gid: 2}], uid: 3}", FIELD(gid), 2},
    {"", "file-system: {file-mode: 0640}", FIELD(file_mode), 0640},
    {"", "file-system: {file-mode: '640'}", FIELD(file_mode), 0640},
    {"", "file-system: {file-mode: 420}", FIELD(file_mode), 0644},
};

START_TEST(sources_combine_as_in_gcsfuse)
{
    g_autofree char *line = g_strconcat(C "b /mnt ", outcomes[_i].flags, NULL);

    scratch_write("c", outcomes[_i].config);
    accept_line(line);
    ck_assert_int_eq(G_STRUCT_MEMBER(int64_t, &options, outcomes[_i].offset), outcomes[_i].value);
}
END_TEST

START_TEST(flags_replace_lists_and_old_names_reach_new_fields)
{
    scratch_write("c", "file-system: {fuse-options: [ro, 'a,b'], o-direct: yes}\n"
                       "dummy-io: {enable: true}\ndebug: {gcs: 'True'}");
    accept_line(C "--enable-dummy-io=false --log-severity=off b /mnt");
    ck_assert(options.mount_options->len == 3 && options.o_direct);
    ck_assert(options.log.severity == SEVERITY_TRACE);
    accept_line(C "--enable-dummy-io=0 -o noexec --endpoint http://h --key-file k --token-url "
                  "unix:///s b /mnt");
    ck_assert(options.mount_options->len == 1 && options.token_url && !options.key_file);
    ck_assert_str_eq(options.custom_endpoint, "http://h");
    accept_line("--anonymous-access --key-file k --token-url unix:///s b /mnt");
    ck_assert(options.anonymous_access && !options.token_url && !options.key_file);
}
END_TEST

static const char *sample_value(const struct flag *flag)
{
    if (flag->choices)
        return flag->choices[1];
    if (flag->type == &flag_url || flag->type == &flag_token_url)
        return "http://localhost";
    if (flag->type == &flag_format)
        return "text";
    return flag->type == &flag_bool ? "false" : flag->type == &flag_duration ? "1s" : "040";
}

START_TEST(every_key_sets_its_own_flag_and_ignored_ones_are_listed)
{
    for (const struct flag *const *row = flag_table(); *row; row++) {
        const struct flag *flag = *row;
        ck_assert_ptr_eq(flag_by_name(flag->name), flag);
        ck_assert(flag->offset || flag->new_name || flag->ignored || flag->refused);
        if (!flag->key)
            continue;
        g_autofree char *config = g_strdup_printf("%s: %s", flag->key, sample_value(flag));
        const struct flag *target = flag_by_name(flag->new_name ?: flag->name);
        scratch_write("c", config);
        accept_line(C "b /mnt");
        ck_assert_msg(options_is_set(&options, target->name), "%s", config);
        ck_assert_uint_eq(options.ignored->len, target->ignored != NULL);
    }
}
END_TEST

static const char *const bad_configs[][2] = {
    {"logging:\n  severty: info",
     "/c:2: unknown key logging.severty; did you mean logging.severity?"},
    {"loging:\n  format: text", "did you mean logging.format?"},
    {"log-file: /l", "did you mean logging.file-path?"},
    {"file-system:\n\n  uid: me", "'me' for file-system.uid ("},
    {"file-system:\n\n  uid: me", "/c:3): use a numeric id"},
    {"file-system:\n  dir-mode: 755", "/c:2: file-system.dir-mode is 755, which YAML reads as"},
    {"only-dir: a\nOnly-Dir: b", "/c:2: only-dir is already set on line 1"},
    {"only-dir: [a]", "only-dir takes a single value"},
    {"only-dir: \"a\\0b\"", "NUL"},
    {"logging: debug", "logging must hold"},
    {"logging:\n\tformat: text", "/c:2: not valid YAML: indent with spaces"},
    {"\n\napp-name: caf\xe9 x", "/c:3: invalid"},
    {"app-name: a\n---\napp-name: b", "/c:3: a second document"},
    {"[[[[[[[[[[[[[[[[[[", "nested more than"},
    {"&a {<<: *a}", "merged more than"},
    {"<<: [&a {}, &b {<<: [*a,*a,*a,*a,*a,*a,*a,*a]}, &c {<<: [*b,*b,*b,*b,*b,*b,*b,*b]},"
     " &d {<<: [*c,*c,*c,*c,*c,*c,*c,*c]}, &e {<<: [*d,*d,*d,*d,*d,*d,*d,*d]}, *e, *e]",
     "each use of an alias"},
};

START_TEST(a_bad_config_file_names_the_place)
{
    scratch_write("c", bad_configs[_i][0]);
    ck_assert_int_eq(parse(C "b /mnt"), OPTIONS_INVALID);
    ck_assert_msg(strstr(error->message, bad_configs[_i][1]), "got: %s", error->message);
}
END_TEST

START_TEST(a_config_file_may_fill_one_mib)
{
    g_autofree char *comment = g_strnfill(MIB + 1, '#');

    scratch_write("c", comment + 1);
    accept_line(C "b /mnt");
    scratch_write("c", comment);
    ck_assert_int_eq(parse(C "b /mnt"), OPTIONS_INVALID);
    ck_assert(g_error_matches(error, GCSFUSE_ERROR, EFBIG));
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
    tcase_add_test(parsing, help_fits_a_screen_and_the_long_help_names_every_flag);
    tcase_add_test(parsing, operands_may_be_left_out);
    tcase_add_test(parsing, the_mount_helper_can_look_up_a_flag);
    tcase_add_loop_test(parsing, sources_combine_as_in_gcsfuse, 0, G_N_ELEMENTS(outcomes));
    tcase_add_test(parsing, flags_replace_lists_and_old_names_reach_new_fields);
    tcase_add_test(parsing, every_key_sets_its_own_flag_and_ignored_ones_are_listed);
    tcase_add_loop_test(parsing, a_bad_config_file_names_the_place, 0, G_N_ELEMENTS(bad_configs));
    tcase_add_test(parsing, a_config_file_may_fill_one_mib);
    tcase_add_test(manual, man_pages_name_each_flag_and_key_and_no_other_flag);
    tcase_add_test(manual, the_sample_config_is_valid);
    tcase_set_timeout(parsing, 30);
    suite_add_tcase(suite, parsing);
    suite_add_tcase(suite, manual);
    return suite;
}

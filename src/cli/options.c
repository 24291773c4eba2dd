#include "cli/options.h"

#include "base/error.h"
#include "cli/flag.h"
#include "cli/help.h"
#include "cli/memory_limit.h"

#include <getopt.h>
#include <unistd.h>

#define USAGE "usage: gcsfuse [flags] BUCKET DIR"
#define BUCKET_SCHEME "gs://"

static bool set_flag(struct options *options, const struct flag *flag, const char *text,
                     GError **error)
{
    if (flag->type->parse(flag, text, (char *)options + flag->offset, error))
        return true;
    g_prefix_error(error, "invalid value '%s' for --%s: ", text, flag->name);
    return false;
}

static void set_defaults(struct options *options)
{
    *options = (struct options){
        .mount_options = g_ptr_array_new_with_free_func(g_free),
        .uid = -1,
        .gid = -1,
        .file_mode = -1,
        .dir_mode = -1,
    };
    for (const struct flag *flag = flag_table; flag < flag_table + flag_count; flag++) {
        if (flag->default_text && !set_flag(options, flag, flag->default_text, NULL))
            g_error("the default of --%s is invalid", flag->name);
    }
}

static struct option *getopt_table(void)
{
    struct option *table = g_new0(struct option, 2 * flag_count + 1);
    struct option *next = table;

    for (const struct flag *flag = flag_table; flag < flag_table + flag_count; flag++) {
        int argument = flag->value_name ? required_argument : optional_argument;
        *next++ = (struct option){flag->name, argument};
        if (flag->alias)
            *next++ = (struct option){flag->alias, argument};
    }
    return table;
}

/* The flag that `spelling` names exactly, after one dash or two. getopt would also take an
 * abbreviation, whose meaning could change whenever a flag is added. */
static const struct flag *find_flag(const char *spelling)
{
    const char *name = spelling + (g_str_has_prefix(spelling, "--") ? 2 : 1);

    for (const struct flag *flag = flag_table; flag < flag_table + flag_count; flag++) {
        if (g_str_equal(name, flag->name) || g_strcmp0(name, flag->alias) == 0)
            return flag;
    }
    return NULL;
}

/* Applies the flag in `word`, for which getopt found `value` or none. */
static bool apply_flag(struct options *options, const char *word, const char *value, GError **error)
{
    g_autofree char *spelling = g_strndup(word, strcspn(word, "="));
    const struct flag *flag = find_flag(spelling);

    if (!flag)
        return fail_with(error, EINVAL, "unknown flag %s; `gcsfuse --help` lists the flags",
                         spelling);
    if (!value && flag->value_name)
        return fail_with(error, EINVAL, "%s needs a value, as in %s %s", spelling, spelling,
                         flag->value_name);
    return set_flag(options, flag, value ?: "true", error);
}

static bool read_arguments(struct options *options, int argc, char **argv, GPtrArray *operands,
                           GError **error)
{
    g_autofree struct option *table = getopt_table();

    optind = 0; /* start afresh */
    for (;;) {
        /* "-:" keeps the words in order, reports an operand as 1 and prints no errors. */
        const char *word = argv[MIN(MAX(optind, 1), argc)];
        int found = getopt_long_only(argc, argv, "-:", table, NULL);
        if (found == -1)
            break;
        if (found == 1)
            g_ptr_array_add(operands, optarg);
        else if (!apply_flag(options, word, optarg, error))
            return false;
    }
    while (optind < argc) /* after "--" */
        g_ptr_array_add(operands, argv[optind++]);
    return true;
}

/* "" or "a/b/", with no empty, "." or ".." component. */
static char *normalise_prefix(const char *prefix)
{
    g_autofree char *path = g_canonicalize_filename(prefix + strspn(prefix, "/"), "/");

    return g_strconcat(path + 1, path[1] ? "/" : "", NULL);
}

/* Wider than the service's rule, so that it stays the judge of what exists. */
static bool is_bucket_name(const char *name)
{
    return g_regex_match_simple("^[[:alnum:]][[:alnum:]._:-]{0,221}\\z", name, G_REGEX_RAW, 0);
}

static bool set_bucket(struct options *options, const char *operand, GError **error)
{
    bool is_url = g_ascii_strncasecmp(operand, BUCKET_SCHEME, strlen(BUCKET_SCHEME)) == 0;
    const char *name = is_url ? operand + strlen(BUCKET_SCHEME) : operand;
    const char *prefix = name + (is_url ? strcspn(name, "/") : strlen(name));

    options->bucket = g_strndup(name, prefix - name);
    if (!is_bucket_name(options->bucket) || !g_utf8_validate(prefix, -1, NULL))
        return fail_with(error, EINVAL,
                         "'%s' is not a bucket; give NAME or gs://NAME/PREFIX, then the directory",
                         operand);

    g_autofree char *outer = normalise_prefix(prefix);
    g_autofree char *inner = normalise_prefix(options->only_dir ?: "");
    g_free(options->only_dir);
    options->only_dir = g_strconcat(outer, inner, NULL);
    return true;
}

static bool set_operands(struct options *options, const GPtrArray *operands, GError **error)
{
    char **words = (char **)operands->pdata;

    if (operands->len > 2)
        return fail_with(error, EINVAL,
                         "expected 2 arguments but got %u ('%s', '%s', '%s'%s); " USAGE
                         ", and a switch takes its value after '=', as in --implicit-dirs=false",
                         operands->len, words[0], words[1], words[2],
                         operands->len > 3 ? ", ..." : "");
    if (operands->len < 2 || !*words[1])
        return fail_with(error, EINVAL, "give a bucket and a mount point; " USAGE);
    options->mount_point = flag_absolute_path(words[1]);
    return set_bucket(options, words[0], error);
}

/* Fills in what depends on the machine or on another flag. */
static void derive_settings(struct options *options)
{
    if (!options->temp_dir)
        options->temp_dir = flag_absolute_path(g_get_tmp_dir());
    if (!options->memory_limit_mib)
        options->memory_limit_mib = memory_limit_default_mib(
            "/", (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    if (options->metadata_ttl_secs == 0)
        options->negative_ttl_secs = 0;
    options->log.use_syslog = !options->foreground;
    options->log.mount_name = options->bucket;
}

enum options_outcome options_parse(struct options *options, int argc, char **argv, GError **error)
{
    g_autoptr(GPtrArray) operands = g_ptr_array_new();

    set_defaults(options);
    if (!read_arguments(options, argc, argv, operands, error))
        return OPTIONS_INVALID;
    if (options->show_help) {
        help_print(stdout);
        return OPTIONS_DONE;
    }
    if (options->show_version) {
        puts("gcsfuse version " GCSFUSE_VERSION " (gcsfuse-c)");
        return OPTIONS_DONE;
    }
    if (!set_operands(options, operands, error))
        return OPTIONS_INVALID;
    derive_settings(options);
    return OPTIONS_RUN;
}

void options_clear(struct options *options)
{
    for (const struct flag *flag = flag_table; flag < flag_table + flag_count; flag++) {
        if (flag->type->clear)
            flag->type->clear((char *)options + flag->offset);
    }
    g_free(options->bucket);
    g_free(options->mount_point);
    *options = (struct options){0};
}

#include "cli/options.h"

#include "base/error.h"
#include "base/path.h"
#include "cli/config_file.h"
#include "cli/dependent_settings.h"
#include "cli/help.h"
#include "cli/settings.h"
#include "cli/sidecar.h"

#include <getopt.h>

#define USAGE "usage: gcsfuse [flags] [BUCKET] DIR"

#define DYNAMIC_BUCKET "_"

static struct option *getopt_table(void)
{
    GArray *table = g_array_new(true, false, sizeof(struct option));

    for (const struct flag *const *row = flag_table(); *row; row++) {
        struct option option = {(*row)->name,
                                flag_value_name(*row) ? required_argument : optional_argument};
        g_array_append_val(table, option);
        option.name = (*row)->alias;
        if (option.name)
            g_array_append_val(table, option);
    }
    return (struct option *)g_array_free(table, false);
}

static bool fail_unknown(const char *spelling, GError **error)
{
    const char *nearest = flag_nearest_name(spelling + strspn(spelling, "-"));

    if (nearest)
        return fail_with(error, EINVAL, "unknown flag %s; did you mean --%s?", spelling, nearest);
    return fail_with(error, EINVAL, "unknown flag %s; `gcsfuse --help` lists the flags", spelling);
}

/* Applies the flag in `word`, for which getopt found `value` or none. The name must be exact:
 * getopt would also take an abbreviation, whose meaning could change whenever a flag is added. */
static bool apply_flag(struct options *options, const char *word, const char *value, GError **error)
{
    g_autofree char *spelling = g_strndup(word, strcspn(word, "="));
    const struct flag *flag = flag_by_name(spelling + (g_str_has_prefix(spelling, "--") ? 2 : 1));

    if (!flag)
        return fail_unknown(spelling, error);
    if (!value && flag_value_name(flag))
        return fail_with(error, EINVAL, "%s needs a value, as in %s %s", spelling, spelling,
                         flag_value_name(flag));
    return settings_apply(options, flag, value ?: "true", SOURCE_FLAG, spelling, error);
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

bool options_is_bucket_url(const char *operand)
{
    return g_regex_match_simple("^(gs|s3a?)://", operand, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

static bool set_bucket(struct options *options, const char *operand, GError **error)
{
    bool is_url = options_is_bucket_url(operand);
    const char *name = is_url ? strstr(operand, "://") + strlen("://") : operand;
    const char *prefix = name + (is_url ? strcspn(name, "/") : strlen(name));

    options->s3 = is_url && g_ascii_tolower(*operand) == 's';
    if (!g_str_equal(operand, DYNAMIC_BUCKET))
        options->bucket = g_strndup(name, prefix - name);
    if ((options->bucket && !is_bucket_name(options->bucket)) || !g_utf8_validate(prefix, -1, NULL))
        return fail_with(error, EINVAL,
                         "'%s' is not a bucket; give NAME, gs://NAME/PREFIX or s3://NAME/PREFIX, "
                         "then the directory",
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
    if (options->check && operands->len == 0)
        return fail_with(error, EINVAL,
                         "give a bucket; usage: gcsfuse --check [flags] BUCKET [DIR]");
    if (options->check && operands->len == 1)
        return set_bucket(options, words[0], error);

    const char *directory = operands->len ? words[operands->len - 1] : "";
    if (!*directory || options_is_bucket_url(directory))
        return fail_with(error, EINVAL, "give a bucket and a mount point; " USAGE);
    options->mount_point = flag_absolute_path(directory);
    options->mount_fd = path_descriptor(options->mount_point);
    return set_bucket(options, operands->len == 2 ? words[0] : DYNAMIC_BUCKET, error);
}

static bool print_information(const struct option_inputs *inputs)
{
    if (inputs->help_all)
        help_print_all(stdout);
    else if (inputs->help)
        help_print(stdout);
    else if (inputs->version)
        puts("gcsfuse version " GCSFUSE_VERSION " (gcsfuse-c)");
    return inputs->help_all || inputs->help || inputs->version;
}

static enum options_outcome read_settings(struct options *options, int argc, char **argv,
                                          GPtrArray *operands, GError **error)
{
    settings_init(options);
    if (!read_arguments(options, argc, argv, operands, error))
        return OPTIONS_INVALID;
    if (print_information(&options->inputs))
        return OPTIONS_DONE;
    if (options->inputs.config_file &&
        !config_file_read(options, options->inputs.config_file, error))
        return OPTIONS_INVALID;
    return settings_review(options, error) ? OPTIONS_RUN : OPTIONS_INVALID;
}

enum options_outcome options_parse(struct options *options, int argc, char **argv, GError **error)
{
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    enum options_outcome outcome = read_settings(options, argc, argv, operands, error);

    if (outcome == OPTIONS_RUN && !set_operands(options, operands, error))
        outcome = OPTIONS_INVALID;
    if (outcome == OPTIONS_RUN)
        resolve_dependent_settings(options);
    if (outcome == OPTIONS_INVALID)
        sidecar_reword_usage(argc, argv, error);
    return outcome;
}

enum options_outcome options_parse_flags(struct options *options, int argc, char **argv,
                                         GPtrArray *operands, GError **error)
{
    enum options_outcome outcome = read_settings(options, argc, argv, operands, error);

    if (outcome == OPTIONS_RUN)
        resolve_dependent_settings(options);
    return outcome;
}

void options_inherit(const char *dir, const GString *config_text)
{
    flag_base_dir = dir;
    config_file_stand_in = config_text;
}

void options_clear(struct options *options)
{
    if (options->inputs.config_text)
        g_string_free(options->inputs.config_text, TRUE);
    settings_clear(options);
    g_free(options->bucket);
    g_free(options->mount_point);
    *options = (struct options){0};
}

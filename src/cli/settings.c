#include "cli/settings.h"

#include "base/error.h"

struct setting {
    enum setting_source source;
    char *origin;
    /* The value of a flag that has no field. */
    union {
        bool is_on;
        int choice;
        int64_t integer;
        double number;
        void *pointer;
    } spare;
};

static void *field_of(struct options *options, const struct flag *flag, struct setting *setting)
{
    return flag->offset ? (char *)options + flag->offset : (void *)&setting->spare;
}

static struct setting *setting_of(const struct options *options, const struct flag *flag)
{
    return g_hash_table_lookup(options->inputs.settings, flag);
}

void settings_init(struct options *options)
{
    *options = (struct options){
        .mount_fd = -1,
        .mount_options = g_ptr_array_new_with_free_func(g_free),
        .uid = -1,
        .gid = -1,
        .file_mode = -1,
        .dir_mode = -1,
        .ceilings = {NO_CEILING, NO_CEILING, NO_CEILING, NO_CEILING, NO_CEILING, NO_CEILING,
                     NO_CEILING},
        .ignored = g_array_new(false, false, sizeof(struct ignored_flag)),
        .inputs = {.settings = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                   .stat_cache_mib = NO_CEILING,
                   .read_blocks = NO_CEILING,
                   .write_blocks = NO_CEILING},
    };
    for (const struct flag *const *row = flag_table(); *row; row++) {
        const struct flag *flag = *row;
        g_hash_table_insert(options->inputs.settings, (void *)flag, g_new0(struct setting, 1));
        if (flag->default_text &&
            !settings_apply(options, flag, flag->default_text, SOURCE_DEFAULT, flag->name, NULL))
            g_error("the default of --%s is invalid", flag->name);
    }
}

void settings_clear(struct options *options)
{
    if (!options->inputs.settings)
        return;
    for (const struct flag *const *row = flag_table(); *row; row++) {
        struct setting *setting = setting_of(options, *row);
        if ((*row)->type->clear)
            (*row)->type->clear(field_of(options, *row, setting));
        g_free(setting->origin);
    }
    g_hash_table_unref(options->inputs.settings);
    g_array_unref(options->ignored);
}

bool settings_apply(struct options *options, const struct flag *flag, const char *text,
                    enum setting_source source, const char *origin, GError **error)
{
    if (flag->new_name)
        flag = flag_by_name(flag->new_name);

    struct setting *setting = setting_of(options, flag);
    if (setting->source > source)
        return true;
    if (!flag->type->parse(flag, text, field_of(options, flag, setting), error)) {
        /* A token server's URL may hold a secret. */
        g_prefix_error(error, "invalid value '%.*s' for %s: ", SHOWN_BYTES,
                       flag->type == &flag_token_url ? "..." : text, origin);
        return false;
    }
    setting->source = source;
    g_free(setting->origin);
    setting->origin = g_strdup(origin);
    return true;
}

bool options_is_set(const struct options *options, const char *name)
{
    return setting_of(options, flag_by_name(name))->source >= SOURCE_CONFIG;
}

/* Whether the value is anything but false, zero, empty or the first choice. */
static bool is_on(const struct flag *flag, const void *field)
{
    if (flag->type == &flag_bool)
        return *(const bool *)field;
    if (flag->type == &flag_choice)
        return *(const int *)field != 0;
    if (flag->type == &flag_number)
        return *(const double *)field > 0;
    return flag->type->clear ? *(void *const *)field != NULL : *(const int64_t *)field != 0;
}

static bool is_refused(const struct flag *flag, const struct setting *setting)
{
    if (!flag->refused)
        return false;
    return flag->choices ? !flag->choices[setting->spare.choice + 1] : setting->spare.is_on;
}

/* -o read_ahead_kb=N is no option of FUSE's, but another way to say --max-read-ahead-kb. */
static bool take_read_ahead_option(struct options *options, GError **error)
{
    bool overruled = options_is_set(options, "max-read-ahead-kb");

    for (unsigned i = 0; i < options->mount_options->len;) {
        g_auto(GStrv) parts = g_strsplit(options->mount_options->pdata[i], "=", 2);

        if (g_strcmp0(parts[0], "read_ahead_kb") != 0) {
            i++;
            continue;
        }
        if (!overruled && !settings_apply(options, flag_by_name("max-read-ahead-kb"),
                                          parts[1] ?: "", SOURCE_FLAG, "-o read_ahead_kb", error))
            return false;
        g_ptr_array_remove_index(options->mount_options, i);
    }
    return true;
}

/* libfuse 3.17 refuses -o atime, which does no more than undo an earlier noatime. */
static void take_atime_option(GPtrArray *options)
{
    bool undone = false;

    for (unsigned i = options->len; i-- > 0;) {
        bool undoes = g_str_equal(options->pdata[i], "atime");

        undone |= undoes;
        if (undoes || (undone && g_str_equal(options->pdata[i], "noatime")))
            g_ptr_array_remove_index(options, i);
    }
}

bool settings_review(struct options *options, GError **error)
{
    take_atime_option(options->mount_options);
    if (!take_read_ahead_option(options, error))
        return false;
    for (const struct flag *const *row = flag_table(); *row; row++) {
        const struct flag *flag = *row;
        struct setting *setting = setting_of(options, flag);

        if (setting->source < SOURCE_CONFIG)
            continue;
        if (is_refused(flag, setting))
            return fail_with(error, EINVAL, "%s is not supported as %s: %s", setting->origin,
                             flag_refused_value(flag), flag->refused);
        if (flag->ignored) {
            bool is_missed = flag->is_missed && is_on(flag, field_of(options, flag, setting));
            struct ignored_flag ignored = {flag->name, flag->ignored, is_missed};
            g_array_append_val(options->ignored, ignored);
        }
    }
    return true;
}

void options_log_ignored(const struct options *options)
{
    for (unsigned i = 0; i < options->ignored->len; i++) {
        const struct ignored_flag *flag = &g_array_index(options->ignored, struct ignored_flag, i);
        enum log_severity severity = flag->is_missed ? SEVERITY_WARNING : SEVERITY_INFO;

        log_at(severity, "--%s has no effect: %s", flag->name, flag->reason);
    }
}

#include "base/error.h"
#include "cli/flag.h"

#include <inttypes.h>

/* The position of `text` among `words` in any letter case, or -1. */
static int find_word(const char *text, const char *const *words)
{
    for (int i = 0; words[i]; i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0)
            return i;
    }
    return -1;
}

static bool parse_bool(const struct flag *flag, const char *text, void *field, GError **error)
{
    bool is_true = find_word(text, (const char *[]){"true", "t", "1", NULL}) >= 0;

    if (!is_true && find_word(text, (const char *[]){"false", "f", "0", NULL}) < 0)
        return fail_with(error, EINVAL, "use true or false");
    *(bool *)field = is_true;
    return true;
}

static bool parse_integer(const struct flag *flag, const char *text, void *field, GError **error)
{
    return g_ascii_string_to_signed(text, 10, flag->min, flag->max, field, NULL) ||
           fail_with(error, EINVAL, "use a whole number from %" PRId64 " to %" PRId64, flag->min,
                     flag->max);
}

static bool parse_id(const struct flag *flag, const char *text, void *field, GError **error)
{
    gint64 id;

    /* The kernel keeps UINT32_MAX to mean "no id". */
    if (!g_ascii_string_to_signed(text, 10, INT64_MIN, UINT32_MAX - 1, &id, NULL))
        return fail_with(error, EINVAL, "use a numeric id, as `id` prints it");
    *(int64_t *)field = MAX(id, -1);
    return true;
}

static bool parse_mode(const struct flag *flag, const char *text, void *field, GError **error)
{
    return g_ascii_string_to_signed(text, 8, 0, 0777, field, NULL) ||
           fail_with(error, EINVAL, "use an octal mode from 0 to 777, such as 644");
}

static void clear_string(void *field)
{
    g_clear_pointer((char **)field, g_free);
}

static bool parse_string(const struct flag *flag, const char *text, void *field, GError **error)
{
    if (!g_utf8_validate(text, -1, NULL))
        return fail_with(error, EINVAL, "use UTF-8 text");
    clear_string(field);
    *(char **)field = *text ? g_strdup(text) : NULL;
    return true;
}

char *flag_absolute_path(const char *path)
{
    g_autofree char *expanded = g_str_has_prefix(path, "~/")
                                    ? g_build_filename(g_get_home_dir(), path + 1, NULL)
                                    : g_strdup(path);
    return g_canonicalize_filename(expanded, NULL);
}

static bool parse_path(const struct flag *flag, const char *text, void *field, GError **error)
{
    clear_string(field);
    *(char **)field = *text ? flag_absolute_path(text) : NULL;
    return true;
}

static bool is_server_url(const char *text)
{
    g_autoptr(GUri) uri = g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL);

    return uri && find_word(g_uri_get_scheme(uri), (const char *[]){"http", "https", NULL}) >= 0 &&
           g_uri_get_host(uri) && *g_uri_get_host(uri) && !strpbrk(text, "?# \t\r\n");
}

static bool parse_url(const struct flag *flag, const char *text, void *field, GError **error)
{
    if (*text && !is_server_url(text))
        return fail_with(error, EINVAL, "use a URL such as https://HOST or http://HOST:PORT");
    return parse_string(flag, text, field, error);
}

static void clear_list(void *field)
{
    g_clear_pointer((GPtrArray **)field, g_ptr_array_unref);
}

static bool parse_list(const struct flag *flag, const char *text, void *field, GError **error)
{
    g_auto(GStrv) items = g_strsplit(text, ",", -1);

    for (char **item = items; *item; item++) {
        if (*g_strstrip(*item))
            g_ptr_array_add(*(GPtrArray **)field, g_strdup(*item));
    }
    return true;
}

static bool parse_severity(const struct flag *flag, const char *text, void *field, GError **error)
{
    static const char *const names[] = {
        [SEVERITY_TRACE] = "trace",
        [SEVERITY_DEBUG] = "debug",
        [SEVERITY_INFO] = "info",
        [SEVERITY_WARNING] = "warning",
        [SEVERITY_ERROR] = "error",
        [SEVERITY_OFF] = "off",
        NULL,
    };
    int severity = find_word(text, names);

    if (severity < 0)
        return fail_with(error, EINVAL, "use trace, debug, info, warning, error or off");
    *(enum log_severity *)field = severity;
    return true;
}

/* An unknown format only warns, because gcsfuse mounts with it. */
static bool parse_format(const struct flag *flag, const char *text, void *field, GError **error)
{
    bool is_text = g_ascii_strcasecmp(text, "text") == 0;

    if (!is_text && g_ascii_strcasecmp(text, "json") != 0)
        log_warning("--%s is '%s', which is neither json nor text; using json", flag->name, text);
    *(enum log_format *)field = is_text ? LOG_FORMAT_TEXT : LOG_FORMAT_JSON;
    return true;
}

const struct flag_type flag_bool = {parse_bool};
const struct flag_type flag_integer = {parse_integer};
const struct flag_type flag_id = {parse_id};
const struct flag_type flag_mode = {parse_mode};
const struct flag_type flag_string = {parse_string, clear_string};
const struct flag_type flag_path = {parse_path, clear_string};
const struct flag_type flag_url = {parse_url, clear_string};
const struct flag_type flag_list = {parse_list, clear_list};
const struct flag_type flag_severity = {parse_severity};
const struct flag_type flag_format = {parse_format};

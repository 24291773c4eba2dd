/* How each type of value in the option table is parsed. */
#include "base/error.h"
#include "cli/flag.h"

#include <inttypes.h>
#include <math.h>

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
    if (flag->min == 0 && flag->max == 0)
        return g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, field, NULL) ||
               fail_with(error, EINVAL, "use a whole number");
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

static bool read_number(const char *text, double *number)
{
    char *end;

    *number = g_ascii_strtod(text, &end);
    return end > text && !*end && isfinite(*number);
}

static bool parse_number(const struct flag *flag, const char *text, void *field, GError **error)
{
    return read_number(text, field) || fail_with(error, EINVAL, "use a number, such as 2 or 0.5");
}

static bool parse_factor(const struct flag *flag, const char *text, void *field, GError **error)
{
    return (read_number(text, field) && *(double *)field >= 1) ||
           fail_with(error, EINVAL, "use a number of at least 1");
}

static bool parse_quarters(const struct flag *flag, const char *text, void *field, GError **error)
{
    double *number = field;

    return (read_number(text, number) && *number > 0 && fmod(*number, 0.25) == 0) ||
           fail_with(error, EINVAL, "use a positive multiple of 0.25");
}

/* Consumes a number and its unit. Returns nanoseconds, or NAN if there is no such pair. */
static double read_duration_term(const char **text)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"ns", 1},   {"us", 1e3}, {"\u00b5s", 1e3}, {"\u03bcs", 1e3},
                 {"ms", 1e6}, {"s", 1e9},  {"m", 60e9},      {"h", 3600e9}};
    g_autofree char *digits = g_strndup(*text, strspn(*text, "0123456789."));
    double count;

    if (!read_number(digits, &count))
        return NAN;
    *text += strlen(digits);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        size_t length = strlen(units[i].name);
        if (g_ascii_strncasecmp(*text, units[i].name, length) == 0) {
            *text += length;
            return round(count * units[i].nanoseconds);
        }
    }
    return NAN;
}

/* gcsfuse mounts with a negative duration, which then acts as none. */
static bool parse_duration(const struct flag *flag, const char *text, void *field, GError **error)
{
    bool is_negative = *text == '-';
    double nanoseconds = 0;

    text += is_negative || *text == '+';
    if (!g_str_equal(text, "0")) {
        do
            nanoseconds += read_duration_term(&text);
        while (*text && !isnan(nanoseconds));
    }
    if (isnan(nanoseconds))
        return fail_with(error, EINVAL, "use a time with its unit, such as 30s, 500ms or 1h30m");
    if (nanoseconds > 9223372036e9)
        return fail_with(error, EINVAL, "use a time of at most 2562047h");
    *(int64_t *)field = is_negative ? 0 : (int64_t)ceil(nanoseconds / 1000);
    return true;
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

static bool parse_label(const struct flag *flag, const char *text, void *field, GError **error)
{
    if (g_regex_match_simple("[\\x01-\\x1f\\x7f]", text, G_REGEX_RAW, 0))
        return fail_with(error, EINVAL, "use text with no control characters");
    return parse_string(flag, text, field, error);
}

static bool parse_regex(const struct flag *flag, const char *text, void *field, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (!parse_string(flag, text, field, error))
        return false;
    g_autoptr(GRegex) regex = g_regex_new(text, 0, 0, &cause);
    return regex || fail_with(error, EINVAL, "use a regular expression (%s)", cause->message);
}

const char *flag_base_dir;

char *flag_absolute_path(const char *path)
{
    g_autofree char *expanded = g_str_has_prefix(path, "~/")
                                    ? g_build_filename(g_get_home_dir(), path + 1, NULL)
                                    : g_strdup(path);
    return g_canonicalize_filename(expanded, flag_base_dir);
}

static bool parse_path(const struct flag *flag, const char *text, void *field, GError **error)
{
    clear_string(field);
    *(char **)field = *text ? flag_absolute_path(text) : NULL;
    return true;
}

static bool is_http_url(const char *text)
{
    g_autoptr(GUri) uri = g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL);

    return uri && find_word(g_uri_get_scheme(uri), (const char *[]){"http", "https", NULL}) >= 0 &&
           g_uri_get_host(uri) && *g_uri_get_host(uri) && !strpbrk(text, " \t\r\n");
}

static bool parse_url(const struct flag *flag, const char *text, void *field, GError **error)
{
    if (*text && (!is_http_url(text) || strpbrk(text, "?#")))
        return fail_with(error, EINVAL, "use a URL such as https://HOST or http://HOST:PORT");
    return parse_string(flag, text, field, error);
}

static bool parse_token_url(const struct flag *flag, const char *text, void *field, GError **error)
{
    if (*text && !is_http_url(text) && !g_str_has_prefix(text, "unix:"))
        return fail_with(error, EINVAL, "use an http or https URL, or unix:///PATH/OF/SOCKET");
    return parse_label(flag, text, field, error);
}

static void clear_list(void *field)
{
    g_clear_pointer((GPtrArray **)field, g_ptr_array_unref);
}

static bool parse_list(const struct flag *flag, const char *text, void *field, GError **error)
{
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    GPtrArray **list = field;

    if (!*list)
        *list = g_ptr_array_new_with_free_func(g_free);
    for (char **item = items; *item; item++) {
        if (*g_strstrip(*item))
            g_ptr_array_add(*list, g_strdup(*item));
    }
    return true;
}

static bool parse_choice(const struct flag *flag, const char *text, void *field, GError **error)
{
    int choice = find_word(text, flag->choices);

    if (choice < 0) {
        bool may_be_empty = !*flag->choices[0];
        g_autofree char *choices = g_strjoinv(", ", (char **)flag->choices + may_be_empty);
        return fail_with(error, EINVAL, "use one of %s", choices);
    }
    *(int *)field = choice;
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

const struct flag_type flag_bool = {NULL, parse_bool};
const struct flag_type flag_integer = {"N", parse_integer};
const struct flag_type flag_id = {"ID", parse_id};
const struct flag_type flag_mode = {"MODE", parse_mode};
const struct flag_type flag_duration = {"TIME", parse_duration};
const struct flag_type flag_number = {"NUMBER", parse_number};
const struct flag_type flag_factor = {"NUMBER", parse_factor};
const struct flag_type flag_quarters = {"MIB", parse_quarters};
const struct flag_type flag_string = {"TEXT", parse_string, clear_string};
const struct flag_type flag_label = {"TEXT", parse_label, clear_string};
const struct flag_type flag_path = {"FILE", parse_path, clear_string};
const struct flag_type flag_url = {"URL", parse_url, clear_string};
const struct flag_type flag_token_url = {"URL", parse_token_url, clear_string};
const struct flag_type flag_regex = {"REGEX", parse_regex, clear_string};
const struct flag_type flag_list = {"LIST", parse_list, clear_list};
const struct flag_type flag_choice = {"WORD", parse_choice};
const struct flag_type flag_format = {"FORMAT", parse_format};

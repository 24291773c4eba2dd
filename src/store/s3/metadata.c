#include "store/s3/metadata.h"

#include <string.h>
#include <sys/stat.h>

#include "base/timestamp.h"
#include "store/attribute_keys.h"

#define HEADER "x-amz-meta-"
/* Then the key in hexadecimal, for a pair that would not survive as a header. Its value is "b" and
 * base64, since a header cannot be empty. */
#define ESCAPED "gcsfuse-c-x-"
#define NANOSECONDS 1000000000L

/* Made from the headers below, and never sent themselves. */
static const char *const derived_keys[] = {
    KEY_MTIME,        KEY_RCLONE_MTIME, KEY_GSUTIL_MTIME,   KEY_ATIME,
    KEY_GSUTIL_ATIME, KEY_MODE,         KEY_EXTRA_MODE,     KEY_UID,
    KEY_GID,          KEY_IS_SYMLINK,   KEY_SYMLINK_TARGET, NULL};
/* The last three would be wrong if they were carried over to new content. */
static const char *const attribute_headers[] = {"mode",  "uid",   "gid",       "mtime", "atime",
                                                "ctime", "btime", "md5chksum", NULL};

/* Takes `value`, which may be NULL. */
static void add_pair(GPtrArray *list, const char *prefix, const char *key, char *value)
{
    if (!value)
        return;
    g_ptr_array_add(list, g_strconcat(prefix, key, NULL));
    g_ptr_array_add(list, value);
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static mode_t number_in(const char *text, unsigned base, mode_t otherwise)
{
    guint64 value;

    return text && g_ascii_string_to_unsigned(text, base, 0, S_IFMT | ALLPERMS, &value, NULL)
               ? value
               : otherwise;
}

static mode_t plain_type(const char *name)
{
    return g_str_has_suffix(name, "/") ? S_IFDIR : S_IFREG;
}

/* With a leading zero, rclone and s3fs both read it as octal. */
static char *mode_text(const char *name, pairs metadata)
{
    mode_t extra = number_in(pairs_get(metadata, KEY_EXTRA_MODE), 8, 0);
    mode_t stored_type = (extra & S_IFMT) ?: plain_type(name);
    mode_t type = pairs_get(metadata, KEY_IS_SYMLINK) ? S_IFLNK : stored_type;

    return g_strdup_printf(
        "0%o", type | (extra & ALLPERMS) |
                   number_in(pairs_get(metadata, KEY_MODE), 8, default_permissions(type)));
}

static char *time_text(pairs metadata, const char *key, const char *seconds_key)
{
    struct timespec time;

    if (!timestamp_parse(pairs_get(metadata, key), &time))
        return g_strdup(pairs_get(metadata, seconds_key));
    if (time.tv_sec < 0 && time.tv_nsec > 0)
        return g_strdup_printf("-%lld.%09ld", -(long long)time.tv_sec - 1,
                               NANOSECONDS - time.tv_nsec);
    return g_strdup_printf("%lld.%09ld", (long long)time.tv_sec, time.tv_nsec);
}

static bool is_plain_key(const char *key)
{
    return *key && !key[strspn(key, G_CSET_a_2_z G_CSET_DIGITS "._-")] &&
           !g_strv_contains(attribute_headers, key) && !g_str_has_prefix(key, ESCAPED);
}

static void add_user_header(GPtrArray *headers, const char *key, const char *value)
{
    g_autofree char *base64 = g_base64_encode((const guchar *)value, strlen(value));

    if (is_plain_key(key) && *value && !strstr(value, "=?") &&
        matches("^[!-~\\x80-\\xff]+( [!-~\\x80-\\xff]+)*\\z", value)) {
        add_pair(headers, HEADER, key,
                 g_str_is_ascii(value) ? g_strdup(value)
                                       : g_strconcat("=?UTF-8?B?", base64, "?=", NULL));
        return;
    }

    g_autoptr(GString) digits = g_string_new(NULL);

    for (const char *c = key; *c; c++)
        g_string_append_printf(digits, "%02x", (guchar)*c);
    add_pair(headers, HEADER ESCAPED, digits->str, g_strconcat("b", base64, NULL));
}

void metadata_to_headers(const char *name, pairs metadata, GPtrArray *headers)
{
    add_pair(headers, HEADER, "mode", mode_text(name, metadata));
    add_pair(headers, HEADER, "uid", g_strdup(pairs_get(metadata, KEY_UID)));
    add_pair(headers, HEADER, "gid", g_strdup(pairs_get(metadata, KEY_GID)));
    add_pair(headers, HEADER, "mtime", time_text(metadata, KEY_MTIME, KEY_GSUTIL_MTIME));
    add_pair(headers, HEADER, "atime", time_text(metadata, KEY_ATIME, KEY_GSUTIL_ATIME));
    for (pairs pair = metadata; pair && *pair; pair += 2)
        if (!g_strv_contains(derived_keys, pair[0]))
            add_user_header(headers, pair[0], pair[1]);
}

size_t metadata_header_size(const char *key, const char *value)
{
    g_autoptr(GPtrArray) header = g_ptr_array_new_with_free_func(g_free);

    if (g_strv_contains(derived_keys, key))
        return 0;
    add_user_header(header, key, value);
    return strlen(header->pdata[0]) + strlen(header->pdata[1]);
}

static bool suits(mode_t mode, const char *name)
{
    if (plain_type(name) == S_IFDIR)
        return S_ISDIR(mode);
    return S_ISREG(mode) || S_ISLNK(mode) || S_ISFIFO(mode) || S_ISSOCK(mode) || S_ISCHR(mode) ||
           S_ISBLK(mode);
}

/* s3fs writes decimal, and rclone octal with or without a zero. The type, which only s3fs may
 * leave out, tells them apart. */
static void add_mode(GPtrArray *metadata, const char *name, const char *text)
{
    mode_t decimal = *text == '0' ? 0 : number_in(text, 10, 0);
    mode_t mode = suits(decimal, name) || (decimal > 0 && decimal <= ALLPERMS)
                      ? decimal
                      : number_in(text, 8, S_IFMT);

    if ((mode & S_IFMT) == 0)
        mode |= plain_type(name);
    if (!suits(mode, name))
        return;

    bool is_special = !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode);
    mode_t extra = (is_special ? mode & S_IFMT : 0) | (mode & ALLPERMS & ~ACCESSPERMS);

    if ((mode & ACCESSPERMS) != default_permissions(mode))
        add_pair(metadata, "", KEY_MODE, g_strdup_printf("%03o", mode & ACCESSPERMS));
    add_pair(metadata, "", KEY_EXTRA_MODE, extra ? g_strdup_printf("%o", extra) : NULL);
    add_pair(metadata, "", KEY_IS_SYMLINK, S_ISLNK(mode) ? g_strdup("true") : NULL);
}

static bool parse_time(const char *text, struct timespec *time)
{
    char *end;

    if (timestamp_parse(text, time))
        return true;
    *time = (struct timespec){g_ascii_strtoll(text, &end, 10)};
    if (end == text || end - text > 12)
        return false;
    end += *end == '.';
    for (long unit = NANOSECONDS / 10; g_ascii_isdigit(*end); end++, unit /= 10)
        time->tv_nsec += unit * (*end - '0');
    if (*text == '-' && time->tv_nsec > 0)
        *time = (struct timespec){time->tv_sec - 1, NANOSECONDS - time->tv_nsec};
    return !*end;
}

static void add_time(GPtrArray *metadata, const char *text, bool is_mtime)
{
    struct timespec time;

    if (!parse_time(text, &time))
        return;
    if (is_mtime)
        add_pair(metadata, "", KEY_RCLONE_MTIME, timestamp_format(time));
    if (is_mtime || time.tv_nsec > 0 || time.tv_sec < 0)
        add_pair(metadata, "", is_mtime ? KEY_MTIME : KEY_ATIME, timestamp_format(time));
    if (time.tv_sec >= 0)
        add_pair(metadata, "", is_mtime ? KEY_GSUTIL_MTIME : KEY_GSUTIL_ATIME,
                 g_strdup_printf("%lld", (long long)time.tv_sec));
}

static char *from_base64(const char *text)
{
    size_t length;
    g_autofree char *bytes = (char *)g_base64_decode(text, &length);

    return g_strndup(bytes ?: "", length);
}

static gboolean decode_word(const GMatchInfo *word, GString *value, void *unused)
{
    g_autofree char *form = g_match_info_fetch(word, 1);
    g_autofree char *text = g_match_info_fetch(word, 2);
    g_autofree char *decoded =
        g_ascii_toupper(*form) == 'B'
            ? from_base64(text)
            : g_uri_unescape_string(g_strdelimit(g_strdelimit(text, "_", ' '), "=", '%'), NULL);

    g_string_append(value, decoded ?: text);
    return FALSE;
}

/* Servers give what is not ASCII in the words of RFC 2047. */
static char *decode_value(const char *text)
{
    if (!strstr(text, "=?"))
        return g_strdup(text);

    g_autoptr(GRegex) word = g_regex_new("=\\?utf-8\\?([bq])\\?([^?]*)\\?=( (?==\\?))?",
                                         G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);

    return g_regex_replace_eval(word, text, -1, 0, 0, decode_word, NULL, NULL);
}

static char *from_digits(const char *digits)
{
    GString *key = g_string_new(NULL);

    for (; g_ascii_isxdigit(digits[0]) && g_ascii_isxdigit(digits[1]); digits += 2)
        g_string_append_c(key,
                          g_ascii_xdigit_value(digits[0]) * 16 + g_ascii_xdigit_value(digits[1]));
    return g_string_free(key, FALSE);
}

static void add_user_pair(GPtrArray *metadata, const char *header, const char *text)
{
    bool is_escaped = g_str_has_prefix(header, ESCAPED) && *text == 'b';
    g_autofree char *key = is_escaped ? from_digits(header + strlen(ESCAPED)) : g_strdup(header);
    g_autofree char *value = is_escaped ? from_base64(text + 1) : decode_value(text);

    if (g_utf8_validate(key, -1, NULL) && g_utf8_validate(value, -1, NULL))
        add_pair(metadata, "", key, g_steal_pointer(&value));
}

void metadata_from_headers(const char *name, pairs headers, GPtrArray *metadata)
{
    for (pairs pair = headers; *pair; pair += 2) {
        if (!g_str_has_prefix(pair[0], HEADER))
            continue;

        const char *key = pair[0] + strlen(HEADER);

        if (g_str_equal(key, "mode"))
            add_mode(metadata, name, pair[1]);
        else if (g_str_equal(key, "uid") || g_str_equal(key, "gid"))
            add_pair(metadata, "", *key == 'u' ? KEY_UID : KEY_GID, g_utf8_make_valid(pair[1], -1));
        else if (g_str_equal(key, "mtime") || g_str_equal(key, "atime"))
            add_time(metadata, pair[1], *key == 'm');
        else if (!g_strv_contains(attribute_headers, key))
            add_user_pair(metadata, key, pair[1]);
    }
}

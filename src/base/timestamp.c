#include "base/timestamp.h"

#include <glib.h>
#include <string.h>

#define FIRST_SECOND G_GINT64_CONSTANT(-62135596800)
#define LAST_SECOND G_GINT64_CONSTANT(253402300799)

bool timestamp_parse(const char *text, struct timespec *time)
{
    if (!text)
        return false;

    /* GLib keeps only microseconds, so it is given the text without the fraction. */
    const char *dot = strchrnul(text, '.');
    size_t digits = *dot ? strspn(dot + 1, "0123456789") : 0;
    g_autofree char *whole =
        g_strdup_printf("%.*s%s", (int)(dot - text), text, digits ? dot + 1 + digits : dot);
    g_autoptr(GDateTime) parsed = g_date_time_new_from_iso8601(whole, NULL);

    if (!parsed)
        return false;
    *time = (struct timespec){.tv_sec = g_date_time_to_unix(parsed)};
    for (size_t i = 1; i <= 9; i++)
        time->tv_nsec = time->tv_nsec * 10 + (i <= digits ? dot[i] - '0' : 0);
    return true;
}

char *timestamp_format(struct timespec time)
{
    g_autoptr(GDateTime) date =
        g_date_time_new_from_unix_utc(CLAMP(time.tv_sec, FIRST_SECOND, LAST_SECOND));
    g_autofree char *whole = g_date_time_format(date, "%0C%y-%m-%dT%H:%M:%S");
    GString *text = g_string_new(whole);

    if (time.tv_nsec > 0) {
        g_string_append_printf(text, ".%09ld", time.tv_nsec);
        while (text->str[text->len - 1] == '0')
            g_string_truncate(text, text->len - 1);
    }
    return g_string_free(g_string_append_c(text, 'Z'), FALSE);
}

struct timespec timestamp_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now;
}

int64_t boot_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
}

time_t timestamp_parse_http(const char *text)
{
    struct tm fields = {0};

    return text && strptime(text, "%a, %d %b %Y %H:%M:%S GMT", &fields) ? timegm(&fields) : 0;
}

int timestamp_compare(struct timespec a, struct timespec b)
{
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? -1 : 1;
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

static time_t seconds_of_age(const char *age)
{
    static const time_t units[] = {
        ['s'] = 1, ['m'] = 60, ['h'] = 3600, ['d'] = 86400, ['w'] = 604800};
    time_t seconds = 0;

    for (char *unit; *age; age = unit + 1) {
        time_t count = g_ascii_strtoll(age, &unit, 10);

        seconds += count * units[(guchar)g_ascii_tolower(*unit)];
    }
    return seconds;
}

static bool parse_local_time(const char *text, struct timespec *moment)
{
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    g_autofree char *whole = g_strconcat(text, strchr(text, ':') ? "" : "T00:00:00", NULL);
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(whole, local);

    if (time)
        *moment =
            (struct timespec){g_date_time_to_unix(time), g_date_time_get_microsecond(time) * 1000L};
    return time != NULL;
}

bool timestamp_parse_moment(const char *text, struct timespec now, struct timespec *moment)
{
    bool is_age = g_regex_match_simple("^([0-9]{1,6}[smhdw]){1,5}\\z", text,
                                       G_REGEX_CASELESS | G_REGEX_RAW, 0);

    if (!is_age && g_ascii_strcasecmp(text, "now") != 0)
        return timestamp_parse(text, moment) || parse_local_time(text, moment);
    *moment = (struct timespec){now.tv_sec - (is_age ? seconds_of_age(text) : 0), now.tv_nsec};
    return true;
}

#include "base/timestamp.h"

#include <glib.h>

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

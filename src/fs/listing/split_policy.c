/* Reads the last name of a page as an odometer, whose wheels bear the characters by which the
 * page's names differ, and turns it on by the distance that the page covered. */
#include "fs/listing/split_policy.h"

#include <stdint.h>
#include <string.h>

#define MOST_CUTS 8
#define WIDEST_WINDOW 16
#define FEWEST_SAMPLES 16
/* Enough to measure a page, and few enough for 64 bits. */
#define MEASURED_WHEELS 6
/* A little under a whole number, so that a range seldom ends in a page of a few names. */
#define PAGES_PER_RANGE 1.9

unsigned split_allowance(const struct split_tally *tally)
{
    size_t earned = 2 * tally->entries / MAX(tally->fullest_page, 1);

    return MIN(earned - MIN(tally->requests, earned), MOST_CUTS);
}

unsigned split_window(size_t taken)
{
    return MIN(taken * taken, WIDEST_WINDOW);
}

static size_t shared_length(const char *a, const char *b)
{
    size_t length = 0;

    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

/* The letters and digits at which one name parts from the next, in order. */
static GString *alphabet_of(const GPtrArray *names)
{
    gboolean seen[256] = {0};
    GString *alphabet = g_string_new(NULL);

    for (unsigned i = 2; i < names->len; i++) {
        const char *before = names->pdata[i - 1], *name = names->pdata[i];
        size_t at = shared_length(before, name);

        seen[(guchar)before[at]] = seen[(guchar)name[at]] = TRUE;
    }
    for (int c = '0'; c <= 'z'; c++)
        if (seen[c] && g_ascii_isalnum(c))
            g_string_append_c(alphabet, (char)c);
    return alphabet;
}

/* The place of `c` on a wheel, or of the nearest character below it. */
static int64_t rank_of(const GString *alphabet, char c)
{
    size_t rank = 0;

    while (rank + 1 < alphabet->len && (guchar)alphabet->str[rank + 1] <= (guchar)c)
        rank++;
    return (int64_t)rank;
}

/* The distance from `first` to `last`, in steps of the wheel that ends at `*length`. */
static int64_t measure(const GString *alphabet, const char *first, const char *last, size_t *length)
{
    size_t first_length = strlen(first);
    unsigned wheels = 0;
    int64_t distance = 0;

    for (size_t at = shared_length(first, last); last[at] && wheels < MEASURED_WHEELS; at++) {
        if (!strchr(alphabet->str, last[at]))
            continue;
        distance = distance * (int64_t)alphabet->len + rank_of(alphabet, last[at]) -
                   (at < first_length ? rank_of(alphabet, first[at]) : 0);
        *length = at + 1;
        wheels++;
    }
    return distance;
}

/* Returns false if it runs out of wheels. */
static gboolean advance(const GString *alphabet, char *text, int64_t steps)
{
    for (size_t at = strlen(text); at-- > 0 && steps > 0;) {
        if (!strchr(alphabet->str, text[at]))
            continue;
        steps += rank_of(alphabet, text[at]);
        text[at] = alphabet->str[steps % (int64_t)alphabet->len];
        steps /= (int64_t)alphabet->len;
    }
    return steps == 0;
}

GPtrArray *split_cuts(const GPtrArray *names, size_t skip, const char *end, unsigned most)
{
    GPtrArray *cuts = g_ptr_array_new_with_free_func(g_free);

    if (names->len < FEWEST_SAMPLES)
        return cuts;

    /* The very first name may be the directory's own marker. */
    const char *first = names->pdata[1], *last = names->pdata[names->len - 1];
    g_autoptr(GString) alphabet = alphabet_of(names);
    size_t length = 0;
    int64_t steps = (int64_t)(PAGES_PER_RANGE * (double)measure(alphabet, first, last, &length));
    g_autofree char *cut = g_strndup(last, length);

    while (steps > 0 && cuts->len < most && advance(alphabet, cut + skip, steps) &&
           (!end || strcmp(cut, end) < 0))
        g_ptr_array_add(cuts, g_strdup(cut));
    return cuts;
}

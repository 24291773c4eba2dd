#include "write/runs.h"

#include <glib.h>
#include <string.h>

void runs_clear(struct runs *runs)
{
    g_free(runs->items);
    *runs = (struct runs){0};
}

static void forget(struct runs *runs, unsigned index)
{
    runs->count--;
    memmove(runs->items + index, runs->items + index + 1,
            (runs->count - index) * sizeof runs->items[0]);
}

void runs_add(struct runs *runs, struct extent written)
{
    for (unsigned i = runs->count; i > 0; i--) {
        struct extent run = runs->items[i - 1];

        if (run.start <= written.end && written.start <= run.end) {
            written = (struct extent){MIN(run.start, written.start), MAX(run.end, written.end)};
            forget(runs, i - 1);
        }
    }
    if (runs->count == RUNS_MAX)
        forget(runs, 0);
    runs->items = g_renew(struct extent, runs->items, runs->count + 1);
    runs->items[runs->count++] = written;
}

void runs_truncate(struct runs *runs, uint64_t size)
{
    for (unsigned i = runs->count; i > 0; i--) {
        struct extent *run = &runs->items[i - 1];

        if (run->start >= size)
            forget(runs, i - 1);
        else
            run->end = MIN(run->end, size);
    }
}

/* `runs->count` if there is none. */
static unsigned first_reaching(const struct runs *runs, uint64_t length)
{
    unsigned i = 0;

    while (i < runs->count && extent_length(runs->items[i]) < length)
        i++;
    return i;
}

bool runs_reach(const struct runs *runs, uint64_t length)
{
    return first_reaching(runs, length) < runs->count;
}

bool runs_take(struct runs *runs, uint64_t length, struct extent *taken)
{
    unsigned i = first_reaching(runs, length);

    if (i == runs->count)
        return false;
    *taken = (struct extent){runs->items[i].start, runs->items[i].start + length};
    runs->items[i].start = taken->end;
    if (extent_length(runs->items[i]) == 0)
        forget(runs, i);
    return true;
}

struct extent runs_ending_at(const struct runs *runs, uint64_t end)
{
    for (unsigned i = 0; i < runs->count; i++)
        if (runs->items[i].end == end)
            return runs->items[i];
    return (struct extent){end, end};
}

uint64_t runs_end_from(const struct runs *runs, uint64_t position)
{
    for (unsigned i = 0; i < runs->count; i++)
        if (runs->items[i].start <= position && position < runs->items[i].end)
            return runs->items[i].end;
    return position;
}

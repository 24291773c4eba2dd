#include "base/unread.h"

#include <stdbool.h>

struct run {
    struct unread_range range; /* first, since it is the key */
    GList age;
};

static bool same_file(const struct unread_range *a, const struct unread_range *b)
{
    return a->name_hash == b->name_hash && a->version == b->version;
}

static int compare_ends(const void *left, const void *right)
{
    const struct unread_range *a = left, *b = right;

    if (a->name_hash != b->name_hash)
        return a->name_hash < b->name_hash ? -1 : 1;
    if (a->version != b->version)
        return a->version < b->version ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static void insert(struct unread *unread, struct unread_range range)
{
    struct run *run = g_new(struct run, 1);

    *run = (struct run){range, {.data = run}};
    g_tree_insert(unread->runs, run, run);
    g_queue_push_tail_link(&unread->by_age, &run->age);
}

static void forget(struct unread *unread, struct run *run)
{
    g_tree_remove(unread->runs, run);
    g_queue_unlink(&unread->by_age, &run->age);
    g_free(run);
}

static void trim(struct unread *unread, size_t most)
{
    while (unread->by_age.length > most) {
        struct run *oldest = g_queue_peek_head(&unread->by_age);

        unread->forgotten += oldest->range.end - oldest->range.start;
        forget(unread, oldest);
    }
}

static struct run *first_overlap(const struct unread *unread, struct unread_range range)
{
    struct unread_range before = {range.name_hash, range.version, 0, range.start};
    GTreeNode *node = g_tree_upper_bound(unread->runs, &before);
    struct run *run = node ? g_tree_node_value(node) : NULL;

    return run && same_file(&run->range, &range) && run->range.start < range.end ? run : NULL;
}

uint64_t unread_take(struct unread *unread, struct unread_range range, size_t most)
{
    uint64_t taken = 0;
    struct run *run;

    if (!unread->runs || range.start >= range.end)
        return 0;
    while ((run = first_overlap(unread, range))) {
        struct unread_range old = run->range;

        taken += MIN(old.end, range.end) - MAX(old.start, range.start);
        if (old.end > range.end)
            run->range.start = range.end;
        else
            forget(unread, run);
        old.end = range.start;
        if (old.start < old.end)
            insert(unread, old);
    }
    trim(unread, most);
    return taken;
}

void unread_add(struct unread *unread, struct unread_range range, size_t most)
{
    struct unread_range before = {range.name_hash, range.version, 0, range.start};

    if (range.start >= range.end)
        return;
    if (!unread->runs)
        unread->runs = g_tree_new(compare_ends);
    unread_take(unread, range, SIZE_MAX);

    struct run *continued = g_tree_lookup(unread->runs, &before);

    if (continued) {
        range.start = continued->range.start;
        forget(unread, continued);
    }
    insert(unread, range);
    trim(unread, most);
}

#include "write/content/span_set.h"

#include <string.h>

#define LEAF_MAX 64

/* Never empty, and no larger than it need be. */
struct leaf {
    struct span *spans;
    unsigned count;
};

struct span_set {
    GTree *leaves; /* keys only, ordered by where their last spans end */
};

static int compare_leaves(const void *a, const void *b)
{
    const struct leaf *first = a, *second = b;
    uint64_t left = first->spans[first->count - 1].extent.end;
    uint64_t right = second->spans[second->count - 1].extent.end;

    return (left > right) - (left < right);
}

struct span_set *span_set_new(void)
{
    struct span_set *set = g_new(struct span_set, 1);

    set->leaves = g_tree_new(compare_leaves);
    return set;
}

static void add_leaf(struct span_set *set, const struct span *spans, unsigned count)
{
    struct leaf leaf = {g_memdup2(spans, count * sizeof *spans), count};

    g_tree_insert(set->leaves, g_memdup2(&leaf, sizeof leaf), NULL);
}

static void leaf_free(struct leaf *leaf)
{
    g_free(leaf->spans);
    g_free(leaf);
}

static void resize(struct leaf *leaf, unsigned count)
{
    leaf->spans = g_renew(struct span, leaf->spans, count);
    leaf->count = count;
}

static struct leaf *leaf_of(GTreeNode *node)
{
    return node ? g_tree_node_key(node) : NULL;
}

static struct leaf *leaf_ending_after(const struct span_set *set, uint64_t position)
{
    struct leaf probe = {&(struct span){.extent.end = position}, 1};

    return leaf_of(g_tree_upper_bound(set->leaves, &probe));
}

/* `leaf->count` if there is none. */
static unsigned index_ending_after(const struct leaf *leaf, uint64_t position)
{
    unsigned index = 0;

    while (index < leaf->count && leaf->spans[index].extent.end <= position)
        index++;
    return index;
}

struct span *span_set_first_ending_after(const struct span_set *set, uint64_t position)
{
    struct leaf *leaf = leaf_ending_after(set, position);

    return leaf ? &leaf->spans[index_ending_after(leaf, position)] : NULL;
}

static void split(struct span_set *set, struct leaf *leaf)
{
    unsigned moved = leaf->count / 2;

    leaf->count -= moved;
    add_leaf(set, leaf->spans + leaf->count, moved);
    resize(leaf, leaf->count);
}

void span_set_insert(struct span_set *set, struct span span)
{
    struct leaf *leaf =
        leaf_ending_after(set, span.extent.start) ?: leaf_of(g_tree_node_last(set->leaves));

    if (!leaf) {
        add_leaf(set, &span, 1);
        return;
    }

    unsigned index = index_ending_after(leaf, span.extent.start);

    resize(leaf, leaf->count + 1);
    memmove(leaf->spans + index + 1, leaf->spans + index, (leaf->count - 1 - index) * sizeof span);
    leaf->spans[index] = span;
    if (leaf->count > LEAF_MAX)
        split(set, leaf);
}

void span_set_remove(struct span_set *set, uint64_t position)
{
    struct leaf *leaf = leaf_ending_after(set, position);
    unsigned index = index_ending_after(leaf, position);

    if (leaf->count == 1) {
        g_tree_remove(set->leaves, leaf);
        leaf_free(leaf);
        return;
    }
    memmove(leaf->spans + index, leaf->spans + index + 1,
            (leaf->count - 1 - index) * sizeof(struct span));
    resize(leaf, leaf->count - 1);
}

void span_set_free(struct span_set *set, void (*release)(const struct span *span))
{
    for (GTreeNode *node = g_tree_node_first(set->leaves); node; node = g_tree_node_next(node)) {
        struct leaf *leaf = leaf_of(node);

        for (unsigned i = 0; i < leaf->count; i++)
            release(&leaf->spans[i]);
        leaf_free(leaf);
    }
    g_tree_unref(set->leaves);
    g_free(set);
}

#include "fs/dir/handover.h"

/* One name in so many is a sample, and goes bare even to a reader that looks up. A prime keeps
 * that out of step with a reader that takes every tenth. */
#define SAMPLE_SPACING 61
#define SAMPLES_PER_REVIEW 8

static bool is_sample(const struct handover *handover)
{
    return handover->seen % SAMPLE_SPACING == 0;
}

bool handover_is_bare(const struct handover *handover, const struct node *dir, const char *name)
{
    if (dir->fs->held_bytes <= dir->fs->config.cache_bytes ||
        (handover->looks_up && !is_sample(handover)))
        return false;

    const struct node *known = g_hash_table_lookup(dir->dir->children, name);

    /* What the kernel may already hold under the name is always renewed. */
    return !known || (known->refs == 0 && node_exists(known));
}

void handover_note(struct handover *handover, const char *name, bool bare)
{
    if (bare && is_sample(handover)) {
        handover->samples = handover->samples ?: g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(handover->samples, g_strdup(name));
    }
    handover->seen++;
}

void handover_review(struct handover *handover, const struct node *dir)
{
    unsigned held = 0;

    if (!handover->samples || handover->samples->len < SAMPLES_PER_REVIEW)
        return;
    for (unsigned i = 0; i < handover->samples->len; i++) {
        const struct node *node =
            g_hash_table_lookup(dir->dir->children, handover->samples->pdata[i]);

        held += node && node->refs > 0;
    }
    handover->looks_up = 2 * held > handover->samples->len;
    handover_clear(handover);
}

void handover_clear(struct handover *handover)
{
    g_clear_pointer(&handover->samples, g_ptr_array_unref);
}

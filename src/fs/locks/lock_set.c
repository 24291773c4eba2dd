#include "fs/locks/lock_set.h"

static bool overlap(const struct lock *a, const struct lock *b)
{
    return a->kind == b->kind && a->start < b->end && b->start < a->end;
}

bool locks_conflict(const struct lock *a, const struct lock *b)
{
    return overlap(a, b) && a->owner != b->owner && MAX(a->mode, b->mode) == LOCKED_EXCLUSIVE &&
           MIN(a->mode, b->mode) != UNLOCKED;
}

GArray *lock_set_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct lock));
}

static void add_part(GArray *set, struct lock lock, uint64_t start, uint64_t end)
{
    lock.start = start;
    lock.end = end;
    if (start < end)
        g_array_append_val(set, lock);
}

bool lock_set_apply(GArray *set, const struct lock *lock)
{
    struct lock joined = *lock;
    bool weakened = false;

    for (unsigned i = set->len; i-- > 0;) {
        struct lock old = *lock_at(set, i);
        bool joins = old.mode == lock->mode && old.start <= lock->end && lock->start <= old.end;

        if (old.owner != lock->owner || old.file != lock->file || old.kind != lock->kind ||
            !(joins || overlap(&old, lock)))
            continue;
        g_array_remove_index(set, i);
        weakened |= old.mode > lock->mode;
        if (joins) {
            joined.start = MIN(joined.start, old.start);
            joined.end = MAX(joined.end, old.end);
        } else {
            add_part(set, old, old.start, lock->start);
            add_part(set, old, lock->end, old.end);
        }
    }
    if (lock->mode != UNLOCKED)
        g_array_append_val(set, joined);
    return weakened;
}

bool lock_set_covers(const GArray *set, const struct lock *lock)
{
    for (unsigned i = 0; i < set->len; i++) {
        const struct lock *held = lock_at(set, i);

        if (held->kind == lock->kind && held->mode >= lock->mode && held->start <= lock->start &&
            held->end >= lock->end)
            return true;
    }
    return false;
}

static void coarsen(GArray *summary)
{
    struct lock hulls[LOCK_KINDS] = {0};

    for (unsigned i = 0; i < summary->len; i++) {
        const struct lock *lock = lock_at(summary, i);
        struct lock *hull = &hulls[lock->kind];

        if (hull->mode == UNLOCKED)
            *hull = *lock;
        hull->mode = MAX(hull->mode, lock->mode);
        hull->start = MIN(hull->start, lock->start);
        hull->end = MAX(hull->end, lock->end);
    }
    g_array_set_size(summary, 0);
    for (enum lock_kind kind = 0; kind < LOCK_KINDS; kind++)
        add_part(summary, hulls[kind], hulls[kind].start, hulls[kind].end);
}

static int compare_locks(const void *left, const void *right)
{
    const struct lock *a = left;
    const struct lock *b = right;

    return (int)a->kind - (int)b->kind ?: (a->start > b->start) - (a->start < b->start);
}

GArray *lock_set_summarise(const GArray *set, uint64_t owner, unsigned most)
{
    GArray *summary = lock_set_new();

    for (enum lock_mode mode = LOCKED_SHARED; mode <= LOCKED_EXCLUSIVE; mode++) {
        for (unsigned i = 0; i < set->len; i++) {
            const struct lock *lock = lock_at(set, i);

            if (lock->mode == mode)
                lock_set_apply(summary,
                               &(struct lock){lock->kind, mode, lock->start, lock->end, owner});
        }
    }
    if (summary->len > most)
        coarsen(summary);
    g_array_sort(summary, compare_locks);
    return summary;
}

bool lock_sets_equal(const GArray *a, const GArray *b)
{
    for (unsigned i = 0; i < MIN(a->len, b->len); i++) {
        const struct lock *left = lock_at(a, i);
        const struct lock *right = lock_at(b, i);

        if (compare_locks(left, right) != 0 || left->end != right->end ||
            left->mode != right->mode || left->owner != right->owner)
            return false;
    }
    return a->len == b->len;
}

#include "fs/locks/ledger.h"

#include <inttypes.h>
#include <string.h>

#define FORMAT_VERSION "1"
/* By kind: shared, then exclusive. */
static const char letters[] = "fFrRnN";

struct ledger ledger_new(void)
{
    return (struct ledger){g_array_new(FALSE, FALSE, sizeof(uint64_t)), lock_set_new()};
}

void ledger_clear(struct ledger *ledger)
{
    g_clear_pointer(&ledger->queue, g_array_unref);
    g_clear_pointer(&ledger->locks, g_array_unref);
}

static bool parse_number(const char *text, uint64_t least, uint64_t *number)
{
    return g_ascii_string_to_unsigned(text, 16, least, UINT64_MAX, number, NULL);
}

static bool parse_word(struct ledger *ledger, const char *word)
{
    g_auto(GStrv) fields = g_strsplit(word, ":", 5);
    struct lock lock = {.end = LOCK_TO_THE_END};
    unsigned count = g_strv_length(fields);

    if (count == 0 || !parse_number(fields[0], 1, &lock.owner))
        return false;
    if (count == 1)
        return ledger_join_queue(ledger, lock.owner);

    const char *letter = strlen(fields[1]) == 1 ? strchr(letters, *fields[1]) : NULL;

    if (!letter || (count != 2 && count != 4))
        return false;
    if (count == 4 &&
        !(parse_number(fields[2], 0, &lock.start) && parse_number(fields[3], 1, &lock.end)))
        return false;
    lock.kind = (letter - letters) / 2;
    lock.mode = LOCKED_SHARED + (letter - letters) % 2;
    g_array_append_val(ledger->locks, lock);
    return true;
}

bool ledger_parse(struct ledger *ledger, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    struct ledger parsed = ledger_new();
    bool is_valid = g_strcmp0(words[0], FORMAT_VERSION) == 0;

    for (size_t i = 1; is_valid && words[i]; i++)
        is_valid = parse_word(&parsed, words[i]);
    ledger_clear(is_valid ? ledger : &parsed);
    if (is_valid)
        *ledger = parsed;
    return is_valid;
}

char *ledger_format(const struct ledger *ledger)
{
    GString *text = g_string_new(FORMAT_VERSION);

    for (unsigned i = 0; i < ledger->queue->len; i++)
        g_string_append_printf(text, " %" PRIx64, g_array_index(ledger->queue, uint64_t, i));
    for (unsigned i = 0; i < ledger->locks->len; i++) {
        const struct lock *lock = lock_at(ledger->locks, i);

        g_string_append_printf(text, " %" PRIx64 ":%c", lock->owner,
                               letters[2 * lock->kind + lock->mode - LOCKED_SHARED]);
        if (lock->start > 0 || lock->end != LOCK_TO_THE_END)
            g_string_append_printf(text, ":%" PRIx64 ":%" PRIx64, lock->start, lock->end);
    }
    return g_string_free(text, FALSE);
}

bool ledger_is_empty(const struct ledger *ledger)
{
    return ledger->queue->len == 0 && ledger->locks->len == 0;
}

uint64_t ledger_turn(const struct ledger *ledger)
{
    return ledger->queue->len > 0 ? g_array_index(ledger->queue, uint64_t, 0) : 0;
}

/* The length of the queue if it is not there. */
static unsigned place_in_queue(const struct ledger *ledger, uint64_t mount)
{
    unsigned place = 0;

    while (place < ledger->queue->len && g_array_index(ledger->queue, uint64_t, place) != mount)
        place++;
    return place;
}

bool ledger_join_queue(struct ledger *ledger, uint64_t mount)
{
    if (place_in_queue(ledger, mount) < ledger->queue->len)
        return false;
    g_array_append_val(ledger->queue, mount);
    return true;
}

bool ledger_leave_queue(struct ledger *ledger, uint64_t mount)
{
    unsigned place = place_in_queue(ledger, mount);

    if (place == ledger->queue->len)
        return false;
    g_array_remove_index(ledger->queue, place);
    return true;
}

GArray *ledger_locks(const struct ledger *ledger, uint64_t mount, bool of_others)
{
    GArray *locks = lock_set_new();

    for (unsigned i = 0; i < ledger->locks->len; i++)
        if ((lock_at(ledger->locks, i)->owner != mount) == of_others)
            g_array_append_vals(locks, lock_at(ledger->locks, i), 1);
    return locks;
}

bool ledger_set_locks(struct ledger *ledger, uint64_t mount, const GArray *locks)
{
    g_autoptr(GArray) listed = ledger_locks(ledger, mount, false);

    if (lock_sets_equal(listed, locks))
        return false;

    g_autoptr(GArray) before = ledger->locks;

    ledger->locks = ledger_locks(ledger, mount, true);
    g_array_append_vals(ledger->locks, locks->data, locks->len);
    return true;
}

const struct lock *ledger_conflict(const struct ledger *ledger, uint64_t mount,
                                   const struct lock *lock)
{
    struct lock ours = *lock;

    ours.owner = mount;
    for (unsigned i = 0; i < ledger->locks->len; i++)
        if (locks_conflict(lock_at(ledger->locks, i), &ours))
            return lock_at(ledger->locks, i);
    return NULL;
}

#include "fs/predict/set_policy.h"

#include <glib.h>

#define LONGEST_EXTENSION 12
/* Guessed bytes are dropped after as long. */
#define LONGEST_PAUSE MINUTE
#define TIME_TO_BE_READ (10 * SECOND)
#define HALF_LIFE (10 * MINUTE)
#define USUAL_ONE_IN 16
#define WARIEST_ONE_IN 2
/* Guessing pays while one in so many is read: a wait costs far more than a request. */
#define TOLERATED_GUESSES_PER_HIT 8
#define FORGIVEN_GUESSES 64

unsigned set_kind_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    unsigned kind = 0;
    bool has_letter = false;

    if (!dot || strlen(dot + 1) > LONGEST_EXTENSION)
        return 0;
    for (const char *c = dot + 1; *c; c++) {
        kind = kind * 131 + (unsigned char)g_ascii_tolower(*c);
        has_letter |= g_ascii_isalpha(*c);
    }
    return has_letter ? kind : 0;
}

static void fade(struct set_ledger *ledger, int64_t now)
{
    int64_t halvings = (now - ledger->faded_at) / HALF_LIFE;

    ledger->hits >>= MIN(halvings, 63);
    ledger->guesses >>= MIN(halvings, 63);
    ledger->faded_at += halvings * HALF_LIFE;
}

void set_ledger_advance(struct set_ledger *ledger, int64_t now)
{
    bool starts_over = ledger->rereads >= MAX(SET_FEWEST_READS, ledger->reads / USUAL_ONE_IN);

    if (ledger->round == 0)
        ledger->faded_at = now;
    if (now - ledger->recent_since > TIME_TO_BE_READ) {
        ledger->guesses += ledger->recent_guesses;
        ledger->recent_guesses = 0;
    }
    fade(ledger, now);
    if (ledger->round == 0 || starts_over || now - ledger->last_read > LONGEST_PAUSE) {
        ledger->round++;
        ledger->reads = ledger->rereads = ledger->credit = 0;
    }
    ledger->last_read = now;
}

void set_ledger_note_read(struct set_ledger *ledger, uint64_t size, bool was_guessed)
{
    ledger->reads++;
    ledger->hits += was_guessed;
    ledger->credit += size * SET_GUESSES_PER_READ;
}

void set_ledger_note_reread(struct set_ledger *ledger)
{
    ledger->rereads++;
}

void set_ledger_note_guess(struct set_ledger *ledger, uint64_t size)
{
    if (ledger->recent_guesses++ == 0)
        ledger->recent_since = ledger->last_read;
    ledger->credit -= size;
}

unsigned set_ledger_one_in(const struct set_ledger *ledger)
{
    uint64_t tolerated = ledger->hits * TOLERATED_GUESSES_PER_HIT + FORGIVEN_GUESSES;
    unsigned one_in = USUAL_ONE_IN;

    for (; one_in > WARIEST_ONE_IN && ledger->guesses > tolerated; tolerated += tolerated / 2)
        one_in /= 2;
    return one_in;
}

uint64_t set_census_limit(uint64_t reads)
{
    return 2 * reads * USUAL_ONE_IN;
}

struct set_verdict set_judge(const struct set_ledger *ledger, const struct set_census *census,
                             uint64_t reads, uint64_t room)
{
    unsigned one_in = set_ledger_one_in(ledger);
    uint64_t needed = MAX(SET_FEWEST_READS, (census->files + one_in - 1) / one_in);

    if (census->cut_short)
        return (struct set_verdict){false, reads};
    if (census->read < needed)
        return (struct set_verdict){false, CLAMP(needed - census->read, reads / 16, reads)};
    /* Part of a shuffled set would lie unread for long, and a disk cache would evict it. What is
     * left of the set fits sooner or later. */
    return (struct set_verdict){census->wanted_bytes <= room, reads / 8 + 1};
}

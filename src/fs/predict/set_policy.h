/* Private to fs/: when a set of small files is worth fetching whole, and how fast. No I/O.
 *
 * A set is the files of one kind anywhere under a directory. A program that has read a sixteenth
 * of one, in no order, will probably read the rest. */
#pragma once

#include <stdbool.h>

#include "base/units.h"

/* A read of a file this small fetches all of it anyway. */
#define SET_LARGEST_FILE (2 * MIB)
/* One read pays for at most so many guesses, and each of its bytes for as many guessed bytes. */
#define SET_GUESSES_PER_READ 16
/* Fewer reads than these may be chance, however small the set. */
#define SET_FEWEST_READS 8

/* The same for names with the same extension. A serial number is no extension. */
unsigned set_kind_of(const char *name);

/* What a mount's guesses have come to. All zeros at first. */
struct set_ledger {
    /* What was read in an earlier round counts as unread. One ends when the program pauses, or
     * goes through its files again. */
    unsigned round;
    int64_t last_read;
    uint64_t reads;
    uint64_t rereads;
    uint64_t credit; /* bytes that may yet be guessed */

    /* These outlast a round, and fade. */
    uint64_t hits;
    uint64_t guesses; /* that have had the time to be read */
    uint64_t recent_guesses;
    int64_t recent_since;
    int64_t faded_at;
};

/* Comes before each read is noted. May begin a round. */
void set_ledger_advance(struct set_ledger *ledger, int64_t now);

/* Each at most once for a file in a round. */
void set_ledger_note_read(struct set_ledger *ledger, uint64_t size, bool was_guessed);
void set_ledger_note_reread(struct set_ledger *ledger);
/* `size` is within the credit. */
void set_ledger_note_guess(struct set_ledger *ledger, uint64_t size);

/* A set is fetched once one of so many of its files has been read: fewer after unread guesses. */
unsigned set_ledger_one_in(const struct set_ledger *ledger);

struct set_census {
    uint64_t files;
    uint64_t read;         /* in no order */
    uint64_t wanted_bytes; /* of those that are neither read nor guessed */
    bool cut_short;        /* at set_census_limit, or for taking too long */
};

struct set_verdict {
    bool fetch;
    uint64_t reads_to_wait; /* before the next census, which keeps their cost per read constant */
};

/* Counting more files than these cannot change the verdict on a set that has had `reads`. */
uint64_t set_census_limit(uint64_t reads);

/* `room` is how many more guessed bytes can be kept. */
struct set_verdict set_judge(const struct set_ledger *ledger, const struct set_census *census,
                             uint64_t reads, uint64_t room);

#include "read/parquet/columns.h"

#include <glib.h>

#define PAGE (4 * KIB)
/* The kernel's window starts at a few times the size of the first read. */
#define LEAST_OVERRUN (16 * KIB)
#define OVERRUN_PER_BYTE 3
#define FIRST_SLACK (2 * COLUMNS_KERNEL_WINDOW)
/* The rest of a longer chunk is a sequential stream like any other. */
#define MAX_HEAD (8 * MIB)
#define MAX_REQUEST (2 * MIB)
/* These two bound the work for one read, however many tiny chunks a footer has. */
#define MAX_NEIGHBOURS 256
#define MAX_LOOK_AHEAD 16384
#define MAX_HELD 1024
/* The kernel may still want a chunk's slack just after its end, but not this many chunks later. */
#define LINGERING 16
#define STALE_AFTER SECOND
#define NONE G_MAXUINT

enum chunk_flag {
    READ = 1,
    REQUESTED = 2,
    HELD = 4, /* requested, and neither read to its end nor given up */
};

struct held {
    unsigned chunk;
    int64_t since;
};

struct columns {
    const struct layout *layout;
    struct columns_actions actions;
    struct columns_read read; /* the latest */
    uint8_t *flags;           /* by chunk */
    uint16_t *slack_pages;    /* by chunk; fixed when it gets its first flag */
    bool *in_use;             /* by column */
    bool *inherited;          /* by column; NULL if there are none, and after the first chunk */
    GArray *held;             /* struct held, the oldest first */
    unsigned lingering[LINGERING];
    uint64_t finished; /* how many chunks have entered `lingering` */
    uint64_t slack;    /* 0 for as long as each chunk is taken in one exact read */
    uint64_t longest_read;

    /* Sums of the costs of chunks. */
    uint64_t read_bytes;
    uint64_t scanned_bytes; /* those read that suggest a scan of row group after row group */
    uint64_t unread_bytes;  /* those requested and not read */
    uint64_t held_bytes;
};

struct columns *columns_new(const struct layout *layout, const bool *inherited,
                            const struct columns_actions *actions)
{
    struct columns *columns = g_new(struct columns, 1);

    *columns = (struct columns){
        .layout = layout,
        .actions = *actions,
        .flags = g_new0(uint8_t, layout->count),
        .slack_pages = g_new0(uint16_t, layout->count),
        .in_use = g_new0(bool, layout->columns),
        .inherited = g_memdup2(inherited, layout->columns * sizeof *inherited),
        .held = g_array_new(false, false, sizeof(struct held)),
    };
    return columns;
}

void columns_free(struct columns *columns)
{
    g_array_unref(columns->held);
    g_free(columns->inherited);
    g_free(columns->in_use);
    g_free(columns->slack_pages);
    g_free(columns->flags);
    g_free(columns);
}

const bool *columns_in_use(const struct columns *columns)
{
    return columns->read_bytes > 0 ? columns->in_use : NULL;
}

static struct place place_of(const struct columns *columns, unsigned chunk)
{
    return columns->layout->chunks[chunk];
}

static unsigned column_of(const struct columns *columns, unsigned chunk)
{
    return chunk % columns->layout->columns;
}

static bool is_long(const struct columns *columns, unsigned chunk)
{
    return place_length(place_of(columns, chunk)) > MAX_HEAD;
}

static uint64_t page_end(uint64_t offset)
{
    return (offset + PAGE - 1) / PAGE * PAGE;
}

/* The kernel's window has no time to grow in a short chunk. */
static uint64_t limit_overrun(const struct columns *columns, unsigned chunk, uint64_t bytes)
{
    uint64_t length = MIN(place_length(place_of(columns, chunk)), COLUMNS_MAX_SLACK);

    return MIN(MIN(bytes, COLUMNS_MAX_SLACK), LEAST_OVERRUN + OVERRUN_PER_BYTE * length);
}

static uint64_t slack_of(const struct columns *columns, unsigned chunk)
{
    if (columns->flags[chunk])
        return columns->slack_pages[chunk] * PAGE;
    return page_end(limit_overrun(columns, chunk, columns->slack));
}

static void set_flags(struct columns *columns, unsigned chunk, unsigned flags)
{
    columns->slack_pages[chunk] = slack_of(columns, chunk) / PAGE;
    columns->flags[chunk] |= flags;
}

/* What is fetched for a chunk. It may pass the end of the file. */
static struct place range_of(const struct columns *columns, unsigned chunk)
{
    struct place place = place_of(columns, chunk);
    uint64_t start = place.start / PAGE * PAGE;

    if (is_long(columns, chunk))
        return (struct place){start, start + MAX_HEAD};
    return (struct place){start, page_end(place.end) + slack_of(columns, chunk)};
}

static uint64_t cost_of(const struct columns *columns, unsigned chunk)
{
    return place_length(range_of(columns, chunk));
}

/* The last chunk before `chunk` that has been read, if it is near. Otherwise NONE. */
static unsigned read_before(const struct columns *columns, unsigned chunk)
{
    for (unsigned i = chunk; i > 0 && chunk - i < MAX_NEIGHBOURS; i--)
        if (columns->flags[i - 1] & READ)
            return i - 1;
    return NONE;
}

/* How far the kernel may read of its own accord, coming from an earlier chunk. */
static uint64_t reach_before(const struct columns *columns, unsigned chunk)
{
    unsigned before = read_before(columns, chunk);
    uint64_t overrun = columns->slack > 0 ? MAX(2 * columns->longest_read, FIRST_SLACK) : 0;

    if (before == NONE)
        return 0;
    return page_end(place_of(columns, before).end + limit_overrun(columns, before, overrun));
}

/* Whether a read that overlaps `chunk` shows that the program wants it. */
static bool shows_interest(const struct columns *columns, unsigned chunk, struct place read)
{
    struct place place = place_of(columns, chunk);

    if (place_length(place) == 0)
        return false;
    if (columns->in_use[column_of(columns, chunk)])
        return true;

    uint64_t explained = reach_before(columns, chunk);
    bool jumps_to_start = read.start <= place.start && place.start - read.start < PAGE;

    if (jumps_to_start && read.start >= explained)
        return true;
    /* The page that a program jumps to begins with the end of the chunk before. */
    if (MIN(read.end, place.end) <= MAX(explained, read.start + PAGE))
        return false;
    return read.end >= place.end || read.end > place.start + FIRST_SLACK;
}

static bool overlaps(const struct columns *columns, unsigned chunk, struct place read)
{
    return chunk < columns->layout->count && place_of(columns, chunk).start < read.end;
}

static bool has_room(const struct columns *columns, uint64_t bytes, uint64_t memory)
{
    return columns->held_bytes + bytes <= memory && columns->held->len < MAX_HELD;
}

/* `chunk` is wanted, and `read` overlaps it. */
static void note_manner(struct columns *columns, unsigned chunk, struct place read)
{
    if (read.end < place_of(columns, chunk).end)
        columns->slack = MAX(columns->slack, FIRST_SLACK);
    columns->longest_read = MAX(columns->longest_read, place_length(read));
}

/* Whether a read that ends in a chunk that is not wanted is the kernel's own doing. */
static bool note_overrun(struct columns *columns, struct place read)
{
    unsigned last = layout_find(columns->layout, read.end - 1);

    if (read.start >= reach_before(columns, last))
        return false;

    uint64_t wanted_end = page_end(place_of(columns, read_before(columns, last)).end);

    if (read.end > wanted_end)
        columns->slack = MAX(columns->slack, read.end - wanted_end);
    return true;
}

uint64_t columns_request_end(struct columns *columns, const struct columns_read *read)
{
    unsigned first = layout_find(columns->layout, read->place.start);
    uint64_t end = read->place.end;

    for (unsigned i = first; overlaps(columns, i, read->place) && i - first < MAX_NEIGHBOURS; i++) {
        if (columns->flags[i] & REQUESTED || !shows_interest(columns, i, read->place))
            continue;
        note_manner(columns, i, read->place);
        if (has_room(columns, cost_of(columns, i), read->memory))
            end = MAX(end, range_of(columns, i).end);
    }
    return end;
}

static void note_requested(struct columns *columns, unsigned chunk)
{
    struct held held = {chunk, columns->read.time};

    set_flags(columns, chunk, REQUESTED | HELD);
    columns->held_bytes += cost_of(columns, chunk);
    if (!(columns->flags[chunk] & READ))
        columns->unread_bytes += cost_of(columns, chunk);
    g_array_append_val(columns->held, held);
}

static void release(struct columns *columns, unsigned chunk)
{
    unsigned index = 0;

    while (g_array_index(columns->held, struct held, index).chunk != chunk)
        index++;
    g_array_remove_index(columns->held, index);
    columns->flags[chunk] &= ~HELD;
    columns->held_bytes -= cost_of(columns, chunk);
}

/* Spares what the chunk's range shares with one that is still held. */
static void drop(struct columns *columns, unsigned chunk)
{
    struct place range = range_of(columns, chunk);

    for (unsigned i = chunk; i > 0 && chunk - i < MAX_NEIGHBOURS; i--)
        if (columns->flags[i - 1] & HELD)
            range.start = MAX(range.start, range_of(columns, i - 1).end);
    for (unsigned i = chunk + 1; overlaps(columns, i, range) && i - chunk < MAX_NEIGHBOURS; i++)
        if (columns->flags[i] & HELD)
            range.end = range_of(columns, i).start;
    if (range.start < range.end)
        columns->actions.drop(columns->actions.arg, range);
}

static void finish(struct columns *columns, unsigned chunk)
{
    unsigned *slot = &columns->lingering[columns->finished % LINGERING];

    release(columns, chunk);
    if (columns->finished++ >= LINGERING)
        drop(columns, *slot);
    *slot = chunk;
}

/* Gives up chunks that the reader passed a while ago, if their room is needed. */
static bool make_room(struct columns *columns, uint64_t bytes)
{
    while (!has_room(columns, bytes, columns->read.memory)) {
        if (columns->held->len == 0 || bytes > columns->read.memory)
            return false;

        struct held oldest = g_array_index(columns->held, struct held, 0);

        if (columns->read.time - oldest.since < STALE_AFTER ||
            place_of(columns, oldest.chunk).end > columns->read.place.start)
            return false;
        release(columns, oldest.chunk);
        drop(columns, oldest.chunk);
    }
    return true;
}

static bool fetch(struct columns *columns, struct place range)
{
    for (; range.start < range.end; range.start += MAX_REQUEST) {
        struct place part = {range.start, MIN(range.start + MAX_REQUEST, range.end)};

        if (!columns->actions.fetch(columns->actions.arg, part))
            return false;
    }
    return true;
}

static bool is_candidate(const struct columns *columns, unsigned chunk, const bool *wanted)
{
    return columns->flags[chunk] == 0 && (!wanted || wanted[column_of(columns, chunk)]) &&
           place_length(place_of(columns, chunk)) > 0;
}

/* Some chunks to fetch before they are read. */
struct guess {
    unsigned first;
    unsigned end;
    const bool *wanted; /* by column; NULL for all */
    uint64_t limit;     /* for `unread_bytes` */
};

/* Requests the first chunk together with those that touch it, and moves past them. */
static bool request_run(struct columns *columns, struct guess *guess)
{
    struct place range = range_of(columns, guess->first);
    uint64_t cost = 0;
    unsigned end = guess->first;

    for (; end < guess->end && end - guess->first < MAX_NEIGHBOURS; end++) {
        struct place next = range_of(columns, end);

        if (!is_candidate(columns, end, guess->wanted))
            continue;
        if (next.start > range.end || (cost > 0 && next.end - range.start > MAX_REQUEST) ||
            columns->unread_bytes + cost + place_length(next) > guess->limit ||
            !make_room(columns, cost + place_length(next)))
            break;
        cost += place_length(next);
        range.end = MAX(range.end, next.end);
    }
    if (cost == 0 || !fetch(columns, range))
        return false;
    for (; guess->first < end; guess->first++)
        if (is_candidate(columns, guess->first, guess->wanted))
            note_requested(columns, guess->first);
    return true;
}

static void request_all(struct columns *columns, struct guess guess)
{
    guess.end = MIN(MIN(guess.end, guess.first + MAX_LOOK_AHEAD), columns->layout->count);
    while (guess.first < guess.end) {
        if (!is_candidate(columns, guess.first, guess.wanted))
            guess.first++;
        else if (!request_run(columns, &guess))
            return;
    }
}

static struct guess group_of(const struct columns *columns, unsigned chunk, const bool *wanted,
                             uint64_t limit)
{
    unsigned first = chunk - column_of(columns, chunk);

    return (struct guess){first, first + columns->layout->columns, wanted, limit};
}

/* A query that skips row groups leaves no two neighbours read, and so earns no guesses. */
static bool suggests_scan(const struct columns *columns, unsigned chunk)
{
    unsigned width = columns->layout->columns;

    return chunk < width || columns->flags[chunk - width] & READ ||
           (chunk + width < columns->layout->count && columns->flags[chunk + width] & READ);
}

static void note_read(struct columns *columns, unsigned chunk)
{
    uint64_t cost = cost_of(columns, chunk);

    columns->read_bytes += cost;
    columns->scanned_bytes += suggests_scan(columns, chunk) ? cost : 0;
    columns->unread_bytes -= columns->flags[chunk] & REQUESTED ? cost : 0;
    set_flags(columns, chunk, READ);
    columns->in_use[column_of(columns, chunk)] = true;
}

/* A reader that has gone from column to neighbouring column may take as many again. */
static void follow_neighbours(struct columns *columns, unsigned chunk)
{
    struct guess guess = group_of(columns, chunk, NULL, COLUMNS_RISK * columns->read_bytes);
    unsigned before = 0;

    while (chunk - before > guess.first && columns->flags[chunk - before - 1] & READ)
        before++;
    guess.first = chunk + 1;
    guess.end = MIN(guess.end, guess.first + before);
    if (before > 1)
        request_all(columns, guess);
}

/* A query that starts on one of the last file's columns is probably the same query. */
static void follow_inherited(struct columns *columns, unsigned chunk)
{
    g_autofree bool *inherited = g_steal_pointer(&columns->inherited);

    if (inherited && inherited[column_of(columns, chunk)])
        request_all(columns, group_of(columns, chunk, inherited, UINT64_MAX));
}

static void read_chunk(struct columns *columns, unsigned chunk)
{
    struct place read = columns->read.place;
    struct place range = range_of(columns, chunk);
    bool is_new_column = !columns->in_use[column_of(columns, chunk)];

    if (!(columns->flags[chunk] & READ))
        note_read(columns, chunk);
    if (!(columns->flags[chunk] & REQUESTED) && make_room(columns, place_length(range)) &&
        fetch(columns, (struct place){read.end, range.end}))
        note_requested(columns, chunk);
    if (columns->flags[chunk] & HELD && read.end >= MIN(place_of(columns, chunk).end, range.end))
        finish(columns, chunk);
    follow_inherited(columns, chunk);
    if (is_new_column)
        follow_neighbours(columns, chunk);
}

/* The columns in use: in the row group of `chunk`, and then in those after it. */
static void look_ahead(struct columns *columns, unsigned chunk)
{
    struct guess group =
        group_of(columns, chunk, columns->in_use, COLUMNS_RISK * columns->read_bytes);

    request_all(columns, group);
    request_all(columns, (struct guess){group.end, columns->layout->count, columns->in_use,
                                        COLUMNS_RISK * columns->scanned_bytes});
}

bool columns_observe(struct columns *columns, const struct columns_read *read)
{
    unsigned first = layout_find(columns->layout, read->place.start);
    unsigned wanted = NONE;

    if (first == columns->layout->count)
        return false;
    columns->read = *read;
    for (unsigned i = first; overlaps(columns, i, read->place) && i - first < MAX_NEIGHBOURS; i++) {
        if (shows_interest(columns, i, read->place)) {
            note_manner(columns, i, read->place);
            read_chunk(columns, i);
            wanted = i;
        }
    }
    if (wanted == NONE)
        return note_overrun(columns, read->place);
    if (read->place.end > place_of(columns, wanted).end)
        note_overrun(columns, read->place);
    look_ahead(columns, wanted);
    return columns->flags[wanted] & REQUESTED && !is_long(columns, wanted);
}

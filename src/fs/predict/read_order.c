#include "fs/predict/read_order.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>

#define MAX_STRIDE 64
/* The most reads of other files that may come between two neighbours of a run. */
#define MAX_GAP 128
#define GUESSES_PER_LINK 2
#define MAX_LINKS (GUESS_MAX_FILES / GUESSES_PER_LINK)
#define MIN_LINKS 3
#define ODDS_NEEDED 1e6
/* The sum of 1/gap over the gaps allowed, early or late. Dividing by it keeps the odds of a
 * shuffle from growing with the number of links. */
#define GAP_WEIGHTS 11.0

static int by_bytes(const char *a, const char *b)
{
    return strcmp(a, b);
}

static const char *skip_punctuation(const char *name)
{
    while (g_ascii_ispunct(*name) || *name == ' ')
        name++;
    return name;
}

/* The reader's locale is unknown, but most agree on this: case and punctuation only break ties. */
static int by_dictionary(const char *a, const char *b)
{
    for (const char *left = a, *right = b;; left++, right++) {
        left = skip_punctuation(left);
        right = skip_punctuation(right);

        int difference = (guchar)g_ascii_tolower(*left) - (guchar)g_ascii_tolower(*right);

        if (difference != 0 || !*left)
            return difference ?: strcmp(b, a);
    }
}

typedef int compare_fn(const char *, const char *);

/* The last stands for the order of inode numbers, which `cp -r` uses. */
static compare_fn *const comparisons[] = {by_bytes, by_dictionary, strverscmp, NULL};

struct sequence {
    unsigned *files;
    unsigned *positions; /* of each file in `files` */
};

struct read_order {
    unsigned count;
    size_t sequence_count;
    struct sequence sequences[G_N_ELEMENTS(comparisons)];
    /* Time is counted in reads, from 1. */
    uint64_t now;
    uint64_t pass_began;
    uint64_t *read_at; /* 0 for a file that has not been read */
};

struct run {
    const struct sequence *sequence;
    unsigned stride;
    unsigned links;
    double odds; /* against its being chance */
};

struct sorting {
    const char *const *names;
    compare_fn *compare;
};

static int compare_files(const void *a, const void *b, void *arg)
{
    const struct sorting *sorting = arg;

    return sorting->compare(sorting->names[*(const unsigned *)a],
                            sorting->names[*(const unsigned *)b]);
}

static struct sequence sequence_of(struct sorting sorting, unsigned count)
{
    struct sequence sequence = {g_new(unsigned, count), g_new(unsigned, count)};

    for (unsigned i = 0; i < count; i++)
        sequence.files[i] = i;
    if (sorting.compare)
        g_qsort_with_data(sequence.files, (int)count, sizeof(unsigned), compare_files, &sorting);
    for (unsigned i = 0; i < count; i++)
        sequence.positions[sequence.files[i]] = i;
    return sequence;
}

struct read_order *read_order_new(const char *const *names, unsigned count, bool listed)
{
    struct read_order *order = g_new(struct read_order, 1);

    *order = (struct read_order){.count = count,
                                 .sequence_count = G_N_ELEMENTS(comparisons) - !listed,
                                 .read_at = g_new0(uint64_t, count)};
    for (size_t i = 0; i < order->sequence_count; i++)
        order->sequences[i] = sequence_of((struct sorting){names, comparisons[i]}, count);
    return order;
}

void read_order_free(struct read_order *order)
{
    for (size_t i = 0; i < order->sequence_count; i++) {
        g_free(order->sequences[i].files);
        g_free(order->sequences[i].positions);
    }
    g_free(order->read_at);
    g_free(order);
}

/* The most convincing run that ends at `file`. In a shuffle, a file's neighbour is read at any one
 * distance in time once in `count` cases. A `trusted` run has to be unbroken instead. */
static struct run run_to(const struct read_order *order, const struct sequence *sequence,
                         unsigned file, unsigned stride, bool trusted)
{
    struct run run = {sequence, stride, 0, 1.0 / (stride * stride)};
    struct run best = {0};
    uint64_t later = order->read_at[file];

    for (unsigned at = sequence->positions[file]; at >= stride && run.links < MAX_LINKS;) {
        at -= stride;

        uint64_t earlier = order->read_at[sequence->files[at]];
        uint64_t gap = MAX(earlier, later) - MIN(earlier, later);

        if (earlier == 0 || gap > MAX_GAP || (trusted && earlier + 1 != later))
            break;
        run.links++;
        run.odds *= trusted ? 2 : order->count / (GAP_WEIGHTS * (double)gap);
        if (run.odds > best.odds)
            best = run;
        later = earlier;
    }
    return best;
}

/* Has no links if there is none. */
static struct run unlikely_run(const struct read_order *order, unsigned file)
{
    struct run best = {0};

    for (size_t i = 0; i < order->sequence_count; i++) {
        for (unsigned stride = 1; stride <= MAX_STRIDE; stride++) {
            struct run run = run_to(order, &order->sequences[i], file, stride, false);

            if (run.links >= MIN_LINKS && run.odds >= ODDS_NEEDED && run.odds > best.odds)
                best = run;
        }
    }
    return best;
}

static struct run unbroken_run(const struct read_order *order, unsigned file)
{
    struct run best = {0};

    for (size_t i = 0; i < order->sequence_count; i++) {
        struct run run = run_to(order, &order->sequences[i], file, 1, true);

        if (run.links > best.links)
            best = run;
    }
    return best;
}

/* Leaves out what another worker has already read in this pass. */
static void extend(const struct read_order *order, struct run run, unsigned file,
                   struct guess *guess)
{
    for (unsigned step = 1; step <= run.links * GUESSES_PER_LINK; step++) {
        unsigned at = run.sequence->positions[file] + step * run.stride;

        if (at < order->count && order->read_at[run.sequence->files[at]] <= order->pass_began)
            guess->files[guess->count++] = run.sequence->files[at];
    }
}

struct guess read_order_observe(struct read_order *order, unsigned file, bool trusted)
{
    uint64_t before = order->read_at[file];

    /* A second look at a file, as for its type and then its content, says nothing new. */
    if (before > 0 && order->now - before < MIN(order->count / 2, MAX_GAP))
        return (struct guess){0};
    if (before > order->pass_began)
        order->pass_began = order->now;
    order->read_at[file] = ++order->now;

    struct run unbroken = unbroken_run(order, file);
    struct run run = unlikely_run(order, file);
    struct guess guess = {.follows = unbroken.links > 0};

    extend(order, run.links == 0 && trusted ? unbroken : run, file, &guess);
    return guess;
}

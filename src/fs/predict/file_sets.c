#include "fs/predict/file_sets.h"

#include "fs/predict/set_members.h"

#define KINDS_PER_DIRECTORY 4
#define MOST_PLANS 32
/* A plan is renewed from the next census, so it need not hold the whole of a large set. */
#define CACHE_BYTES_PER_PATH 1024
#define FEWEST_PATHS 1024
/* Looking through a directory of this size at each read costs next to nothing. */
#define MOST_NEIGHBOURS 256

/* A directory's note of the reads of one kind beneath it. */
struct tally {
    struct set_filter filter;
    uint64_t reads; /* in no order */
    uint64_t census_at;
    bool fetching;
};

/* What is left to fetch of a set. It holds paths, so that it keeps no node in the cache. */
struct plan {
    uint64_t dir_ino;
    unsigned kind;
    GPtrArray *paths; /* the next is the last */
};

struct file_sets {
    struct set_ledger ledger;
    GQueue plans; /* the most recently used first */
};

/* What one read may still set off. */
struct turn {
    struct file_sets *sets;
    const struct set_outlet *outlet;
    struct set_filter filter;
    unsigned guesses_left;
};

static G_DEFINE_QUARK(file - set - tallies, tallies)

    static void plan_free(void *arg)
{
    struct plan *plan = arg;

    g_ptr_array_unref(plan->paths);
    g_free(plan);
}

void file_sets_free(struct file_sets *sets)
{
    if (sets)
        g_queue_clear_full(&sets->plans, plan_free);
    g_free(sets);
}

/* Takes it out of the queue. NULL if there is none. */
static struct plan *take_plan(struct file_sets *sets, const struct node *dir, unsigned kind)
{
    for (GList *link = sets->plans.head; link; link = link->next) {
        struct plan *plan = link->data;

        if (plan->dir_ino == dir->ino && plan->kind == kind) {
            g_queue_delete_link(&sets->plans, link);
            return plan;
        }
    }
    return NULL;
}

static void trim_plans(struct file_sets *sets, size_t most_paths)
{
    size_t paths = 0;
    unsigned kept = 0;

    for (GList *link = sets->plans.head; link && kept < MOST_PLANS; link = link->next) {
        paths += ((struct plan *)link->data)->paths->len;
        kept += paths <= most_paths;
    }
    while (sets->plans.length > kept)
        plan_free(g_queue_pop_tail(&sets->plans));
}

static void make_plan(struct turn *turn, const struct node *dir, const GPtrArray *wanted)
{
    size_t most_paths = MAX(dir->fs->config.cache_bytes / CACHE_BYTES_PER_PATH, FEWEST_PATHS);
    struct plan *plan = take_plan(turn->sets, dir, turn->filter.kind);

    g_clear_pointer(&plan, plan_free);
    if (wanted->len == 0)
        return;
    plan = g_new(struct plan, 1);
    *plan = (struct plan){dir->ino, turn->filter.kind, g_ptr_array_new_with_free_func(g_free)};
    for (size_t i = MIN(wanted->len, most_paths); i-- > 0;) {
        const struct node *node = wanted->pdata[i];

        g_ptr_array_add(plan->paths, node_path(node->parent, node->name));
    }
    g_queue_push_head(&turn->sets->plans, plan);
    trim_plans(turn->sets, most_paths);
}

/* A kind that is new to the directory takes the place of the least read. */
static struct tally *tally_of(struct node *dir, struct set_filter filter)
{
    struct tally *tallies = g_datalist_id_get_data(&dir->dir->guesses, tallies_quark());

    if (!tallies) {
        tallies = g_new0(struct tally, KINDS_PER_DIRECTORY);
        g_datalist_id_set_data_full(&dir->dir->guesses, tallies_quark(), tallies, g_free);
    }

    struct tally *weakest = tallies;

    for (struct tally *tally = tallies; tally < tallies + KINDS_PER_DIRECTORY; tally++) {
        if (tally->filter.round != filter.round)
            tally->reads = 0;
        else if (tally->filter.kind == filter.kind)
            return tally;
        if (tally->reads < weakest->reads)
            weakest = tally;
    }
    *weakest = (struct tally){.filter = filter, .census_at = SET_FEWEST_READS};
    return weakest;
}

static void take_census(struct turn *turn, const struct node *dir, struct tally *tally)
{
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    struct set_census census =
        members_count(dir, turn->filter, set_census_limit(tally->reads), wanted);
    struct set_verdict verdict =
        set_judge(&turn->sets->ledger, &census, tally->reads, turn->outlet->room(dir->fs));

    tally->fetching = verdict.fetch;
    tally->census_at = tally->reads + verdict.reads_to_wait;
    if (verdict.fetch)
        make_plan(turn, dir, wanted);
}

/* Returns the outermost directory above `node` whose set is to be fetched, or NULL. */
static struct node *find_set(struct turn *turn, const struct node *node, bool counts)
{
    g_autoptr(GPtrArray) dirs = g_ptr_array_new();
    struct node *found = NULL;

    for (struct node *dir = node->parent; dir; dir = dir->parent)
        g_ptr_array_add(dirs, dir);
    for (unsigned i = dirs->len; i-- > 0;) {
        struct tally *tally = tally_of(dirs->pdata[i], turn->filter);

        tally->reads += counts;
        if (!found && tally->reads >= tally->census_at)
            take_census(turn, dirs->pdata[i], tally);
        if (!found && tally->fetching)
            found = dirs->pdata[i];
    }
    return found;
}

/* False if the file has to wait for a later turn. */
static bool offer(struct turn *turn, struct node *node)
{
    struct set_ledger *ledger = &turn->sets->ledger;

    if (!node || !member_is_wanted(node, turn->filter))
        return true;
    if (turn->guesses_left == 0 || node->object->size > ledger->credit)
        return false;

    enum guess_result result = turn->outlet->fetch(node);

    if (result == GUESS_TAKEN) {
        set_ledger_note_guess(ledger, node->object->size);
        member_mark(node, ledger->round, MEMBER_GUESSED);
        turn->guesses_left--;
    }
    return result != GUESS_NO_ROOM;
}

/* A program that is not shuffling tends to stay in a directory for a while. */
static void fetch_neighbours(struct turn *turn, const struct node *node)
{
    GHashTable *children = node->parent->dir->children;
    GHashTableIter each;
    void *child;

    if (g_hash_table_size(children) > MOST_NEIGHBOURS)
        return;
    g_hash_table_iter_init(&each, children);
    while (g_hash_table_iter_next(&each, NULL, &child) && offer(turn, child))
        continue;
}

static void follow_plan(struct turn *turn, const struct node *dir)
{
    struct plan *plan = take_plan(turn->sets, dir, turn->filter.kind);

    if (!plan)
        return;

    GPtrArray *paths = plan->paths;

    while (paths->len > 0 && offer(turn, member_at(dir->fs, paths->pdata[paths->len - 1])))
        g_ptr_array_remove_index(paths, paths->len - 1);
    if (paths->len > 0)
        g_queue_push_head(&turn->sets->plans, plan);
    else
        plan_free(plan);
}

/* Returns whether this is the file's first read in the round. */
static bool enter_read(struct set_ledger *ledger, struct node *node, bool in_order)
{
    enum member_state state = member_state(node, ledger->round);

    if (state < MEMBER_READ) {
        set_ledger_note_read(ledger, node->object->size, state == MEMBER_GUESSED);
        member_mark(node, ledger->round,
                    in_order || state == MEMBER_EXEMPT ? MEMBER_READ_EXEMPT : MEMBER_READ);
    } else if (state != MEMBER_READ_AGAIN) {
        set_ledger_note_reread(ledger);
        member_mark(node, ledger->round, MEMBER_READ_AGAIN);
    }
    return state < MEMBER_READ;
}

void file_sets_observe(struct node *node, bool in_order, int64_t now,
                       const struct set_outlet *outlet)
{
    if (!member_is_eligible(node) || !node_is_linked(node))
        return;

    struct file_sets *sets = node->fs->file_sets ?: g_new0(struct file_sets, 1);

    node->fs->file_sets = sets;
    set_ledger_advance(&sets->ledger, now);
    if (!enter_read(&sets->ledger, node, in_order))
        return;

    struct set_filter filter = {set_kind_of(node->name), sets->ledger.round};
    struct turn turn = {sets, outlet, filter, SET_GUESSES_PER_READ};
    const struct node *dir = find_set(&turn, node, member_state(node, filter.round) == MEMBER_READ);

    if (dir && !in_order) {
        fetch_neighbours(&turn, node);
        follow_plan(&turn, dir);
    }
}

static uint64_t room_for_guesses(struct fs *fs)
{
    return guess_room(fs->config.read_ahead);
}

static enum guess_result fetch_whole(struct node *node)
{
    return guess_fetch_whole(node->fs->config.read_ahead, node->fs->store, node->object);
}

void file_sets_note_read(struct node *node, bool in_order)
{
    static const struct set_outlet outlet = {room_for_guesses, fetch_whole};

    if (node->object && guess_may_fetch(node->fs->config.read_ahead, node->object))
        file_sets_observe(node, in_order, g_get_monotonic_time(), &outlet);
}

void file_sets_exempt(struct node *node)
{
    const struct file_sets *sets = node->fs->file_sets;

    if (sets && member_state(node, sets->ledger.round) == MEMBER_UNREAD)
        member_mark(node, sets->ledger.round, MEMBER_EXEMPT);
}

/* Of names that are known only because they were asked for, all have been read. That is no measure
 * of the share that they make of their set. */
void file_sets_note_open(struct node *node)
{
    if (node->looked_up && node->parent && node->parent->dir->listed_at == NEVER_KNOWN)
        file_sets_exempt(node);
}

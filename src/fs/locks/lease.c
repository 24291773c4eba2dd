#include "fs/locks/lease.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/units.h"
#include "fs/file/handle.h"
#include "fs/locks/send_owed.h"
#include "fs/node/open_file.h"
#include "fs/node/state.h"
#include "store/scratch.h"

/* How often the ledger is read: by the mount that has the turn, and by one that waits. */
#define HOLDER_POLL (400 * MILLISECOND)
#define WAITER_POLL (200 * MILLISECOND)
/* The service takes about one change of a note a second, so a shorter turn would gain nothing. */
#define SHORTEST_TURN SECOND
/* A lock that is let go by then spares the ledger two changes. */
#define PATIENCE_WITH_HOLDERS (500 * MILLISECOND)
#define LONGEST_IDLE_TURN (10 * SECOND)
/* With more leases than this, an idle turn is not worth its polls. */
#define MOST_IDLE_TURNS 32
/* Notes are collected after a week without a change. */
#define REWRITE_INTERVAL (MINUTE * 60 * 24)
#define MOST_LISTED_LOCKS 8
/* Leaves room for the locks of the mount that has the turn, in the metadata of any service. */
#define LONGEST_LEDGER 1400

static uint64_t own_id(const struct lock_lease *lease)
{
    return lease->locks->presence.id;
}

struct lock_lease *lease_use(struct locks *locks, const char *path)
{
    struct lock_lease *lease = g_hash_table_lookup(locks->leases, path);

    if (!lease) {
        lease = g_new(struct lock_lease, 1);
        *lease = (struct lock_lease){
            .locks = locks,
            .path = g_strdup(path),
            .held = lock_set_new(),
            .owed = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)node_unref, NULL),
            .ledger = ledger_new(),
        };
        g_hash_table_insert(locks->leases, lease->path, lease);
    }
    lease->users++;
    return lease;
}

void lease_unuse(struct lock_lease *lease)
{
    if (--lease->users > 0)
        return;
    g_hash_table_remove(lease->locks->leases, lease->path);
    g_array_unref(lease->held);
    g_hash_table_unref(lease->owed);
    ledger_clear(&lease->ledger);
    object_unref(lease->note);
    g_free(lease->name);
    g_free(lease->path);
    g_free(lease);
}

/* Two nodes are one file to a lock only if another mount has made the one replace the other. */
static bool is_same_file(const struct node *a, const struct node *b)
{
    return a == b || (!a->removed && !b->removed && (!a->parent || !b->parent));
}

const struct lock *lease_conflict_here(const struct lock_lease *lease, const struct lock *lock)
{
    for (unsigned i = 0; lock->kind != LOCK_OF_NAME && i < lease->held->len; i++) {
        const struct lock *held = lock_at(lease->held, i);

        if (locks_conflict(held, lock) && is_same_file(held->handle->node, lock->handle->node))
            return held;
    }
    return NULL;
}

const struct lock *lease_conflict_elsewhere(const struct lock_lease *lease, const struct lock *lock)
{
    return ledger_conflict(&lease->ledger, own_id(lease), lock);
}

/* When the turn is to be given up, as things stand. */
static int64_t turn_ends_at(const struct lock_lease *lease)
{
    bool is_crowded = g_hash_table_size(lease->locks->leases) > MOST_IDLE_TURNS;
    int64_t earliest = lease->turn_began + SHORTEST_TURN;

    if (lease->locks->closing)
        return 0;
    if (lease->asked_at == 0)
        return lease->used_at + (is_crowded ? SHORTEST_TURN : LONGEST_IDLE_TURN);
    return MAX(earliest, lease->asked_at) + (lease->held->len > 0 ? PATIENCE_WITH_HOLDERS : 0);
}

static void end_turn_if_due(struct lock_lease *lease)
{
    if (!lease->has_turn || lease->entering > 0 || node_clock() < turn_ends_at(lease))
        return;
    lease->has_turn = false;
    lease->passing = true;
    lease_stir(lease);
}

void lease_apply(struct lock_lease *lease, const struct lock *lock)
{
    struct node *node = lock->handle->node;
    bool was_holding = lease->held->len > 0;

    node_report(node);
    lease->used_at = node_clock();
    if (lock_set_apply(lease->held, lock)) {
        lease->releases++;
        if (node->file->writers > 0 || file_is_dirty(node))
            g_hash_table_add(lease->owed, node_ref(node));
        waitq_wake_all(&lease->news);
        end_turn_if_due(lease);
        if (!lease->has_turn)
            lease_stir(lease);
    }
    if (was_holding != (lease->held->len > 0)) {
        lease->locks->holding += was_holding ? -1 : 1;
        locks_review(lease->locks);
        locks_leave_if_idle(lease->locks);
    }
}

/* What the holder of a lost lock has written must not be sent after it has let go, either. */
static void note_loss(void *path, void *value, void *unused)
{
    struct lock_lease *lease = value;

    for (unsigned i = 0; i < lease->held->len; i++)
        if (file_is_dirty(lock_at(lease->held, i)->handle->node))
            node_detach(lock_at(lease->held, i)->handle->node);
    lease->has_turn = false;
    if (lease->keeper)
        task_cancel(lease->keeper);
    waitq_wake_all(&lease->news);
}

void locks_review(void *arg)
{
    struct locks *locks = arg;
    const struct presence *presence = &locks->presence;

    locks->fs->fenced_from = locks->holding == 0 ? 0 : presence->lost ? 1 : presence->trusted_until;
    if (presence->lost)
        g_hash_table_foreach(locks->leases, note_loss, NULL);
}

static void doubt_the_cache(const struct lock_lease *lease)
{
    lease->locks->fs->doubts_before = node_clock();
}

static bool is_unhindered(const struct lock_lease *lease, const struct lock *lock)
{
    return !lease_conflict_here(lease, lock) && !lease_conflict_elsewhere(lease, lock);
}

static bool wants_turn(const struct lock_lease *lease)
{
    for (const GList *link = lease->wanted.head; link; link = link->next)
        if (is_unhindered(lease, link->data))
            return true;
    return false;
}

/* Makes `text` what is known of the ledger; NULL if there is no note. */
static int absorb(struct lock_lease *lease, const char *text, int64_t began)
{
    g_autoptr(GArray) before = ledger_locks(&lease->ledger, own_id(lease), true);

    if (!ledger_parse(&lease->ledger, text ?: "1")) {
        log_error("Cannot lock %s: this release cannot read the note %s.", lease->path,
                  lease->name);
        return -ENOLCK;
    }

    g_autoptr(GArray) after = ledger_locks(&lease->ledger, own_id(lease), true);
    bool had_turn = lease->has_turn;
    bool is_first = ledger_turn(&lease->ledger) == own_id(lease);

    lease->passing &= is_first;
    lease->has_turn = is_first && !lease->passing;
    if (lease->has_turn && !had_turn)
        lease->turn_began = lease->used_at = node_clock();
    if (lease->has_turn && (!had_turn || !lock_sets_equal(before, after)))
        doubt_the_cache(lease);
    lease->asked_at =
        lease->has_turn && lease->ledger.queue->len > 1 ? lease->asked_at ?: node_clock() : 0;
    lease->read_at = began;
    return 0;
}

static TASK_FN int read_ledger(struct lock_lease *lease)
{
    int64_t began = node_clock();

    return note_read(lease->locks->fs->store, lease->name, &lease->note)
               ?: absorb(lease, lease->note ? note_text(lease->note) : NULL, began);
}

static TASK_FN int write_ledger(struct lock_lease *lease, const struct ledger *next)
{
    struct fs *fs = lease->locks->fs;
    g_autofree char *text = ledger_format(next);
    int64_t began = node_clock();
    int result = ledger_is_empty(next) && lease->note
                     ? store_delete(fs->store, lease->note)
                     : note_write(fs->store, lease->name, text, &lease->note);

    if (result < 0)
        return result;
    fs_note_upload(fs);
    lease->written_at = began;
    lease->passing = false;
    /* A deletion that lost a race may pass for a success. */
    return ledger_is_empty(next) ? read_ledger(lease) : absorb(lease, text, began);
}

static TASK_FN bool strike_if_dead(struct lock_lease *lease, struct ledger *next, uint64_t mount)
{
    g_autoptr(GArray) none = lock_set_new();

    if (mount == 0 || mount == own_id(lease) || !presence_is_dead(&lease->locks->presence, mount))
        return false;
    ledger_leave_queue(next, mount);
    ledger_set_locks(next, mount, none);
    return true;
}

/* Looks only at the mounts that somebody here is waiting for. */
static TASK_FN bool strike_the_dead(struct lock_lease *lease, struct ledger *next)
{
    g_autoptr(GArray) mounts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    bool changed = false;

    for (const GList *link = lease->wanted.head; link; link = link->next) {
        const struct lock *obstacle = lease_conflict_elsewhere(lease, link->data);
        uint64_t mount = obstacle ? obstacle->owner : ledger_turn(&lease->ledger);

        g_array_append_val(mounts, mount);
    }
    for (unsigned i = 0; i < mounts->len; i++)
        changed |= strike_if_dead(lease, next, g_array_index(mounts, uint64_t, i));
    return changed;
}

/* The next holder would work on old content, so a refusal is waited out while it may pass. */
static TASK_FN int settle_debts(struct lock_lease *lease, const GArray *kept)
{
    int result = send_owed(lease->locks->fs, lease->owed, kept);

    if (result < 0 && !lease->refusal.error && !task_cancelled())
        log_warning("The lock on %s cannot pass on until earlier changes have been sent: %s.",
                    lease->path, g_strerror(-result));
    if (result < 0 &&
        refusal_pause(&lease->refusal, result, node_clock(), REFUSAL_PATIENCE) != REFUSAL_GIVE_UP)
        return result;
    lease->refusal = (struct refusal){0};
    return 0;
}

/* Lists what is held here, having first sent what was done under the locks that are not. Gives 1 if
 * that changes `next`. */
static TASK_FN int list_own_locks(struct lock_lease *lease, struct ledger *next)
{
    g_autoptr(GArray) summary = lock_set_summarise(lease->held, own_id(lease), MOST_LISTED_LOCKS);
    bool changed = ledger_set_locks(next, own_id(lease), summary);

    if (lease->passing)
        changed |= ledger_leave_queue(next, own_id(lease));
    if (changed && lease->told != lease->releases)
        return settle_debts(lease, summary) ?: 1;
    return changed;
}

static int ask_for_turn(struct lock_lease *lease, struct ledger *next)
{
    g_autofree char *text = ledger_format(next);

    if (!wants_turn(lease) || !ledger_join_queue(next, own_id(lease)))
        return 0;
    if (strlen(text) <= LONGEST_LEDGER || lease->held->len > 0)
        return 1;
    log_error("Cannot lock %s: too many mounts hold or want its locks.", lease->path);
    return -ENOLCK;
}

/* Brings the ledger that was just read into line. -ESTALE if another mount changed it first. */
static TASK_FN int amend_ledger(struct lock_lease *lease)
{
    __attribute__((cleanup(ledger_clear))) struct ledger next = ledger_new();
    g_autofree char *text = ledger_format(&lease->ledger);

    ledger_parse(&next, text);

    bool changed = strike_the_dead(lease, &next);
    uint64_t releases = lease->releases;
    bool tells = !lease->has_turn;
    int result = tells ? list_own_locks(lease, &next) : 0;

    changed |= result > 0;
    if (tells && result >= 0)
        result = ask_for_turn(lease, &next);
    changed |=
        result > 0 || (lease->held->len > 0 && node_clock() - lease->written_at > REWRITE_INTERVAL);
    lease->locks->writing++;
    if (result >= 0 && changed)
        result = task_cancelled() ? -ECANCELED : write_ledger(lease, &next);
    lease->locks->writing--;
    if (result >= 0 && tells)
        lease->told = releases;
    return MIN(result, 0);
}

static bool is_in_ledger(const struct lock_lease *lease)
{
    g_autoptr(GArray) listed = ledger_locks(&lease->ledger, own_id(lease), false);

    for (unsigned i = 0; i < lease->ledger.queue->len; i++)
        if (g_array_index(lease->ledger.queue, uint64_t, i) == own_id(lease))
            return true;
    return listed->len > 0;
}

static int64_t time_to_rest(const struct lock_lease *lease)
{
    if (lease->has_turn)
        return CLAMP(turn_ends_at(lease) - node_clock(), 10 * MILLISECOND,
                     lease->wanted.head ? WAITER_POLL : HOLDER_POLL);
    /* A mount whose locks are all listed has nothing to look out for. */
    return lease->wanted.head || lease->ledger.queue->len > 0 ? WAITER_POLL : REWRITE_INTERVAL;
}

static TASK_FN int keep_in_step(struct lock_lease *lease)
{
    while (lease->wanted.head || lease->held->len > 0 || is_in_ledger(lease)) {
        lease->has_work = false;

        int result = read_ledger(lease) ?: amend_ledger(lease);

        if (result == -ESTALE)
            continue;
        /* Those who hold locks must get to release them, so only their lease can end this. */
        if (result < 0 && (task_cancelled() || (lease->held->len == 0 && !is_in_ledger(lease))))
            return result;
        lease->error = result;
        lease->judged_at = lease->read_at;
        waitq_wake_all(&lease->news);
        /* Those who were woken go first. */
        if (task_sleep(result < 0 ? SECOND : 0) < 0)
            return -ECANCELED;
        end_turn_if_due(lease);
        if (!lease->has_work && (lease->wanted.head || is_in_ledger(lease)))
            waitq_wait(&lease->work, time_to_rest(lease));
    }
    return 0;
}

static TASK_FN int keep(void *arg)
{
    struct lock_lease *lease = arg;
    struct locks *locks = lease->locks;

    if (!lease->name) {
        store_expect_writing(locks->fs->store, lease->path);
        lease->name = note_name(locks->fs->store, "lock", lease->path);
    }
    lease->error = presence_enter(&locks->presence) ?: keep_in_step(lease);
    lease->keeper = NULL;
    lease->has_turn = lease->passing = false;
    ledger_parse(&lease->ledger, "1");
    g_hash_table_remove_all(lease->owed);
    waitq_wake_all(&lease->news);
    locks->keeping--;
    lease_unuse(lease);
    locks_leave_if_idle(locks);
    return 0;
}

static TASK_FN int leave(void *arg)
{
    struct locks *locks = arg;

    if (locks->keeping == 0 && locks->holding == 0)
        presence_leave(&locks->presence);
    return 0;
}

void locks_leave_if_idle(struct locks *locks)
{
    if (locks->keeping == 0 && locks->holding == 0 && locks->presence.id)
        task_group_spawn(&locks->keepers, leave, locks);
}

void lease_stir(struct lock_lease *lease)
{
    struct locks *locks = lease->locks;

    lease->has_work = true;
    waitq_wake_all(&lease->work);
    if (lease->keeper || locks->presence.lost)
        return;
    lease->users++;
    lease->error = 0;
    locks->keeping++;
    lease->keeper = task_group_spawn(&locks->keepers, keep, lease);
}

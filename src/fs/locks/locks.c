#include "fs/locks/locks.h"

#include <errno.h>

#include "base/units.h"
#include "fs/file/handle.h"
#include "fs/locks/lease.h"
#include "fs/node/follow.h"
#include "fs/node/open_file.h"
#include "fs/node/state.h"
#include "fs/write_back/backlog.h"

#define LEAVING_PATIENCE (3 * SECOND)

struct locks *locks_of(struct fs *fs)
{
    if (fs->locks)
        return fs->locks;
    fs->locks = g_new(struct locks, 1);
    *fs->locks = (struct locks){
        .fs = fs,
        .presence = {fs->store, fs->config.lease, locks_review, fs->locks},
        .leases = g_hash_table_new(g_str_hash, g_str_equal),
    };
    return fs->locks;
}

static bool has_locks(const struct lock_lease *lease, const struct node *node)
{
    for (unsigned i = 0; i < lease->held->len; i++)
        if (lock_at(lease->held, i)->file == node->ino)
            return true;
    for (const GList *link = lease->wanted.head; link; link = link->next)
        if (((const struct lock *)link->data)->file == node->ino)
            return true;
    return false;
}

/* A file is bound to its lease only while it has locks, so that the next goes by its name then. */
static void unbind_if_idle(struct node *node)
{
    if (node->file->lease && !has_locks(node->file->lease, node))
        lease_unuse(g_steal_pointer(&node->file->lease));
}

/* Gives a use of the lease, beside the file's own. */
static struct lock_lease *bind_to_lease(struct node *node)
{
    g_autofree char *path = file_object_name(node);

    if (!node->file->lease)
        node->file->lease = lease_use(locks_of(node->fs), path);
    node->file->lease->users++;
    return node->file->lease;
}

static bool is_in_doubt(const struct node *node)
{
    return node->known_at < node->fs->doubts_before;
}

/* The turn stays here meanwhile, or a slow link could keep a lock from ever being granted. */
static TASK_FN int revalidate(struct lock_lease *lease, struct node *node)
{
    int64_t began = node_clock();

    lease->entering++;
    node->file->was_locked = true;
    follow_catch_up(node);

    int result = is_in_doubt(node) ? follow_refresh(node) : 0;

    if (result == 0)
        node->file->validated_at = began;
    lease->entering--;
    return result;
}

/* Returns 0 as soon as nothing is in the way of `lock`, and nothing can be until the next yield. */
static TASK_FN int await_clearance(struct lock_lease *lease, const struct lock *lock, bool waits,
                                   struct lock *obstacle)
{
    struct node *node = lock->handle->node;
    int64_t arrived = node_clock();

    for (bool has_asked = false;;) {
        const struct lock *here = lease_conflict_here(lease, lock);
        const struct lock *elsewhere = lease_conflict_elsewhere(lease, lock);
        bool is_clear =
            !here && ((lease->has_turn && !elsewhere) || lock_set_covers(lease->held, lock));

        if (task_cancelled() || presence_is_lost(&lease->locks->presence))
            return task_cancelled() ? -ECANCELED : -EIO;
        if (is_clear &&
            (lock->kind == LOCK_OF_NAME || node->file->validated_at > node->fs->doubts_before))
            return 0;
        if (!waits && (here || (elsewhere && lease->judged_at > arrived))) {
            *obstacle = *(here ?: elsewhere);
            return -EAGAIN;
        }
        if (has_asked && lease->error < 0)
            return -ENOLCK;
        if (!is_clear && !here && (!has_asked || !lease->keeper)) {
            lease_stir(lease);
            has_asked = true;
        }

        int result = is_clear ? revalidate(lease, node) : waitq_wait(&lease->news, FOREVER);

        if (result < 0)
            return result;
    }
}

/* Once the holders of lost locks have let go, the mount is about to start afresh. */
static TASK_FN void await_fresh_start(struct locks *locks)
{
    while (locks && locks->presence.lost && locks->holding == 0 && task_sleep(MILLISECOND) == 0)
        continue;
}

/* With `obstacle`, it only looks. */
static TASK_FN int acquire(struct lock *lock, bool waits, struct lock *obstacle)
{
    struct node *node = lock->handle->node;
    struct lock_lease *lease = bind_to_lease(node);
    GList link = {.data = lock};
    struct lock unused;

    g_queue_push_tail_link(&lease->wanted, &link);

    int result = await_clearance(lease, lock, waits, obstacle ?: &unused);

    g_queue_unlink(&lease->wanted, &link);
    if (result == 0 && !obstacle)
        lease_apply(lease, lock);
    unbind_if_idle(node);
    lease_unuse(lease);
    return result;
}

/* Once this returns, no other mount can be refused for that lock. */
static TASK_FN int release(const struct lock *lock)
{
    struct node *node = lock->handle->node;

    if (!node->file->lease)
        return 0;

    struct lock_lease *lease = bind_to_lease(node);
    bool is_lost = presence_is_lost(&lease->locks->presence);
    uint64_t before = lease->releases;

    lease_apply(lease, lock);
    unbind_if_idle(node);

    uint64_t releases = lease->releases;

    while (releases > before && lease->told < releases && lease->keeper && !lease->has_turn &&
           lease->error == 0 && waitq_wait(&lease->news, FOREVER) == 0)
        continue;
    lease_unuse(lease);
    return is_lost && releases > before ? -EIO : 0;
}

static bool is_upgrade_of_flock(const struct lock *lock)
{
    const struct lock_lease *lease = lock->handle->node->file->lease;

    for (unsigned i = 0; lease && lock->kind == LOCK_OF_FILE && i < lease->held->len; i++) {
        const struct lock *held = lock_at(lease->held, i);

        if (held->kind == lock->kind && held->owner == lock->owner && held->mode < lock->mode)
            return true;
    }
    return false;
}

int fs_lock(struct lock lock, bool waits)
{
    AUTO(handle) in_use = handle_use(lock.handle);

    lock.file = in_use->node->ino;

    struct lock unlocked = lock;

    unlocked.mode = UNLOCKED;
    if (lock.mode == UNLOCKED)
        return release(&lock);
    await_fresh_start(in_use->node->fs->locks);
    /* As in the kernel, so that two who upgrade do not wait for each other. */
    return (is_upgrade_of_flock(&lock) ? release(&unlocked) : 0) ?: acquire(&lock, waits, NULL);
}

int fs_test_lock(struct lock *lock)
{
    AUTO(handle) in_use = handle_use(lock->handle);
    struct lock obstacle = {.mode = UNLOCKED};

    lock->file = in_use->node->ino;

    int result = acquire(lock, false, &obstacle);

    *lock = obstacle;
    return result == -EAGAIN ? 0 : result;
}

void fs_unlock_handle(struct handle *handle)
{
    struct lock_lease *lease = handle->node->file->lease;

    for (unsigned i = lease ? lease->held->len : 0; i-- > 0;) {
        struct lock lock = *lock_at(lease->held, i);

        lock.mode = UNLOCKED;
        if (lock.handle == handle)
            lease_apply(lease, &lock);
    }
    unbind_if_idle(handle->node);
}

int locks_reserve_name(struct handle *handle)
{
    struct node *node = handle->node;
    struct lock lock = {LOCK_OF_NAME, LOCKED_EXCLUSIVE, 0, LOCK_TO_THE_END, .handle = handle};
    g_autofree char *path = file_object_name(node);
    AUTO(object) rival = NULL;
    int result = fs_lock(lock, false);

    if (result < 0)
        return result == -EAGAIN ? -EEXIST : result;
    result = backlog_await_name(node->fs, path) ?: store_stat(node->fs->store, path, &rival);
    if (result == -ENOENT)
        return 0;
    fs_unlock_handle(handle);
    return result ?: -EEXIST;
}

static void hurry(void *path, void *lease, void *unused)
{
    if (((struct lock_lease *)lease)->keeper)
        lease_stir(lease);
}

static TASK_FN int give_up_later(void *locks)
{
    if (task_sleep(LEAVING_PATIENCE) == 0)
        task_group_cancel(&((struct locks *)locks)->keepers);
    return 0;
}

void locks_free(struct fs *fs)
{
    struct locks *locks = fs->locks;
    struct task_group timer = {0};

    if (!locks)
        return;
    locks->closing = true;
    g_hash_table_foreach(locks->leases, hurry, NULL);
    task_group_spawn(&timer, give_up_later, locks);
    task_group_join(&locks->keepers);
    task_group_cancel(&timer);
    task_group_join(&timer);
    g_clear_pointer(&locks->presence.note, object_unref);
    presence_leave(&locks->presence);
    g_clear_pointer(&locks->presence.suspects, g_hash_table_unref);
    g_hash_table_unref(locks->leases);
    g_free(g_steal_pointer(&fs->locks));
}

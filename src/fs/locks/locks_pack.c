#include "fs/locks/locks_pack.h"

#include "base/log.h"
#include "fs/file/handle.h"
#include "fs/locks/lease.h"
#include "fs/node/serials.h"

bool locks_are_busy(const struct fs *fs)
{
    const struct locks *locks = fs->locks;

    return locks &&
           (locks->writing > 0 || locks->presence.renewing || locks->presence.changing.locked);
}

static void pack_owed(struct lock_lease *lease, struct pack *pack, GHashTable *revived)
{
    g_autoptr(GList) owed = g_hash_table_get_keys(lease->owed);
    const GList *link = owed;

    for (unsigned left = pack_number(pack, g_list_length(owed)); left > 0; left--) {
        struct node *node = link ? link->data : NULL;

        node = pack_by_serial(pack, revived, node, node ? node->ino : 0);
        if (link)
            link = link->next;
        else if (node)
            g_hash_table_add(lease->owed, node_ref(node));
    }
}

/* The next process starts by passing on any turn, which has it list its locks afresh. */
static void pack_lease(struct lock_lease *lease, struct pack *pack, GHashTable *revived)
{
    g_autofree char *ledger = ledger_format(&lease->ledger);

    pack_owned_text(pack, &ledger);
    PACK(pack, lease->releases);
    PACK(pack, lease->told);
    pack_owed(lease, pack, revived);
    if (!pack_reads(pack))
        return;
    ledger_parse(&lease->ledger, ledger);
    lease->passing = true;
    lease_stir(lease);
}

void locks_pack(struct fs *fs, struct pack *pack, GHashTable *revived)
{
    if (!pack_number(pack, fs->locks != NULL))
        return;

    struct locks *locks = locks_of(fs);
    g_autoptr(GList) paths = pack_reads(pack) ? NULL : g_hash_table_get_keys(locks->leases);
    const GList *link = paths;

    presence_pack(&locks->presence, pack);
    for (const char *path; (path = pack_text(pack, link ? link->data : NULL));) {
        struct lock_lease *lease = lease_use(locks, path);

        pack_lease(lease, pack, revived);
        lease_unuse(lease);
        link = g_list_next(link);
    }
}

static void pack_lock(struct lock *lock, struct pack *pack, GHashTable *revived)
{
    PACK(pack, lock->kind);
    PACK(pack, lock->mode);
    PACK(pack, lock->start);
    PACK(pack, lock->end);
    PACK(pack, lock->owner);
    PACK(pack, lock->pid);
    lock->handle =
        pack_by_serial(pack, revived, lock->handle, lock->handle ? lock->handle->serial : 0);
}

static void write_locks(const struct node *node, struct pack *pack)
{
    const struct lock_lease *lease = node->file->lease;

    for (unsigned i = 0; lease && i < lease->held->len; i++) {
        if (lock_at(lease->held, i)->file == node->ino) {
            pack_text(pack, lease->path);
            pack_lock(lock_at(lease->held, i), pack, NULL);
        }
    }
    pack_text(pack, NULL);
}

static void read_locks(struct node *node, struct pack *pack, GHashTable *revived)
{
    for (const char *path; (path = pack_text(pack, NULL));) {
        struct lock lock = {.file = node->ino};

        pack_lock(&lock, pack, revived);
        if (!lock.handle)
            continue;
        node->file->lease = node->file->lease ?: lease_use(locks_of(node->fs), path);
        node->fs->locks->holding += node->file->lease->held->len == 0;
        g_array_append_val(node->file->lease->held, lock);
    }
}

void locks_pack_file(struct node *node, struct pack *pack, GHashTable *revived)
{
    if (pack_reads(pack))
        read_locks(node, pack, revived);
    else
        write_locks(node, pack);
}

void locks_carry_on(struct fs *fs)
{
    struct locks *locks = fs->locks;

    if (!locks)
        return;
    if (locks->holding > 0 && locks->presence.id == 0) {
        log_error("The shared locks of this mount are lost. Nothing can be changed until their "
                  "holders have let go.");
        locks->presence.id = UINT64_MAX;
        locks->presence.lost = true;
    }
    locks_review(locks);
    locks_leave_if_idle(locks);
}

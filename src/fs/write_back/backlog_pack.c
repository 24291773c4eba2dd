#include "fs/write_back/backlog_pack.h"

#include "fs/node/serials.h"
#include "fs/write_back/backlog_state.h"
#include "store/object_pack.h"

const char *backlog_wind_down(struct fs *fs)
{
    if (!fs->backlog)
        return NULL;
    fs->backlog->on_hold = true;
    if (fs->backlog->lingering)
        return "the journal cannot be written to";
    return fs->backlog->sending > 0 ? "changes are being written back" : NULL;
}

void backlog_wind_up(struct fs *fs)
{
    if (!fs->backlog)
        return;
    fs->backlog->on_hold = false;
    waitq_wake_all(&fs->backlog->work);
}

static void pack_queued(struct queued_change *queued, struct pack *pack, GHashTable *revived)
{
    struct node *node = queued->node;

    node = pack_by_serial(pack, revived, node, node ? node->ino : 0);
    pack_object(pack, &queued->replaced);
    pack_object(pack, &queued->source);
    PACK(pack, queued->revision);
    PACK(pack, queued->footprint);
    PACK(pack, queued->refusal.error);
    PACK(pack, queued->refusal.since);
    PACK(pack, queued->refusal.deadline);
    PACK(pack, queued->tried_at);
    if (pack_reads(pack)) {
        queued->node = node ? node_ref(node) : NULL;
        backlog_bind(queued->backlog, queued);
    }
}

/* The journal gives the changes in an order of its own. */
void backlog_pack(struct fs *fs, struct pack *pack, GHashTable *revived)
{
    struct backlog *backlog = fs->backlog;
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);

    if (!backlog)
        return;
    for (GList *link = backlog->all.head; link; link = link->next)
        g_hash_table_insert(by_id, &((struct queued_change *)link->data)->change->id, link->data);
    for (GList *link = backlog->all.head; link && !pack->torn; link = link->next) {
        int64_t id = (int64_t)pack_number(pack, ((struct queued_change *)link->data)->change->id);
        struct queued_change *queued = g_hash_table_lookup(by_id, &id);

        pack->torn |= !queued;
        if (queued)
            pack_queued(queued, pack, revived);
    }
    PACK(pack, backlog->last_id);
    if (pack_reads(pack)) {
        backlog->replaying = false;
        task_group_spawn(&fs->chores, backlog_dispatch, backlog);
    }
}

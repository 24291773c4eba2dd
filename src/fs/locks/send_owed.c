#include "fs/locks/send_owed.h"

#include "fs/file/commit.h"
#include "fs/locks/lock_set.h"
#include "fs/node/claim.h"
#include "fs/node/open_file.h"
#include "fs/write_back/backlog.h"

static TASK_FN void send_file(struct node *node)
{
    const struct page_cache *pages = node->fs->config.page_cache;
    CLAIM(claim);

    if (node->file && node->file->writers > 0)
        pages->drop(pages->arg, node->ino);
    claim_node(&claim, node);
    commit_for_bystander(node);
}

static bool keeps_everybody_out(const GArray *kept)
{
    struct lock whole = {LOCK_OF_FILE, LOCKED_EXCLUSIVE, 0, LOCK_TO_THE_END};
    struct lock every_range = {LOCK_OF_RANGE, LOCKED_EXCLUSIVE, 0, LOCK_TO_THE_END};

    return lock_set_covers(kept, &whole) || lock_set_covers(kept, &every_range);
}

void send_owed(struct fs *fs, GHashTable *owed, const GArray *kept)
{
    g_autoptr(GList) nodes = keeps_everybody_out(kept) ? NULL : g_hash_table_get_keys(owed);

    if (nodes)
        g_hash_table_steal_all(owed);
    for (GList *link = nodes; link; link = link->next) {
        AUTO(node) node = link->data;

        send_file(node);
    }
    backlog_sync(fs->root);
    claims_wait(fs->root, node_clock());
    backlog_sync(fs->root);
}

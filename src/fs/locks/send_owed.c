#include "fs/locks/send_owed.h"

#include "fs/file/commit.h"
#include "fs/locks/lock_set.h"
#include "fs/node/claim.h"
#include "fs/node/open_file.h"
#include "fs/write_back/backlog.h"

/* Fails only if the draft may yet be committed, and its writer has been told nothing else. */
static TASK_FN int send_file(struct node *node)
{
    const struct page_cache *pages = node->fs->config.page_cache;
    CLAIM(claim);

    if (node->file && node->file->writers > 0)
        pages->drop(pages->arg, node->ino);
    claim_node(&claim, node);

    int result = commit_for_bystander(node);
    bool is_still_owed = file_is_dirty(node) && node_is_linked(node) &&
                         file_check_whole(node) == 0 && node->file->refused != node->file->revision;

    return is_still_owed ? result : 0;
}

static bool keeps_everybody_out(const GArray *kept)
{
    struct lock whole = {LOCK_OF_FILE, LOCKED_EXCLUSIVE, 0, LOCK_TO_THE_END};
    struct lock every_range = {LOCK_OF_RANGE, LOCKED_EXCLUSIVE, 0, LOCK_TO_THE_END};

    return lock_set_covers(kept, &whole) || lock_set_covers(kept, &every_range);
}

int send_owed(struct fs *fs, GHashTable *owed, const GArray *kept)
{
    g_autoptr(GList) nodes = keeps_everybody_out(kept) ? NULL : g_hash_table_get_keys(owed);
    int failure = 0;

    if (nodes)
        g_hash_table_steal_all(owed);
    for (GList *link = nodes; link; link = link->next) {
        AUTO(node) node = link->data;
        int result = send_file(node);

        if (result < 0)
            g_hash_table_add(owed, node_ref(node));
        failure = failure ?: result;
    }
    /* The backlog comes first: a call that is waiting out a refusal holds its claim. */
    failure = backlog_sync(fs->root) ?: failure;
    if (failure < 0)
        return failure;
    claims_wait(fs->root, node_clock());
    return backlog_sync(fs->root);
}

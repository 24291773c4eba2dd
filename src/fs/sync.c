/* fsync: waits for what is on its way to the bucket, and reports what has not got there. */
#include <errno.h>

#include "fs/dynamic_root.h"
#include "fs/file/commit.h"
#include "fs/file/handle.h"
#include "fs/fs.h"
#include "fs/node/claim.h"
#include "fs/write_back/backlog.h"

static int unless_unheard(const struct node *node, int result)
{
    return result ?: unreported_errors_concern(node) ? -EIO : 0;
}

/* In both, the backlog comes first: a call that is waiting out a refusal holds its claim. */

int fs_sync(struct handle *handle)
{
    AUTO(handle) in_use = handle_use(handle);

    return unless_unheard(in_use->node, backlog_sync(in_use->node) ?: commit_handle(in_use));
}

int fs_syncdir(struct node *dir)
{
    if (dir->fs->dynamic_root)
        return dynamic_root_sync(dir->fs->dynamic_root);

    int64_t arrived = node_clock();
    int result = backlog_sync(dir);

    if (result < 0)
        return result;
    claims_wait(dir, arrived);
    return unless_unheard(dir, commit_unheard_files(dir) ?: backlog_sync(dir));
}

void fs_note_heard(struct node *node, int error)
{
    /* Any other may pass, and so says nothing of a loss. */
    if (error != -EIO && error != -ESTALE)
        return;
    if (node->fs->dynamic_root)
        dynamic_root_note_heard(node->fs->dynamic_root);
    else
        unreported_errors_forget(node);
}

#include "fs/attr/kept.h"

#include "base/log.h"

/* Of the metadata share, for each node with its patch. */
#define BYTES_PER_KEPT 2048
#define FEWEST_KEPT 2048

static void forget_oldest(struct fs *fs)
{
    AUTO(node) node = g_queue_pop_head(&fs->kept);

    node->kept = false;
    if (!node->unsaved || !node->parent)
        return;
    if (!fs->forgot_kept)
        log_warning("Too many modes, owners and times are kept in memory, so the oldest are being "
                    "forgotten. Raise --stat-cache-max-size-mb, or allow storage.objects.update.");
    fs->forgot_kept = true;
    /* Otherwise a commit may be using them. */
    if (!node->queued && !node->locked && (node->kind == NODE_DIR || !node->file))
        g_clear_pointer(&node->unsaved, g_hash_table_unref);
}

void kept_add(struct node *node)
{
    struct fs *fs = node->fs;

    node_report(node);
    if (node->kept)
        return;
    if (fs->kept.length == 0)
        log_warning("This identity may not update metadata, so changes of modes, owners and times "
                    "last only as long as the mount. To store them, grant storage.objects.update, "
                    "and give a VM the scope cloud-platform.");
    node->kept = true;
    g_queue_push_tail(&fs->kept, node_ref(node));
    if (fs->kept.length > MAX(fs->config.cache_bytes / BYTES_PER_KEPT, FEWEST_KEPT))
        forget_oldest(fs);
}

/* Waits for changes to reach the bucket. */
#include "base/log.h"
#include "fs/write_back/backlog_state.h"

#define PROGRESS_INTERVAL SECOND

int backlog_await_name(struct fs *fs, const char *name)
{
    int result = 0;

    while (fs->backlog && result == 0) {
        GQueue *changes = backlog_changes_to(fs->backlog, name);
        struct queued_change *first =
            changes ? changes->head->data : backlog_making_parent_of(fs->backlog, name);

        if (!first)
            break;
        backlog_hurry(fs->backlog, first);
        result = backlog_await_progress(fs->backlog, FOREVER);
    }
    return result;
}

int backlog_await(struct node *node)
{
    if (!node->fs->backlog || !node->parent)
        return 0;

    g_autofree char *name = node_path(node->parent, node->name);

    return backlog_await_name(node->fs, name);
}

static bool is_under(const struct change *change, const char *prefix)
{
    return g_str_has_prefix(change->name, prefix) ||
           (change->from && g_str_has_prefix(change->from, prefix));
}

static bool has_change_under(const struct backlog *backlog, const char *prefix, int64_t last_id)
{
    for (GList *link = backlog->all.head; link; link = link->next) {
        const struct change *change = ((struct queued_change *)link->data)->change;

        if (change->id <= last_id && is_under(change, prefix))
            return true;
    }
    return false;
}

static void hurry_tree(struct backlog *backlog, const char *prefix)
{
    for (GList *link = backlog->all.tail; link; link = link->prev)
        if (is_under(((struct queued_change *)link->data)->change, prefix))
            backlog_hurry(backlog, link->data);
}

int backlog_await_tree(struct fs *fs, const char *prefix)
{
    if (!fs->backlog)
        return 0;

    /* A program that goes on writing there must not keep the caller for ever. */
    int64_t last_id = fs->backlog->last_id;
    int result = 0;

    hurry_tree(fs->backlog, prefix);
    while (result == 0 && has_change_under(fs->backlog, prefix, last_id))
        result = backlog_await_progress(fs->backlog, FOREVER);
    return result ?: backlog_await_name(fs, prefix);
}

bool backlog_drain(struct fs *fs)
{
    struct backlog *backlog = fs->backlog;
    int64_t next_report = 0;

    if (!backlog)
        return true;
    hurry_tree(backlog, "");
    while (backlog->all.length > 0) {
        if (g_get_monotonic_time() >= next_report) {
            g_autofree char *size = g_format_size_full(backlog->bytes, G_FORMAT_SIZE_IEC_UNITS);

            log_info("Writing back: %u changes left, with %s.", backlog->all.length, size);
            next_report = g_get_monotonic_time() + PROGRESS_INTERVAL;
        }
        if (backlog_await_progress(backlog, PROGRESS_INTERVAL) < 0)
            break;
    }
    if (backlog->all.length > 0 && !backlog->replaying)
        log_error("%u changes stay in the journal in %s; mount again with it to send them.",
                  backlog->all.length, journal_dir(backlog->journal));
    return backlog->all.length == 0;
}

/* Waits for changes to reach the bucket. */
#include <errno.h>

#include "base/log.h"
#include "fs/write_back/backlog_state.h"

#define PROGRESS_INTERVAL SECOND

/* The functions here that take `since` end at the refusal of an attempt that began after then. */
#define OUTWAIT_REFUSALS FOREVER

/* Of the change or of one that it waits for. Has an older refusal put to the test at once. */
static int refusal_of(struct backlog *backlog, struct queued_change *queued, int64_t since)
{
    if (since == OUTWAIT_REFUSALS)
        return 0;
    for (; queued; queued = backlog_blocker_of(backlog, queued)) {
        if (queued->tried_at > since)
            return queued->refusal.error;
        if (queued->queue == &backlog->paused) {
            queued_put_first_in(&backlog->waiting, queued);
            waitq_wake_all(&backlog->work);
        }
    }
    return 0;
}

static TASK_FN int await_name(struct backlog *backlog, const char *name, int64_t since)
{
    int result = 0;

    while (result == 0) {
        GQueue *changes = backlog_changes_to(backlog, name);
        struct queued_change *first =
            changes ? changes->head->data : backlog_making_parent_of(backlog, name);

        if (!first)
            break;
        backlog_hurry(backlog, first);
        result = refusal_of(backlog, first, since) ?: backlog_await_progress(backlog, FOREVER);
    }
    return result;
}

int backlog_await_name(struct fs *fs, const char *name)
{
    if (!fs->backlog)
        return 0;
    return await_name(fs->backlog, name, OUTWAIT_REFUSALS) ?: backlog_permit_change(fs, name);
}

int backlog_await(struct node *node)
{
    if (!node->fs->backlog || !node->parent)
        return 0;

    g_autofree char *name = node_path(node->parent, node->name);

    return backlog_await_name(node->fs, name);
}

/* The backlog's own troubles would mislead a caller, who has no shortage of descriptors. */
static int error_for_caller(int result)
{
    return result == 0 || result == -EACCES || result == -EPERM ? result : -EIO;
}

int backlog_await_object(struct node *node)
{
    struct backlog *backlog = node->fs->backlog;
    int64_t since = node_clock();
    int result = 0;

    while (result == 0 && node->queued) {
        struct queued_change *queued = g_hash_table_lookup(backlog->by_node, node);

        backlog_hurry(backlog, queued);
        result = refusal_of(backlog, queued, since) ?: backlog_await_progress(backlog, FOREVER);
    }
    return error_for_caller(result);
}

static bool has_change_under(const struct backlog *backlog, const char *prefix, int64_t last_id)
{
    for (GList *link = backlog->all.head; link; link = link->next) {
        const struct change *change = ((struct queued_change *)link->data)->change;

        if (change->id <= last_id && change_is_under(change, prefix))
            return true;
    }
    return false;
}

static void hurry_tree(struct backlog *backlog, const char *prefix)
{
    for (GList *link = backlog->all.tail; link; link = link->prev)
        if (change_is_under(((struct queued_change *)link->data)->change, prefix))
            backlog_hurry(backlog, link->data);
}

static int refusal_under(struct backlog *backlog, const char *prefix, int64_t last_id,
                         int64_t since)
{
    int result = 0;

    for (GList *link = backlog->all.head; link && backlog->paused.head && !result;
         link = link->next) {
        struct queued_change *queued = link->data;

        if (queued->change->id <= last_id && change_is_under(queued->change, prefix))
            result = refusal_of(backlog, queued, since);
    }
    return result;
}

static TASK_FN int await_tree(struct backlog *backlog, const char *prefix, int64_t since)
{
    /* A program that goes on writing there must not keep the caller for ever. */
    int64_t last_id = backlog->last_id;
    int result = 0;

    hurry_tree(backlog, prefix);
    while (result == 0 && has_change_under(backlog, prefix, last_id))
        result = refusal_under(backlog, prefix, last_id, since)
                     ?: backlog_await_progress(backlog, FOREVER);
    return result ?: await_name(backlog, prefix, since);
}

int backlog_await_tree(struct fs *fs, const char *prefix)
{
    if (!fs->backlog)
        return 0;
    return await_tree(fs->backlog, prefix, OUTWAIT_REFUSALS) ?: backlog_permit_change(fs, prefix);
}

int backlog_sync(struct node *node)
{
    struct backlog *backlog = node->fs->backlog;

    if (!backlog || !node_is_linked(node))
        return 0;

    bool is_dir = node->kind == NODE_DIR;
    g_autofree char *name = is_dir ? node_path(node, "") : node_path(node->parent, node->name);
    int result =
        is_dir ? await_tree(backlog, name, node_clock()) : await_name(backlog, name, node_clock());

    if (result < 0)
        return error_for_caller(result);
    /* Or else a power cut could bring back lines that undo what has just been promised. */
    result = journal_sync(backlog->journal);
    if (result < 0)
        backlog_warn(node->fs, is_dir && !*name ? "/" : name, result);
    return 0;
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

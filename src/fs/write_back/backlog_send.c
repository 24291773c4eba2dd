/* Sends the changes that are due, and deals with how each one ends. */
#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "fs/backlog_state.h"
#include "fs/file.h"

static void adopt(const struct pending *pending, const struct object *made, int result)
{
    struct node *node = pending->node;

    if (pending->version) {
        node->file->committed = MAX(node->file->committed, pending->version);
        node->file->failure = result;
    }
    if (result < 0) {
        /* A directory may have children that are still to come. */
        if (node->kind == NODE_FILE)
            node_detach(node);
        return;
    }
    node_update_quietly(node, made);
    if (!file_is_dirty(node))
        g_clear_pointer(&node->unsaved, g_hash_table_unref);
    if (node->kind == NODE_DIR)
        node->dir->emptied = false;
}

static const char *reason_for(int result)
{
    if (result == -EBADMSG)
        return "its content in the journal is missing or damaged";
    return result == -ESTALE ? "another client changed it first" : g_strerror(-result);
}

/* Returns false if the content could not be kept, so that the change must stay in the journal. */
static TASK_FN bool keep_content(struct backlog *backlog, const struct pending *pending,
                                 int failure)
{
    const char *name = pending->change->name;
    g_autofree char *path = NULL;
    /* A draft that has not changed since, and so is idle, still holds what the journal has lost. */
    bool from_draft = failure == -EBADMSG && pending->node &&
                      pending->node->file->version == pending->version &&
                      draft_save(pending->node->file->draft, name, &path) == 0;

    if (!from_draft)
        g_clear_pointer(&path, g_free);

    int kept = from_draft ? 0 : journal_keep_content(backlog->journal, pending->change, &path);

    if (kept == -ENOENT)
        log_error("Cannot upload %s: %s.", name, reason_for(failure));
    else
        log_error("Cannot upload %s: %s. Our copy %s %s", name, reason_for(failure),
                  kept == 0 ? "is kept in" : "stays in the journal, as", path);
    return kept == 0 || kept == -ENOENT;
}

/* Returns whether the change may leave the journal. */
static TASK_FN bool report_failure(struct backlog *backlog, const struct pending *pending,
                                   int failure)
{
    const struct deferred *change = pending->change;
    bool may_end = true;

    if (change->kind == DEFERRED_PUT)
        may_end = keep_content(backlog, pending, failure);
    else if (change->from)
        log_error("Cannot rename %s to %s: %s.", change->from, change->name, reason_for(failure));
    else
        log_error("Cannot %s %s: %s.", change->kind == DEFERRED_DELETE ? "remove" : "make",
                  change->name, reason_for(failure));
    losses_note(&backlog->fs->losses, change->name);
    return may_end;
}

static TASK_FN bool is_damaged(const struct backlog *backlog, const struct deferred *change)
{
    int fd = journal_open_content(backlog->journal, change, true);

    if (fd >= 0)
        close(fd);
    return fd == -EBADMSG;
}

static TASK_FN int deliver(const struct backlog *backlog, const struct pending *pending,
                           struct object **made)
{
    struct delivery delivery = {pending->change, -1, backlog->replaying, pending->replaced,
                                pending->source};

    if (pending->change->kind != DEFERRED_PUT)
        return deferred_deliver(backlog->fs->store, &delivery, made);
    delivery.content_fd =
        journal_open_content(backlog->journal, pending->change, backlog->replaying);
    if (delivery.content_fd == -EBADMSG)
        return deferred_confirm(backlog->fs->store, pending->change, made);
    if (delivery.content_fd < 0)
        return delivery.content_fd;

    int result = deferred_deliver(backlog->fs->store, &delivery, made);

    close(delivery.content_fd);
    return result == -EIO && is_damaged(backlog, pending->change) ? -EBADMSG : result;
}

struct errand {
    struct backlog *backlog;
    struct pending *pending;
};

static TASK_FN void conclude(struct backlog *backlog, struct pending *pending,
                             const struct object *made, int result)
{
    if (result == 0 || report_failure(backlog, pending, result)) {
        int ended = journal_end(backlog->journal, pending->change->id, true);

        if (ended < 0)
            backlog_warn(backlog->fs, pending->change->name, ended);
    }
    if (pending->node)
        adopt(pending, made, result);
    backlog_retire(backlog, pending, result < 0);
}

static TASK_FN int send_one(void *arg)
{
    g_autofree struct errand *errand = arg;
    struct backlog *backlog = errand->backlog;
    AUTO(object) made = NULL;
    int result = deliver(backlog, errand->pending, &made);
    /* Wrong credentials must not turn a whole journal into files to be sorted out by hand. */
    bool may_pass = backlog->replaying && (result == -EACCES || result == -EIO);

    if (may_pass) {
        backlog->obstacle = result;
        waitq_wake_all(&backlog->progress);
    } else if (result != -ECANCELED) {
        conclude(backlog, errand->pending, made, result);
    }
    backlog->sending--;
    waitq_wake_all(&backlog->work);
    return 0;
}

/* Returns how long it is until another may be due. */
static TASK_FN int64_t start_what_is_due(struct backlog *backlog)
{
    while (backlog->waiting.head && backlog->sending < backlog->sending_max) {
        struct pending *pending = backlog->waiting.head->data;
        int64_t wait = pending->due - g_get_monotonic_time();

        if (wait > 0 && backlog->cramped == 0)
            return wait;

        struct pending *blocker = pending->held ? pending : backlog_blocker_of(backlog, pending);

        pending_put_first_in(blocker ? &blocker->followers : NULL, pending);
        if (blocker) {
            backlog_hurry(backlog, blocker);
            continue;
        }
        backlog->sending++;
        task_group_spawn(&backlog->senders, send_one,
                         g_memdup2(&(struct errand){backlog, pending}, sizeof(struct errand)));
    }
    return FOREVER;
}

int backlog_dispatch(void *arg)
{
    struct backlog *backlog = arg;

    while (waitq_wait(&backlog->work, start_what_is_due(backlog)) != -ECANCELED)
        continue;
    task_group_cancel(&backlog->senders);
    task_group_join(&backlog->senders);
    backlog->stopped = true;
    waitq_wake_all(&backlog->progress);
    return 0;
}

int backlog_await_progress(struct backlog *backlog, int64_t patience)
{
    if (backlog->stopped || backlog->obstacle)
        return -ECANCELED;
    return waitq_wait(&backlog->progress, patience) == -ECANCELED ? -ECANCELED : 0;
}

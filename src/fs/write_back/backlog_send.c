/* Sends the changes that are due, and deals with how each one ends. */
#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "fs/node/open_file.h"
#include "fs/write_back/backlog_state.h"

static void adopt(const struct queued_change *queued, const struct object *made, int result)
{
    struct node *node = queued->node;

    if (queued->revision) {
        node->file->committed = MAX(node->file->committed, queued->revision);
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
        node_forget_emptied(node);
}

static const char *reason_for(int result)
{
    if (result == -EBADMSG)
        return "its content in the journal is missing or damaged";
    return result == -ESTALE ? "another client changed it first" : g_strerror(-result);
}

/* Returns false if the content could not be kept, so that the change must stay in the journal. */
static TASK_FN bool keep_content(struct backlog *backlog, const struct queued_change *queued,
                                 int failure)
{
    const char *name = queued->change->name;
    g_autofree char *path = NULL;
    /* A draft that has not changed since, and so is idle, still holds what the journal has lost. */
    bool from_draft = failure == -EBADMSG && queued->node &&
                      queued->node->file->revision == queued->revision &&
                      draft_save(queued->node->file->draft, name, &path) == 0;

    if (!from_draft)
        g_clear_pointer(&path, g_free);

    int kept = from_draft ? 0 : journal_keep_content(backlog->journal, queued->change, &path);

    if (kept == -ENOENT)
        log_error("Cannot upload %s: %s.", name, reason_for(failure));
    else
        log_error("Cannot upload %s: %s. Our copy %s %s", name, reason_for(failure),
                  kept == 0 ? "is kept in" : "stays in the journal, as", path);
    return kept == 0 || kept == -ENOENT;
}

/* Returns whether the change may leave the journal. */
static TASK_FN bool report_failure(struct backlog *backlog, const struct queued_change *queued,
                                   int failure)
{
    const struct change *change = queued->change;
    bool may_end = true;

    if (change->kind == CHANGE_PUT)
        may_end = keep_content(backlog, queued, failure);
    else if (change->from)
        log_error("Cannot rename %s to %s: %s.", change->from, change->name, reason_for(failure));
    else
        log_error("Cannot %s %s: %s.", change->kind == CHANGE_DELETE ? "remove" : "make",
                  change->name, reason_for(failure));
    unreported_errors_note(&backlog->fs->unreported, change->name);
    return may_end;
}

static TASK_FN bool is_damaged(const struct backlog *backlog, const struct change *change)
{
    int fd = journal_open_content(backlog->journal, change, true);

    if (fd >= 0)
        close(fd);
    return fd == -EBADMSG;
}

static TASK_FN int make_attempt(const struct backlog *backlog, const struct queued_change *queued,
                                struct object **made)
{
    struct attempt attempt = {queued->change, -1, backlog->replaying, queued->replaced,
                              queued->source};

    if (queued->change->kind != CHANGE_PUT)
        return change_send(backlog->fs->store, &attempt, made);
    attempt.content_fd = journal_open_content(backlog->journal, queued->change, backlog->replaying);
    if (attempt.content_fd == -EBADMSG)
        return change_confirm(backlog->fs->store, queued->change, made);
    if (attempt.content_fd < 0)
        return attempt.content_fd;

    int result = change_send(backlog->fs->store, &attempt, made);

    close(attempt.content_fd);
    return result == -EIO && is_damaged(backlog, queued->change) ? -EBADMSG : result;
}

static TASK_FN void conclude(struct backlog *backlog, struct queued_change *queued,
                             const struct object *made, int result)
{
    if (result == 0 || report_failure(backlog, queued, result)) {
        int ended = journal_end(backlog->journal, queued->change->id, true);

        if (ended < 0)
            backlog_warn(backlog->fs, queued->change->name, ended);
    }
    if (queued->node)
        adopt(queued, made, result);
    backlog_retire(backlog, queued, result < 0);
}

static TASK_FN int send_one(void *arg)
{
    struct queued_change *queued = arg;
    struct backlog *backlog = queued->backlog;
    AUTO(object) made = NULL;
    int result = make_attempt(backlog, queued, &made);
    /* Wrong credentials must not turn a whole journal into files to be sorted out by hand. */
    bool may_pass = backlog->replaying && (result == -EACCES || result == -EIO);

    if (may_pass) {
        backlog->obstacle = result;
        waitq_wake_all(&backlog->progress);
    } else if (result != -ECANCELED) {
        conclude(backlog, queued, made, result);
    }
    backlog->sending--;
    waitq_wake_all(&backlog->work);
    return 0;
}

/* Returns how long it is until another may be due. */
static TASK_FN int64_t start_what_is_due(struct backlog *backlog)
{
    while (backlog->waiting.head && backlog->sending < backlog->sending_max) {
        struct queued_change *queued = backlog->waiting.head->data;
        int64_t wait = queued->due - g_get_monotonic_time();

        if (wait > 0 && backlog->cramped == 0)
            return wait;

        struct queued_change *blocker = queued->held ? queued : backlog_blocker_of(backlog, queued);

        queued_put_first_in(blocker ? &blocker->followers : NULL, queued);
        if (blocker) {
            backlog_hurry(backlog, blocker);
            continue;
        }
        backlog->sending++;
        task_group_spawn(&backlog->senders, send_one, queued);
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

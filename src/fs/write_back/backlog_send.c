/* Sends the changes that are due, and deals with how each one ends. */
#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "fs/attr/metadata.h"
#include "fs/node/open_file.h"
#include "fs/write_back/backlog_state.h"
#include "write/saved/saved.h"

#define REFUSAL_WARNING_INTERVAL (10 * SECOND)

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
    g_autofree char *path = NULL;
    const struct change *change = queued->change;
    const struct object *like = change->inherits ? queued->replaced : NULL;
    g_autoptr(GPtrArray) metadata = metadata_merge(like, change->metadata);
    /* A replay knows only the version. */
    const struct object *replaced =
        queued->replaced ?: &(struct object){.version = change->replaces};
    struct store_target target = {change->name, replaced, like, (pairs)metadata->pdata};
    const char *reason = reason_for(failure);

    /* A draft that has not changed since, and so is idle, still holds what the journal has lost. */
    if (failure == -EBADMSG && queued->node && queued->node->file->revision == queued->revision &&
        draft_save(queued->node->file->draft, &target, reason) == 0)
        return true;

    int kept = journal_keep_content(backlog->journal, change, &path);

    if (kept == 0)
        saved_report_kept(path, backlog->fs->store, &target, reason, failure == -EBADMSG);
    else if (kept == -ENOENT)
        log_error("Cannot upload %s: %s.", change->name, reason);
    else
        log_error("Cannot upload %s: %s. Our copy stays in the journal, as %s", change->name,
                  reason, path);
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
    if (change->from)
        unreported_errors_note(&backlog->fs->unreported, change->from);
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
    struct attempt attempt = {.change = queued->change,
                              .content_fd = -1,
                              .in_doubt = backlog->replaying || queued->refusal.error,
                              .replaced = queued->replaced,
                              .source = queued->source,
                              .earlier = queued->earlier};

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

static TASK_FN void tell_the_cache(const struct fs *fs, const struct queued_change *queued,
                                   const struct object *made)
{
    if (queued->source)
        staging_note_move(fs->staging, fs->store, queued->source, made);
    else if (queued->revision && queued->node->file->revision == queued->revision)
        draft_cache(queued->node->file->draft, queued->replaced, made);
}

static TASK_FN void conclude(struct backlog *backlog, struct queued_change *queued,
                             const struct object *made, int result)
{
    if (result == 0 && made)
        tell_the_cache(backlog->fs, queued, made);
    if (result == 0 || report_failure(backlog, queued, result)) {
        int ended = journal_end(backlog->journal, queued->change->id, true);

        if (ended < 0) {
            backlog_warn(backlog->fs, queued->change->name, ended);
            backlog_linger(backlog, queued->change, false);
        }
    } else {
        backlog_linger(backlog, queued->change, true);
    }
    if (queued->node)
        adopt(queued, made, result);
    backlog_retire(backlog, queued, result < 0);
}

static void warn_of_refusal(struct backlog *backlog, const struct queued_change *queued)
{
    int64_t now = g_get_monotonic_time();

    if (now < backlog->next_refusal_warning)
        return;
    backlog->next_refusal_warning = now + REFUSAL_WARNING_INTERVAL;
    log_error("Cannot write back %s for now: %s. Trying again; %u changes wait in %s",
              queued->change->name, g_strerror(-queued->refusal.error), backlog->all.length,
              journal_dir(backlog->journal));
}

/* What has waited behind a refusal gets one try, or each level of a tree would take as long. */
static void pass_on_deadline(const struct queued_change *queued)
{
    for (GList *link = queued->followers.head; link; link = link->next)
        ((struct queued_change *)link->data)->refusal.deadline = queued->refusal.deadline;
}

/* Sets the change aside for another try, unless `error` is a failure. */
static bool pause_change(struct backlog *backlog, struct queued_change *queued, int error,
                         int64_t began)
{
    int64_t now = g_get_monotonic_time();
    int64_t pause = refusal_pause(&queued->refusal, error, now, backlog->patience);
    GList *before = backlog->paused.tail;

    if (pause == REFUSAL_GIVE_UP) {
        if (!refusal_is_final(error))
            pass_on_deadline(queued);
        return false;
    }
    queued->due = 0;
    queued->tried_at = began;
    queued->retry_at = now + pause;
    while (before && ((struct queued_change *)before->data)->retry_at > queued->retry_at)
        before = before->prev;
    queued->queue = &backlog->paused;
    g_queue_insert_after_link(&backlog->paused, before, &queued->turn);
    warn_of_refusal(backlog, queued);
    waitq_wake_all(&backlog->progress);
    return true;
}

/* Wrong credentials must not turn a whole journal into files to be sorted out by hand. But an
 * object under retention may stay so for years, in which nothing could mount. */
static bool stops_replay(int result)
{
    return result < 0 && !refusal_is_final(result) && result != -EPERM;
}

static TASK_FN void try_change(struct backlog *backlog, struct queued_change *queued)
{
    AUTO(object) made = NULL;
    int64_t began = node_clock();
    int result = make_attempt(backlog, queued, &made);
    /* A replay holds up the mounting, so it does not wait for the bucket to relent. */
    bool may_wait = result < 0 && (!backlog->replaying || refusal_is_shortage(result));

    if (result == -ECANCELED || (may_wait && pause_change(backlog, queued, result, began)))
        return;
    if (backlog->replaying && stops_replay(result)) {
        backlog->obstacle = result;
        waitq_wake_all(&backlog->progress);
    } else {
        conclude(backlog, queued, made, result);
    }
}

static TASK_FN int send_one(void *queued)
{
    struct backlog *backlog = ((struct queued_change *)queued)->backlog;

    try_change(backlog, queued);
    backlog->sending--;
    waitq_wake_all(&backlog->work);
    return 0;
}

/* Returns how long it is until the next pause ends. */
static int64_t end_pauses(struct backlog *backlog)
{
    while (backlog->paused.head) {
        struct queued_change *queued = backlog->paused.head->data;
        int64_t wait = queued->retry_at - g_get_monotonic_time();

        if (wait > 0)
            return wait;
        queued_put_first_in(&backlog->waiting, queued);
    }
    return FOREVER;
}

/* Returns how long it is until another may be due. */
static TASK_FN int64_t start_what_is_due(struct backlog *backlog)
{
    int64_t next_retry = end_pauses(backlog);

    while (backlog->waiting.head && backlog->sending < backlog->sending_max && !backlog->on_hold) {
        struct queued_change *queued = backlog->waiting.head->data;
        int64_t wait = queued->due - g_get_monotonic_time();

        if (wait > 0 && backlog->cramped == 0)
            return MIN(wait, next_retry);

        struct queued_change *blocker = queued->held ? queued : backlog_blocker_of(backlog, queued);

        queued_put_first_in(blocker ? &blocker->followers : NULL, queued);
        if (blocker) {
            backlog_hurry(backlog, blocker);
            continue;
        }
        backlog->sending++;
        task_group_spawn(&backlog->senders, send_one, queued);
    }
    return next_retry;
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

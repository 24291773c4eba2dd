/* Opens and closes the backlog, and lets changes into it. */
#include "fs/write_back/backlog.h"

#include <errno.h>

#include "base/environment.h"
#include "base/error.h"
#include "base/log.h"
#include "fs/write_back/backlog_state.h"
#include "fs/write_back/journal_state.h"

/* Long enough for the chmod, utimens and rename that often follow a close. */
#define DELAY (200 * MILLISECOND)
#define ENTRIES_MAX 4096
#define BYTES_MAX GIB
/* A node, an open file, its draft and the tables, apart from what grows with the line. */
#define ENTRY_OVERHEAD (2 * KIB)
#define COPIES_OF_A_LINE 4
#define WARNING_INTERVAL MINUTE
/* If one beyond these turns out to have been made, that is taken for a conflict. */
#define EARLIER_PUTS_MAX 8

struct journal *backlog_journal(const struct fs *fs)
{
    return fs->backlog->journal;
}

void backlog_warn(struct fs *fs, const char *name, int error)
{
    if (g_get_monotonic_time() < fs->backlog->next_warning)
        return;
    fs->backlog->next_warning = g_get_monotonic_time() + WARNING_INTERVAL;
    log_warning("Cannot write to the journal in %s, for %s: %s. Such changes wait for the bucket.",
                journal_dir(fs->backlog->journal), name, g_strerror(-error));
}

void backlog_make_room(struct fs *fs)
{
    struct backlog *backlog = fs->backlog;
    int result = 0;

    while (result == 0 && (backlog->all.length >= ENTRIES_MAX || backlog->bytes >= BYTES_MAX ||
                           backlog->footprint > fs->config.backlog_bytes)) {
        backlog->cramped++;
        waitq_wake_all(&backlog->work);
        result = backlog_await_progress(backlog, FOREVER);
        backlog->cramped--;
    }
}

static bool can_amend(const struct queued_change *queued, enum amendment amendment)
{
    if (!queued->queue || queued->change->kind == CHANGE_MOVE)
        return false;
    /* A refusal may have followed a lost reply, so the change may have been made all the same. */
    return !queued->refusal.error ||
           (amendment == AMEND_IN_PLACE && queued->change->kind == CHANGE_PUT);
}

int backlog_hold(struct node *node, enum amendment amendment, struct queued_change **held)
{
    struct backlog *backlog = node->fs->backlog;
    bool waited = false;

    *held = NULL;
    for (struct queued_change *queued; (queued = g_hash_table_lookup(backlog->by_node, node));) {
        if (can_amend(queued, amendment)) {
            queued->held = true;
            *held = queued;
            return 0;
        }
        backlog_hurry(backlog, queued);
        if (backlog_await_progress(backlog, FOREVER) < 0)
            return -ECANCELED;
        waited = true;
    }
    return waited ? backlog_await(node) : 0;
}

void backlog_let_go(struct fs *fs, struct queued_change *held)
{
    if (!held)
        return;
    held->held = false;
    backlog_release_followers(fs->backlog, held);
}

static void inherit_refusal(struct queued_change *queued, struct queued_change *held)
{
    queued->refusal = held->refusal;
    queued->earlier = g_steal_pointer(&held->earlier);
    if (held->tried_at && g_slist_length(queued->earlier) < EARLIER_PUTS_MAX)
        queued->earlier = g_slist_prepend(queued->earlier, change_new(held->change));
    queued->footprint *= 1 + g_slist_length(queued->earlier);
}

int backlog_add(struct fs *fs, const struct queued_change *model, struct queued_change *held)
{
    struct backlog *backlog = fs->backlog;
    AUTO(change) change = change_new(model->change);
    AUTO(object) replaced = model->replaced ? object_ref(model->replaced) : NULL;
    AUTO(object) source = model->source ? object_ref(model->source) : NULL;

    change->id = held ? held->change->id : ++backlog->last_id;
    change->replaces = object_version(replaced);

    int length = journal_record(backlog->journal, change);

    if (length < 0) {
        backlog_warn(fs, change->name, length);
        backlog_let_go(fs, held);
        return length;
    }

    struct queued_change *queued = g_new(struct queued_change, 1);

    *queued = (struct queued_change){
        .footprint = ENTRY_OVERHEAD + COPIES_OF_A_LINE * length +
                     (replaced ? object_footprint(replaced) : 0),
        .node = model->node ? node_ref(model->node) : NULL,
        .revision = model->revision,
        /* A name that keeps changing must still reach the bucket. */
        .due = held ? held->due : g_get_monotonic_time() + (model->node ? DELAY : 0)};
    queued->change = g_steal_pointer(&change);
    queued->replaced = g_steal_pointer(&replaced);
    queued->source = g_steal_pointer(&source);
    if (held)
        inherit_refusal(queued, held);
    backlog_enlist(backlog, queued);
    if (!queued->due)
        queued_put_first_in(&backlog->waiting, queued);
    if (held)
        backlog_retire(backlog, held, false);
    return 0;
}

int backlog_withdraw(struct fs *fs, struct queued_change *held)
{
    int result = journal_end(fs->backlog->journal, held->change->id, false);

    if (result < 0)
        backlog_let_go(fs, held);
    else
        backlog_retire(fs->backlog, held, false);
    return result;
}

static int64_t patience_with_refusals(void)
{
    const char *shorter = environment_get("GCSFUSE_TEST_PATIENCE_MS");
    gint64 milliseconds;

    return shorter && g_ascii_string_to_signed(shorter, 10, 0, REFUSAL_PATIENCE / MILLISECOND,
                                               &milliseconds, NULL)
               ? milliseconds * MILLISECOND
               : REFUSAL_PATIENCE;
}

bool fs_open_journal(struct fs *fs, const struct journal_config *config, unsigned connections,
                     GError **error)
{
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    struct journal *journal = journal_open(config, left, error);

    if (!journal)
        return false;
    fs->backlog = g_new(struct backlog, 1);
    *fs->backlog =
        (struct backlog){.fs = fs,
                         .journal = journal,
                         .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                          (GDestroyNotify)g_queue_free),
                         .by_node = g_hash_table_new(NULL, NULL),
                         /* The rest are left to callers that are waiting. */
                         .sending_max = MAX(connections / 2, 1),
                         .patience = patience_with_refusals(),
                         .replaying = true};
    for (unsigned i = 0; i < left->len; i++) {
        struct queued_change *queued = g_new0(struct queued_change, 1);

        queued->change = left->pdata[i];
        /* One may stay in the journal, where a new change with its id would supersede it. */
        fs->backlog->last_id = MAX(fs->backlog->last_id, queued->change->id);
        backlog_enlist(fs->backlog, queued);
    }
    return true;
}

bool fs_replay_journal(struct fs *fs, GError **error)
{
    struct backlog *backlog = fs->backlog;

    if (!backlog)
        return true;
    task_group_spawn(&fs->chores, backlog_dispatch, backlog);
    if (!backlog_drain(fs))
        return fail_with(error, EIO,
                         "cannot replay the journal in %s: %s; its changes stay there, so mount "
                         "again once the bucket accepts them",
                         journal_dir(backlog->journal), g_strerror(-backlog->obstacle));
    backlog->replaying = false;
    return true;
}

void backlog_free(struct fs *fs)
{
    struct backlog *backlog = fs->backlog;

    if (!backlog)
        return;
    while (backlog->all.head)
        backlog_retire(backlog, backlog->all.head->data, false);
    backlog_forget_lingering(backlog);
    journal_close(backlog->journal);
    g_hash_table_unref(backlog->by_name);
    g_hash_table_unref(backlog->by_node);
    g_clear_pointer(&fs->backlog, g_free);
}

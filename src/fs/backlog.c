#include "fs/backlog.h"

#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "fs/file.h"

/* Long enough for the chmod, utimens and rename that often follow a close. */
#define DELAY (200 * MILLISECOND)
#define ENTRIES_MAX 4096
#define BYTES_MAX GIB
/* A node, an open file, its draft and the tables, apart from what grows with the line. */
#define ENTRY_OVERHEAD (2 * KIB)
#define COPIES_OF_A_LINE 4
#define PROGRESS_INTERVAL SECOND

struct backlog {
    struct fs *fs;
    struct journal *journal;
    int64_t last_id;
    GQueue all;
    GHashTable *by_name; /* a name without its final slash, to a GQueue of changes in order */
    GHashTable *by_node;
    uint64_t bytes;
    size_t footprint;

    GQueue waiting; /* for their time to come; those that cannot go yet follow another */
    struct task_group senders;
    unsigned sending;
    unsigned sending_max;
    unsigned cramped; /* callers that wait for room */
    struct waitq work;
    struct waitq progress;

    bool replaying;
    bool stopped;
    int obstacle; /* that stopped a replay */
};

struct journal *backlog_journal(const struct fs *fs)
{
    return fs->backlog->journal;
}

/* A file and a directory of one name take turns. */
static char *key_of(const char *name)
{
    size_t length = strlen(name);

    return g_strndup(name, length > 0 && name[length - 1] == '/' ? length - 1 : length);
}

static GQueue *changes_to(const struct backlog *backlog, const char *name)
{
    g_autofree char *key = key_of(name);

    return g_hash_table_lookup(backlog->by_name, key);
}

static void join_name(struct backlog *backlog, const char *name, struct pending *pending)
{
    if (!name)
        return;
    if (!changes_to(backlog, name))
        g_hash_table_insert(backlog->by_name, key_of(name), g_queue_new());
    g_queue_push_tail(changes_to(backlog, name), pending);
}

static void leave_name(struct backlog *backlog, const char *name, struct pending *pending)
{
    GQueue *changes = name ? changes_to(backlog, name) : NULL;

    if (changes && g_queue_remove(changes, pending) && changes->length == 0) {
        g_autofree char *key = key_of(name);

        g_hash_table_remove(backlog->by_name, key);
    }
}

static struct pending *making_parent_of(const struct backlog *backlog, const char *name)
{
    g_autofree char *key = key_of(name);
    g_autofree char *parent = g_path_get_dirname(key);
    GQueue *changes = changes_to(backlog, parent);
    struct pending *last = changes ? changes->tail->data : NULL;

    return last && last->change->kind == DEFERRED_MKDIR ? last : NULL;
}

/* What has to end before it may be sent, or NULL. */
static struct pending *blocker_of(const struct backlog *backlog, const struct pending *pending)
{
    const char *names[] = {pending->change->name, pending->change->from};

    for (size_t i = 0; i < (pending->change->from ? 2 : 1); i++) {
        struct pending *first = g_queue_peek_head(changes_to(backlog, names[i]));

        if (first != pending)
            return first;
    }

    struct pending *parent = making_parent_of(backlog, pending->change->name);

    return parent != pending ? parent : NULL;
}

/* `queue` may be NULL. */
static void put_first_in(GQueue *queue, struct pending *pending)
{
    if (pending->queue)
        g_queue_unlink(pending->queue, &pending->turn);
    pending->queue = queue;
    if (queue)
        g_queue_push_head_link(queue, &pending->turn);
}

static void release_followers(struct backlog *backlog, struct pending *pending)
{
    while (pending->followers.head)
        put_first_in(&backlog->waiting, pending->followers.head->data);
    waitq_wake_all(&backlog->work);
}

static void hurry(struct backlog *backlog, struct pending *pending)
{
    for (; pending && pending->queue && pending->due; pending = blocker_of(backlog, pending)) {
        pending->due = 0;
        if (pending->queue == &backlog->waiting)
            put_first_in(&backlog->waiting, pending);
    }
    waitq_wake_all(&backlog->work);
}

static uint64_t bytes_of(const struct pending *pending)
{
    return pending->change->kind == DEFERRED_PUT ? pending->change->size : 0;
}

static void enlist(struct backlog *backlog, struct pending *pending)
{
    pending->link.data = pending->turn.data = pending;
    pending->queue = &backlog->waiting;
    g_queue_push_tail_link(&backlog->waiting, &pending->turn);
    g_queue_push_tail_link(&backlog->all, &pending->link);
    join_name(backlog, pending->change->name, pending);
    join_name(backlog, pending->change->from, pending);
    backlog->bytes += bytes_of(pending);
    backlog->footprint += pending->footprint;
    if (pending->node) {
        g_hash_table_insert(backlog->by_node, pending->node, pending);
        if (pending->version)
            file_retain(pending->node);
        node_set_pending(pending->node, true);
    }
    waitq_wake_all(&backlog->work);
}

void backlog_hide(struct node *dir, const char *name)
{
    g_autofree char *path = dir->fs->backlog ? node_path(dir, name) : NULL;

    if (!path || !changes_to(dir->fs->backlog, path))
        return;

    AUTO(node) node = node_child(dir, name) ?: node_make(dir, name, NODE_MISSING, NULL);

    if (node->kind == NODE_MISSING)
        node_set_local(node, true);
}

/* Lets the bucket speak for a missing name again. */
static void unhide(struct backlog *backlog, const char *name, bool failed)
{
    if (!name || changes_to(backlog, name))
        return;

    g_auto(GStrv) steps = g_strsplit(name, "/", -1);
    struct node *node = backlog->fs->root;

    for (char **step = steps; node && *step && **step; step++)
        node = node->kind == NODE_DIR ? g_hash_table_lookup(node->dir->children, *step) : NULL;
    if (!node || node->kind != NODE_MISSING || !node->local)
        return;

    AUTO(node) missing = node_ref(node);

    node_note_emptied(missing->parent);
    node_set_local(missing, false);
    if (failed)
        node_expire(missing);
}

/* Everything that others can see happens before it yields. */
static TASK_FN void retire(struct backlog *backlog, struct pending *pending, bool failed)
{
    AUTO(node) node = pending->node;
    AUTO(deferred) change = pending->change;
    bool retains_file = pending->version > 0;

    put_first_in(NULL, pending);
    g_queue_unlink(&backlog->all, &pending->link);
    leave_name(backlog, change->name, pending);
    leave_name(backlog, change->from, pending);
    backlog->bytes -= bytes_of(pending);
    backlog->footprint -= pending->footprint;
    release_followers(backlog, pending);
    unhide(backlog, change->name, failed);
    unhide(backlog, change->from, failed);
    if (node && g_hash_table_lookup(backlog->by_node, node) == pending) {
        g_hash_table_remove(backlog->by_node, node);
        node_set_pending(node, false);
    }
    object_unref(pending->replaced);
    object_unref(pending->source);
    g_free(pending);
    waitq_wake_all(&backlog->progress);
    if (node && retains_file)
        file_release(node);
}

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
static TASK_FN bool report_failure(struct backlog *backlog, const struct deferred *change,
                                   int failure)
{
    g_autofree char *path = NULL;
    int kept = -ENOENT;

    if (change->kind == DEFERRED_PUT)
        kept = journal_keep_content(backlog->journal, change, &path);
    if (kept == 0)
        log_error("Cannot upload %s: %s. Our copy is kept in %s", change->name, reason_for(failure),
                  path);
    else if (change->from)
        log_error("Cannot rename %s to %s: %s.", change->from, change->name, reason_for(failure));
    else
        log_error("Cannot %s %s: %s.", change->kind == DEFERRED_DELETE ? "remove" : "make",
                  change->name, reason_for(failure));
    losses_note(&backlog->fs->losses, change->name);
    return kept == 0 || kept == -ENOENT;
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
    if (delivery.content_fd < 0)
        return delivery.content_fd;

    int result = deferred_deliver(backlog->fs->store, &delivery, made);

    close(delivery.content_fd);
    return result;
}

struct errand {
    struct backlog *backlog;
    struct pending *pending;
};

static TASK_FN void conclude(struct backlog *backlog, struct pending *pending,
                             const struct object *made, int result)
{
    if (result == 0 || report_failure(backlog, pending->change, result)) {
        int ended = journal_end(backlog->journal, pending->change->id, true);

        if (ended < 0)
            log_warning("Cannot note in the journal that %s is done: %s.", pending->change->name,
                        g_strerror(-ended));
    }
    if (pending->node)
        adopt(pending, made, result);
    retire(backlog, pending, result < 0);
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

        struct pending *blocker = pending->held ? pending : blocker_of(backlog, pending);

        put_first_in(blocker ? &blocker->followers : NULL, pending);
        if (blocker) {
            hurry(backlog, blocker);
            continue;
        }
        backlog->sending++;
        task_group_spawn(&backlog->senders, send_one,
                         g_memdup2(&(struct errand){backlog, pending}, sizeof(struct errand)));
    }
    return FOREVER;
}

static TASK_FN int dispatch(void *arg)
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

static TASK_FN int await_progress(struct backlog *backlog, int64_t patience)
{
    if (backlog->stopped || backlog->obstacle)
        return -ECANCELED;
    return waitq_wait(&backlog->progress, patience) == -ECANCELED ? -ECANCELED : 0;
}

void backlog_make_room(struct fs *fs)
{
    struct backlog *backlog = fs->backlog;
    int result = 0;

    while (result == 0 && (backlog->all.length >= ENTRIES_MAX || backlog->bytes >= BYTES_MAX ||
                           backlog->footprint > fs->config.backlog_bytes)) {
        backlog->cramped++;
        waitq_wake_all(&backlog->work);
        result = await_progress(backlog, FOREVER);
        backlog->cramped--;
    }
}

int backlog_hold(struct node *node, struct pending **held)
{
    *held = g_hash_table_lookup(node->fs->backlog->by_node, node);
    if (*held && (*held)->queue && (*held)->change->kind != DEFERRED_MOVE) {
        (*held)->held = true;
        return 0;
    }
    return g_steal_pointer(held) ? backlog_settle(node) : 0;
}

void backlog_let_go(struct fs *fs, struct pending *held)
{
    if (!held)
        return;
    held->held = false;
    release_followers(fs->backlog, held);
}

int backlog_add(struct fs *fs, const struct pending *model, struct pending *held)
{
    struct backlog *backlog = fs->backlog;
    AUTO(deferred) change = deferred_new(model->change);
    AUTO(object) replaced = model->replaced ? object_ref(model->replaced) : NULL;
    AUTO(object) source = model->source ? object_ref(model->source) : NULL;

    change->id = held ? held->change->id : ++backlog->last_id;
    change->replaces = replaced ? replaced->generation : 0;

    int length = journal_record(backlog->journal, change);

    if (length < 0) {
        log_warning("Cannot journal %s, which goes to the bucket at once: %s.", change->name,
                    g_strerror(-length));
        backlog_let_go(fs, held);
        return length;
    }

    struct pending *pending = g_new(struct pending, 1);

    *pending = (struct pending){.footprint = ENTRY_OVERHEAD + COPIES_OF_A_LINE * length +
                                             (replaced ? object_footprint(replaced) : 0),
                                .node = model->node ? node_ref(model->node) : NULL,
                                .version = model->version,
                                /* A name that keeps changing must still reach the bucket. */
                                .due = held ? held->due
                                            : g_get_monotonic_time() + (model->node ? DELAY : 0)};
    pending->change = g_steal_pointer(&change);
    pending->replaced = g_steal_pointer(&replaced);
    pending->source = g_steal_pointer(&source);
    enlist(backlog, pending);
    if (!pending->due)
        put_first_in(&backlog->waiting, pending);
    if (held)
        retire(backlog, held, false);
    return 0;
}

int backlog_withdraw(struct fs *fs, struct pending *held)
{
    int result = journal_end(fs->backlog->journal, held->change->id, false);

    if (result < 0)
        backlog_let_go(fs, held);
    else
        retire(fs->backlog, held, false);
    return result;
}

int backlog_settle_name(struct fs *fs, const char *name)
{
    int result = 0;

    while (fs->backlog && result == 0) {
        GQueue *changes = changes_to(fs->backlog, name);
        struct pending *first = changes ? changes->head->data : making_parent_of(fs->backlog, name);

        if (!first)
            break;
        hurry(fs->backlog, first);
        result = await_progress(fs->backlog, FOREVER);
    }
    return result;
}

int backlog_settle(struct node *node)
{
    if (!node->fs->backlog || !node->parent)
        return 0;

    g_autofree char *name = node_path(node->parent, node->name);

    return backlog_settle_name(node->fs, name);
}

static bool is_under(const struct deferred *change, const char *prefix)
{
    return g_str_has_prefix(change->name, prefix) ||
           (change->from && g_str_has_prefix(change->from, prefix));
}

static bool has_change_under(const struct backlog *backlog, const char *prefix, int64_t last_id)
{
    for (GList *link = backlog->all.head; link; link = link->next) {
        const struct deferred *change = ((struct pending *)link->data)->change;

        if (change->id <= last_id && is_under(change, prefix))
            return true;
    }
    return false;
}

static void hurry_tree(struct backlog *backlog, const char *prefix)
{
    for (GList *link = backlog->all.tail; link; link = link->prev)
        if (is_under(((struct pending *)link->data)->change, prefix))
            hurry(backlog, link->data);
}

int backlog_settle_tree(struct fs *fs, const char *prefix)
{
    if (!fs->backlog)
        return 0;

    /* A program that goes on writing there must not keep the caller for ever. */
    int64_t last_id = fs->backlog->last_id;
    int result = 0;

    hurry_tree(fs->backlog, prefix);
    while (result == 0 && has_change_under(fs->backlog, prefix, last_id))
        result = await_progress(fs->backlog, FOREVER);
    return result ?: backlog_settle_name(fs, prefix);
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
        if (await_progress(backlog, PROGRESS_INTERVAL) < 0)
            break;
    }
    if (backlog->all.length > 0 && !backlog->replaying)
        log_error("%u changes stay in the journal in %s; mount again with it to send them.",
                  backlog->all.length, journal_dir(backlog->journal));
    return backlog->all.length == 0;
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
                         .sending_max = connections / 2,
                         .replaying = true};
    for (unsigned i = 0; i < left->len; i++) {
        struct pending *pending = g_new0(struct pending, 1);

        pending->change = left->pdata[i];
        enlist(fs->backlog, pending);
    }
    return true;
}

bool fs_replay_journal(struct fs *fs, GError **error)
{
    struct backlog *backlog = fs->backlog;

    if (!backlog)
        return true;
    task_group_spawn(&fs->chores, dispatch, backlog);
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
        retire(backlog, backlog->all.head->data, false);
    journal_close(backlog->journal);
    g_hash_table_unref(backlog->by_name);
    g_hash_table_unref(backlog->by_node);
    g_clear_pointer(&fs->backlog, g_free);
}

/* Keeps the changes in order by name, and the tree in step with them. */
#include "base/metrics.h"
#include "fs/backlog_state.h"
#include "fs/file.h"

/* A file and a directory of one name take turns. */
static char *key_of(const char *name)
{
    size_t length = strlen(name);

    return g_strndup(name, length > 0 && name[length - 1] == '/' ? length - 1 : length);
}

GQueue *backlog_changes_to(const struct backlog *backlog, const char *name)
{
    g_autofree char *key = key_of(name);

    return g_hash_table_lookup(backlog->by_name, key);
}

static void join_name(struct backlog *backlog, const char *name, struct pending *pending)
{
    if (!name)
        return;
    if (!backlog_changes_to(backlog, name))
        g_hash_table_insert(backlog->by_name, key_of(name), g_queue_new());
    g_queue_push_tail(backlog_changes_to(backlog, name), pending);
}

static void leave_name(struct backlog *backlog, const char *name, struct pending *pending)
{
    GQueue *changes = name ? backlog_changes_to(backlog, name) : NULL;

    if (changes && g_queue_remove(changes, pending) && changes->length == 0) {
        g_autofree char *key = key_of(name);

        g_hash_table_remove(backlog->by_name, key);
    }
}

struct pending *backlog_making_parent_of(const struct backlog *backlog, const char *name)
{
    g_autofree char *key = key_of(name);
    g_autofree char *parent = g_path_get_dirname(key);
    GQueue *changes = backlog_changes_to(backlog, parent);
    struct pending *last = changes ? changes->tail->data : NULL;

    return last && last->change->kind == DEFERRED_MKDIR ? last : NULL;
}

struct pending *backlog_blocker_of(const struct backlog *backlog, const struct pending *pending)
{
    const char *names[] = {pending->change->name, pending->change->from};

    for (size_t i = 0; i < (pending->change->from ? 2 : 1); i++) {
        struct pending *first = g_queue_peek_head(backlog_changes_to(backlog, names[i]));

        if (first != pending)
            return first;
    }

    struct pending *parent = backlog_making_parent_of(backlog, pending->change->name);

    return parent != pending ? parent : NULL;
}

void pending_put_first_in(GQueue *queue, struct pending *pending)
{
    if (pending->queue)
        g_queue_unlink(pending->queue, &pending->turn);
    pending->queue = queue;
    if (queue)
        g_queue_push_head_link(queue, &pending->turn);
}

void backlog_release_followers(struct backlog *backlog, struct pending *pending)
{
    while (pending->followers.head)
        pending_put_first_in(&backlog->waiting, pending->followers.head->data);
    waitq_wake_all(&backlog->work);
}

void backlog_hurry(struct backlog *backlog, struct pending *pending)
{
    for (; pending && pending->queue && pending->due;
         pending = backlog_blocker_of(backlog, pending)) {
        pending->due = 0;
        if (pending->queue == &backlog->waiting)
            pending_put_first_in(&backlog->waiting, pending);
    }
    waitq_wake_all(&backlog->work);
}

static uint64_t bytes_of(const struct pending *pending)
{
    return pending->change->kind == DEFERRED_PUT ? pending->change->size : 0;
}

void backlog_enlist(struct backlog *backlog, struct pending *pending)
{
    pending->link.data = pending->turn.data = pending;
    pending->queue = &backlog->waiting;
    g_queue_push_tail_link(&backlog->waiting, &pending->turn);
    g_queue_push_tail_link(&backlog->all, &pending->link);
    join_name(backlog, pending->change->name, pending);
    join_name(backlog, pending->change->from, pending);
    backlog->bytes += bytes_of(pending);
    metrics.unsent_bytes += bytes_of(pending);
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

    if (!path || !backlog_changes_to(dir->fs->backlog, path))
        return;

    AUTO(node) node = node_child(dir, name) ?: node_make(dir, name, NODE_MISSING, NULL);

    if (node->kind == NODE_MISSING)
        node_set_local(node, true);
}

/* Lets the bucket speak for a missing name again. */
static void unhide(struct backlog *backlog, const char *name, bool failed)
{
    if (!name || backlog_changes_to(backlog, name))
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

void backlog_retire(struct backlog *backlog, struct pending *pending, bool failed)
{
    AUTO(node) node = pending->node;
    AUTO(deferred) change = pending->change;
    bool retains_file = pending->version > 0;

    pending_put_first_in(NULL, pending);
    g_queue_unlink(&backlog->all, &pending->link);
    leave_name(backlog, change->name, pending);
    leave_name(backlog, change->from, pending);
    backlog->bytes -= bytes_of(pending);
    metrics.unsent_bytes -= bytes_of(pending);
    backlog->footprint -= pending->footprint;
    backlog_release_followers(backlog, pending);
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

/* Keeps the changes in order by name, and the tree in step with them. */
#include "base/metrics.h"
#include "fs/node/open_file.h"
#include "fs/write_back/backlog_state.h"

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

static void join_name(struct backlog *backlog, const char *name, struct queued_change *queued)
{
    if (!name)
        return;
    if (!backlog_changes_to(backlog, name))
        g_hash_table_insert(backlog->by_name, key_of(name), g_queue_new());
    g_queue_push_tail(backlog_changes_to(backlog, name), queued);
}

static void leave_name(struct backlog *backlog, const char *name, struct queued_change *queued)
{
    GQueue *changes = name ? backlog_changes_to(backlog, name) : NULL;

    if (changes && g_queue_remove(changes, queued) && changes->length == 0) {
        g_autofree char *key = key_of(name);

        g_hash_table_remove(backlog->by_name, key);
    }
}

struct queued_change *backlog_making_parent_of(const struct backlog *backlog, const char *name)
{
    g_autofree char *key = key_of(name);
    g_autofree char *parent = g_path_get_dirname(key);
    GQueue *changes = backlog_changes_to(backlog, parent);
    struct queued_change *last = changes ? changes->tail->data : NULL;

    return last && last->change->kind == CHANGE_MKDIR ? last : NULL;
}

struct queued_change *backlog_blocker_of(const struct backlog *backlog,
                                         const struct queued_change *queued)
{
    const char *names[] = {queued->change->name, queued->change->from};

    for (size_t i = 0; i < (queued->change->from ? 2 : 1); i++) {
        struct queued_change *first = g_queue_peek_head(backlog_changes_to(backlog, names[i]));

        if (first != queued)
            return first;
    }

    struct queued_change *parent = backlog_making_parent_of(backlog, queued->change->name);

    return parent != queued ? parent : NULL;
}

void queued_put_first_in(GQueue *queue, struct queued_change *queued)
{
    if (queued->queue)
        g_queue_unlink(queued->queue, &queued->turn);
    queued->queue = queue;
    if (queue)
        g_queue_push_head_link(queue, &queued->turn);
}

void backlog_release_followers(struct backlog *backlog, struct queued_change *queued)
{
    while (queued->followers.head)
        queued_put_first_in(&backlog->waiting, queued->followers.head->data);
    waitq_wake_all(&backlog->work);
}

void backlog_hurry(struct backlog *backlog, struct queued_change *queued)
{
    for (; queued && queued->queue && queued->due; queued = backlog_blocker_of(backlog, queued)) {
        queued->due = 0;
        if (queued->queue == &backlog->waiting)
            queued_put_first_in(&backlog->waiting, queued);
    }
    waitq_wake_all(&backlog->work);
}

static uint64_t bytes_of(const struct queued_change *queued)
{
    return queued->change->kind == CHANGE_PUT ? queued->change->size : 0;
}

void backlog_bind(struct backlog *backlog, struct queued_change *queued)
{
    backlog->footprint += queued->footprint;
    if (!queued->node)
        return;
    g_hash_table_insert(backlog->by_node, queued->node, queued);
    if (queued->revision)
        file_retain(queued->node);
    node_set_queued(queued->node, true);
}

void backlog_enlist(struct backlog *backlog, struct queued_change *queued)
{
    queued->backlog = backlog;
    queued->link.data = queued->turn.data = queued;
    queued->queue = &backlog->waiting;
    g_queue_push_tail_link(&backlog->waiting, &queued->turn);
    g_queue_push_tail_link(&backlog->all, &queued->link);
    join_name(backlog, queued->change->name, queued);
    join_name(backlog, queued->change->from, queued);
    backlog->bytes += bytes_of(queued);
    metrics.unsent_bytes += bytes_of(queued);
    backlog_bind(backlog, queued);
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

void backlog_retire(struct backlog *backlog, struct queued_change *queued, bool failed)
{
    AUTO(node) node = queued->node;
    AUTO(change) change = queued->change;
    bool retains_file = queued->revision > 0;

    queued_put_first_in(NULL, queued);
    g_queue_unlink(&backlog->all, &queued->link);
    leave_name(backlog, change->name, queued);
    leave_name(backlog, change->from, queued);
    backlog->bytes -= bytes_of(queued);
    metrics.unsent_bytes -= bytes_of(queued);
    backlog->footprint -= queued->footprint;
    backlog_release_followers(backlog, queued);
    unhide(backlog, change->name, failed);
    unhide(backlog, change->from, failed);
    if (node && g_hash_table_lookup(backlog->by_node, node) == queued) {
        g_hash_table_remove(backlog->by_node, node);
        node_set_queued(node, false);
    }
    object_unref(queued->replaced);
    object_unref(queued->source);
    g_slist_free_full(queued->earlier, (GDestroyNotify)change_free);
    g_free(queued);
    waitq_wake_all(&backlog->progress);
    if (node && retains_file)
        file_release(node);
}

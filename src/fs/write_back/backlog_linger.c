/* Changes that have ended, though the disk would not record it. The next mount will replay them,
 * so until the journal is put right nothing else may happen to their names. */
#include <errno.h>

#include "base/log.h"
#include "fs/write_back/backlog_state.h"

struct lingering {
    struct change *change;
    bool must_keep_content;
};

void backlog_linger(struct backlog *backlog, const struct change *change, bool must_keep_content)
{
    struct lingering *lingering = g_new(struct lingering, 1);

    *lingering = (struct lingering){change_new(change), must_keep_content};
    backlog->lingering = g_slist_prepend(backlog->lingering, lingering);
}

static void lingering_free(void *lingering)
{
    change_free(((struct lingering *)lingering)->change);
    g_free(lingering);
}

void backlog_forget_lingering(struct backlog *backlog)
{
    g_clear_slist(&backlog->lingering, lingering_free);
}

static struct lingering *find(const struct backlog *backlog, const char *name)
{
    for (GSList *link = backlog->lingering; link; link = link->next) {
        const struct change *change = ((struct lingering *)link->data)->change;

        if (g_str_has_suffix(name, "/")
                ? change_is_under(change, name)
                : g_str_equal(change->name, name) || g_strcmp0(change->from, name) == 0)
            return link->data;
    }
    return NULL;
}

static TASK_FN int end(struct backlog *backlog, struct lingering *lingering)
{
    const struct change *change = lingering->change;

    if (lingering->must_keep_content) {
        g_autofree char *path = NULL;
        int kept = journal_keep_content(backlog->journal, change, &path);

        if (kept < 0 && kept != -ENOENT)
            return kept;
        if (kept == 0)
            log_warning("Our copy of %s is now kept in %s", change->name, path);
        lingering->must_keep_content = false;
    }

    int result = journal_end(backlog->journal, change->id, true);

    if (result == 0) {
        backlog->lingering = g_slist_remove(backlog->lingering, lingering);
        lingering_free(lingering);
    }
    return result;
}

int backlog_permit_change(struct fs *fs, const char *name)
{
    struct backlog *backlog = fs->backlog;
    int result = 0;

    if (!backlog || !find(backlog, name))
        return 0;
    task_mutex_lock(&backlog->mending);
    for (struct lingering *lingering; result == 0 && (lingering = find(backlog, name));)
        result = end(backlog, lingering);
    task_mutex_unlock(&backlog->mending);
    if (result < 0)
        log_error("Refused a change to %s, which the next mount could undo: the journal in %s "
                  "holds an earlier one and cannot be written (%s).",
                  name, journal_dir(backlog->journal), g_strerror(-result));
    return result;
}

#include "fs/commit.h"

#include <errno.h>

#include "base/log.h"
#include "fs/attributes.h"
#include "fs/claim.h"
#include "fs/file.h"
#include "fs/hub.h"
#include "fs/metadata.h"

/* The store has already retried whatever looked temporary. */
#define UNATTENDED_TRIES 3
#define UNATTENDED_PAUSE (500 * MILLISECOND)

static char *object_name_of(const struct node *node)
{
    if (node->object)
        return g_strdup(node->object->name);
    return node->parent ? node_path(node->parent, node->name) : g_strdup(node->name);
}

static void defer_mtime(struct node *node)
{
    g_autoptr(GHashTable) changes = changes_new();

    if (node->modified.tv_sec)
        put_mtime(changes, node->modified);
    node->modified = (struct timespec){0};
    metadata_defer(node, changes);
}

static TASK_FN int commit_over(struct node *node, const struct object *base, struct object **made)
{
    g_autofree char *name = object_name_of(node);
    g_autoptr(GPtrArray) metadata = metadata_merge(base, node->unsaved);
    struct store_target target = {
        .name = name, .replaces = base, .like = base, .metadata = (pairs)metadata->pdata};

    return draft_commit(node->file->draft, &target, made);
}

/* Returns 0 and renews `*base` if only its metadata has changed, which is no conflict. */
static TASK_FN int adopt_new_metadata(struct store *store, struct object **base)
{
    AUTO(object) now = NULL;
    int result = *base ? store_stat(store, (*base)->name, &now) : -ENOENT;

    if (result < 0)
        return result == -ENOENT ? -ESTALE : result;
    if (now->generation != (*base)->generation || now->metageneration == (*base)->metageneration)
        return -ESTALE;
    object_unref(*base);
    *base = g_steal_pointer(&now);
    return 0;
}

static TASK_FN int publish(struct node *node, struct object **made)
{
    AUTO(object) base = node->object ? object_ref(node->object) : NULL;
    int result;

    defer_mtime(node);
    while ((result = commit_over(node, base, made)) == -ESTALE)
        if ((result = adopt_new_metadata(node->fs->store, &base)) < 0)
            break;
    return result;
}

static TASK_FN int commit(struct node *node)
{
    if (!file_is_dirty(node) || node->removed)
        return 0;

    uint64_t version = node->file->version;
    AUTO(object) made = NULL;
    int result = node_is_linked(node) ? publish(node, &made) : -ESTALE;

    if (result == -ESTALE)
        node_detach(node);
    if (result < 0)
        return result;

    /* Programs compare the ctime that they saw before closing with the one after. */
    struct timespec changed = node->changed;

    node_update(node, made);
    node->changed = changed;
    node->file->committed = version;
    fs_note_upload(node->fs);
    g_clear_pointer(&node->unsaved, g_hash_table_unref);
    node_set_local(node, file_is_dirty(node));
    return 0;
}

int commit_for_caller(struct node *node)
{
    uint64_t version = node->file ? node->file->version : 0;
    int result = commit(node);

    if (result < 0 && result != -ECANCELED)
        node->file->refused = version;
    return result == -EBADMSG ? -EIO : result;
}

static const char *reason_for(int result)
{
    if (result == -ESTALE)
        return "another client changed it first";
    return result == -ECANCELED ? "time ran out while shutting down" : g_strerror(-result);
}

static TASK_FN void rescue(struct node *node, const char *name, int failure)
{
    g_autofree char *path = NULL;
    int result = draft_save(node->file->draft, name, &path);

    node->fs->losses++;
    if (result == 0)
        log_error("Cannot upload %s: %s. Its content is saved in %s", name, reason_for(failure),
                  path);
    else
        log_error("Cannot upload %s: %s. Its changes are lost, as saving them failed too: %s.",
                  name, reason_for(failure), g_strerror(-result));
}

static TASK_FN int commit_persistently(struct node *node)
{
    int result = commit(node);

    for (int tries = 1; tries < UNATTENDED_TRIES && result < 0 && result != -ESTALE; tries++)
        if (task_sleep(UNATTENDED_PAUSE) == 0)
            result = commit(node);
    return result;
}

void commit_unattended(struct node *node)
{
    if (!file_is_dirty(node) || node->removed)
        return;

    struct open_file *file = node->file;
    g_autofree char *name = object_name_of(node);

    if (file->refused == file->version) {
        log_warning("Dropped the changes to %s, whose writer was told that they failed.", name);
    } else {
        int result = commit_persistently(node);

        if (result == 0)
            return;
        rescue(node, name, result);
    }
    file->committed = file->version;
    node_detach(node);
}

int fs_sync(struct handle *handle)
{
    AUTO(handle) in_use = handle_use(handle);
    struct node *node = in_use->node;
    uint64_t wanted = node->file->version;
    CLAIM(claim);

    claim_node(&claim, node);
    /* Those who waited for the lock together share one commit. */
    return node->file->committed >= wanted ? 0 : commit_for_caller(node);
}

int fs_flush(struct handle *handle, pid_t thread)
{
    const struct open_file *file = handle->node->file;

    /* A shell closes a duplicate before `command > file` starts, and a forked child closes what it
     * inherited. The release commits if nothing else does. */
    if (!handle->writable || !file_is_dirty(handle->node) || file->only_emptied == file->version ||
        !handle_belongs_to(handle, thread))
        return 0;
    return fs_sync(handle);
}

void fs_note_unheard(struct handle *handle)
{
    handle->node->file->refused = 0;
}

int fs_syncdir(struct node *dir)
{
    unsigned losses = dir->fs->losses;

    claims_wait(dir, node_clock());
    return dir->fs->losses == losses ? 0 : -EIO;
}

/* A failure is left for the file's next commit to meet and report. */
static TASK_FN int commit_as_precaution(void *arg)
{
    struct node *node = arg;
    CLAIM(claim);

    claim_node(&claim, node);
    if (file_is_dirty(node) && node->file->only_emptied != node->file->version)
        commit(node);
    return 0;
}

void fs_commit_open_files(struct fs *fs)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func((GDestroyNotify)node_unref);
    struct task_group commits = {.limit = FINAL_COMMITS_AT_ONCE};

    for (GList *link = fs->file_handles.head; link; link = link->next) {
        const struct handle *handle = link->data;

        if (handle->writable)
            g_ptr_array_add(nodes, node_ref(handle->node));
    }
    for (unsigned i = 0; i < nodes->len; i++)
        task_group_spawn(&commits, commit_as_precaution, nodes->pdata[i]);
    task_group_join(&commits);
    if (fs->hub)
        hub_commit_open_files(fs->hub);
}

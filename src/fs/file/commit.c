#include "fs/file/commit.h"

#include <errno.h>

#include "base/log.h"
#include "base/process.h"
#include "fs/attr/metadata.h"
#include "fs/file/appending.h"
#include "fs/file/streaming.h"
#include "fs/node/claim.h"
#include "fs/write_back/defer.h"
#include "store/append.h"
#include "store/rights.h"
#include "write/upload/upload.h"

/* The store has already retried whatever looked temporary. */
#define UNATTENDED_TRIES 3
#define UNATTENDED_PAUSE (500 * MILLISECOND)

static TASK_FN int commit_over(struct node *node, const struct object *base, bool closing,
                               struct object **made)
{
    appending_defer_size(node, closing);

    g_autofree char *name = file_object_name(node);
    g_autoptr(GPtrArray) metadata = metadata_merge(base, node->unsaved);
    struct store_target target = {
        .name = name, .replaces = base, .like = base, .metadata = (pairs)metadata->pdata};

    store_expect_writing(node->fs->store, name);

    int result = fs_check_fence(node->fs) ?: draft_commit(node->file->draft, &target, made);

    store_note_creation(node->fs->store, name, result);
    appending_note_growth(node);
    return result;
}

/* Returns 0 and renews `*base` if only its metadata has changed, which is no conflict. */
static TASK_FN int adopt_new_metadata(struct store *store, struct object **base)
{
    AUTO(object) now = NULL;
    int result = store_stat(store, (*base)->name, &now);

    if (result < 0)
        return result == -ENOENT ? -ESTALE : result;
    if (!object_same_version(now, *base) || now->size != (*base)->size ||
        object_same_metadata(now, *base))
        return -ESTALE;
    object_unref(*base);
    *base = g_steal_pointer(&now);
    return 0;
}

/* Gives -EEXIST if the name was taken before the open that meant to replace whatever had it. The
 * draft is then an overwrite like any other. Asking only now spares every new file a round trip. */
static TASK_FN int adopt_earlier_object(struct node *node)
{
    struct open_file *file = node->file;
    g_autofree char *name = file_object_name(node);
    AUTO(object) found = NULL;

    if (file->replaces_before == 0 || store_stat(node->fs->store, name, &found) < 0 ||
        found->unfinalized || !store_made_before(node->fs->store, found, file->replaces_before))
        return -ESTALE;
    node_update_quietly(node, found);
    file->replaces_before = 0;
    file->overwrote = file->revision;
    if (file->revision == 1)
        file->only_emptied = file->revision;
    return -EEXIST;
}

/* Two mounts that make one empty file, as they do a lock file, have no quarrel. */
static TASK_FN bool finds_its_twin(struct node *node, struct object **twin)
{
    g_autofree char *name = file_object_name(node);
    AUTO(object) found = NULL;

    if (!node->fs->config.shared_locks || file_size(node) > 0 ||
        store_stat(node->fs->store, name, &found) < 0 || found->size > 0)
        return false;
    *twin = g_steal_pointer(&found);
    return true;
}

static TASK_FN int publish(struct node *node, bool closing, struct object **made)
{
    AUTO(object) base = node->object ? object_ref(node->object) : NULL;
    int result;

    if (node->modified.tv_sec && node->file->streamed_mtime.tv_sec && streaming_holds_name(node))
        node->modified = node->file->streamed_mtime;
    metadata_defer_mtime(node);
    node->file->sent_size = file_size(node);
    while ((result = commit_over(node, base, closing, made)) == -ESTALE) {
        if (!base && finds_its_twin(node, made))
            return 0;
        result = base ? adopt_new_metadata(node->fs->store, &base) : adopt_earlier_object(node);
        if (result < 0)
            break;
    }
    return result;
}

/* Programs compare the ctime that they saw before closing with the one after, so it stays. */
static TASK_FN int adopt(struct node *node, const struct object *made, bool closing)
{
    bool appended = store_has_appended(node->fs->store, node->object, made);

    g_clear_pointer(&node->file->successor, object_unref);

    node_update_quietly(node, made);
    node->file->awaits_close = made->unfinalized && !closing;
    if (appended)
        return appending_save_metadata(node, closing);
    g_clear_pointer(&node->unsaved, g_hash_table_unref);
    return 0;
}

/* `closing` says that no more is expected to be written. May fail as adopt_earlier_object does. */
static TASK_FN int try_commit(struct node *node, bool closing)
{
    int result = backlog_await(node);

    if (result < 0 || !file_is_dirty(node) || node->removed)
        return result ?: node->file->failure;
    closing = closing && store_can_append(node->fs->store);

    uint64_t revision = node->file->revision;
    AUTO(object) made = NULL;

    result =
        node_is_linked(node) ? file_check_whole(node) ?: publish(node, closing, &made) : -ESTALE;
    if (result == 0)
        result = adopt(node, made, closing);
    if (result == -ESTALE)
        node_detach(node);
    if (result < 0)
        return result;
    node->file->committed = revision;
    node_report(node);
    fs_note_upload(node->fs);
    node_set_local(node, file_is_dirty(node));
    return 0;
}

static TASK_FN int commit(struct node *node, bool closing)
{
    const struct open_file *file = node->file;
    bool may_adopt = file->replaces_before != 0;
    int result = try_commit(node, closing);

    if (result != -EEXIST || !may_adopt)
        return result;
    /* As in fs_flush. */
    if (closing && file->writers > 0 && file->only_emptied == file->revision)
        return 0;
    return try_commit(node, closing);
}

void commit_ask_for_way(struct node *node)
{
    if (node->kind == NODE_FILE && node->file && node->file->may_give_way)
        draft_give_way(node->file->draft, true);
}

/* Gives -ERESTART once it has let others have the lock. */
static TASK_FN int commit_or_give_way(struct node *node, bool closing)
{
    node->file->may_give_way = true;

    int result = commit(node, closing);

    node->file->may_give_way = false;
    draft_give_way(node->file->draft, false);
    if (result == -ERESTART)
        claim_give_way(node);
    return result;
}

/* A failure that no writer has heard of is tried again at the end, and fails the mount. */
static int tell(struct node *node, uint64_t revision, int result, bool writer_hears)
{
    if (result < 0 && result != -ECANCELED && result != -ERESTART && writer_hears) {
        node->file->refused = revision;
        node->file->refusal = result;
    }
    return result == -EBADMSG ? -EIO : result;
}

static TASK_FN int commit_holding_on(struct node *node, bool writer_hears)
{
    uint64_t revision = node->file->revision;

    return tell(node, revision, commit(node, false), writer_hears);
}

static TASK_FN int commit_giving_way(struct node *node, bool closing, bool writer_hears)
{
    uint64_t revision = node->file->revision;

    return tell(node, revision, commit_or_give_way(node, closing), writer_hears);
}

int commit_for_writer(struct node *node)
{
    return commit_holding_on(node, true);
}

int commit_for_bystander(struct node *node)
{
    return node->file ? commit_holding_on(node, false) : 0;
}

int commit_truncation(struct node *node)
{
    int result = -ERESTART;

    while (result == -ERESTART)
        result = node->file->writers == 1 ? commit_giving_way(node, false, true) : 0;
    return result;
}

static const char *reason_for(const struct node *node, int result)
{
    if (result == -ESHUTDOWN)
        return "it was still being overwritten when the mount ended, so the old object stays";
    if (result == file_check_whole(node))
        return "a write to it failed, so the old object stays";
    if (result == -ESTALE)
        return "another client changed it first";
    return result == -ECANCELED ? "time ran out while shutting down" : g_strerror(-result);
}

static TASK_FN void rescue(struct node *node, const char *name, int failure, bool was_heard)
{
    AUTO(object) base = node->object ? object_ref(node->object) : NULL;
    g_autoptr(GPtrArray) metadata = metadata_merge(base, node->unsaved);
    struct store_target target = {name, base, base, (pairs)metadata->pdata};

    draft_save(node->file->draft, &target, reason_for(node, failure));
    if (!was_heard)
        unreported_errors_note_file(node);
}

static bool may_pass(const struct node *node, int result)
{
    return result < 0 && result != -ESTALE && result != -ERESTART && file_check_whole(node) == 0;
}

static TASK_FN int commit_persistently(struct node *node)
{
    int result = commit_or_give_way(node, true);

    for (int tries = 1; tries < UNATTENDED_TRIES && may_pass(node, result); tries++)
        if (task_sleep(UNATTENDED_PAUSE) == 0)
            result = commit_or_give_way(node, true);
    return result;
}

/* Returns false if it gave way. */
static TASK_FN bool commit_or_rescue(struct node *node)
{
    if (!file_is_dirty(node) || node->removed)
        return true;

    struct open_file *file = node->file;
    g_autofree char *name = file_object_name(node);
    /* A writer that heard of the failure must not find its change made after all. */
    bool was_heard = file->refused == file->revision && file->journaled != file->revision;
    int result = was_heard                  ? file->refusal
                 : write_back_content(node) ? 0
                                            : commit_persistently(node);

    if (result == 0 || result == -ERESTART)
        return result == 0;
    rescue(node, name, result, was_heard);
    file->committed = file->revision;
    node_report(node);
    file->failure = result == -ESTALE ? result : -EIO;
    node_detach(node);
    return true;
}

void commit_unattended(struct node *node)
{
    /* A writer that has come meanwhile takes the draft over. */
    while (node->file->writers == 0 && !commit_or_rescue(node))
        continue;
}

static TASK_FN int sync_handle(struct handle *handle, bool closing, bool is_heard)
{
    AUTO(handle) in_use = handle_use(handle);
    struct node *node = in_use->node;
    uint64_t wanted = node->file->revision;
    int result;
    CLAIM(claim);

    claim_node(&claim, node);
    do {
        /* Those who waited for the lock together share one commit. */
        bool is_done = node->file->committed >= wanted || (closing && write_back_content(node));
        bool writer_hears = in_use->writable && is_heard;

        /* What fsync was asked to keep must not give way to another program's truncation. */
        result = is_done   ? node->file->failure
                 : closing ? commit_giving_way(node, true, writer_hears)
                           : commit_holding_on(node, writer_hears);
    } while (result == -ERESTART);
    if (closing)
        appending_close(node);
    return result;
}

int commit_handle(struct handle *handle)
{
    return sync_handle(handle, false, true);
}

int fs_flush(struct handle *handle, pid_t thread)
{
    struct open_file *file = handle->node->file;

    /* A forked child closes what it inherited. The release commits if nothing else does. */
    if (!handle->writable || !handle_belongs_to(handle, thread))
        return 0;

    if (file->lost) {
        file->loss_is_known |= !process_is_exiting(thread);
        return -EIO;
    }

    bool was_duplicated = handle->flushed;

    handle->flushed = true;
    handle->awaits_flush = false;
    /* A shell closes a duplicate before `command > file` starts. */
    if (!(file_is_dirty(handle->node) || file->awaits_close) ||
        file->only_emptied == file->revision)
        return 0;

    /* It ends the redirection with dup2, which drops the result, as an exit does. */
    AUTO(handle) in_use = handle_use(handle);
    int result = sync_handle(in_use, true, !was_duplicated);

    if (result < 0 && (was_duplicated || process_is_exiting(thread) || process_is_dying(thread)))
        file->unheard = file->revision;
    if (result < 0 && process_is_exiting(thread))
        fs_note_unheard(in_use);
    return result;
}

void fs_note_unheard(struct handle *handle)
{
    handle->node->file->refused = 0;

    handle->node->file->loss_is_known = false;
}

static bool has_unheard_failure(const struct node *node)
{
    const struct open_file *file = node->file;

    return file && !node->removed && file->unheard > MAX(file->committed, file->journaled);
}

static TASK_FN int commit_if_unheard(struct node *node)
{
    CLAIM(claim);

    claim_node(&claim, node);
    if (!has_unheard_failure(node))
        return 0;
    return node->file->unheard == node->file->revision ? commit_for_bystander(node) : -EIO;
}

int commit_unheard_files(struct node *dir)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func((GDestroyNotify)node_unref);
    int result = 0;

    for (GList *link = dir->fs->file_handles.head; link; link = link->next) {
        struct node *node = ((struct handle *)link->data)->node;

        if (has_unheard_failure(node) && node_is_under(file_directory(node), dir))
            g_ptr_array_add(nodes, node_ref(node));
    }
    for (unsigned i = 0; i < nodes->len && result == 0; i++)
        result = commit_if_unheard(nodes->pdata[i]);
    return result < 0 && result != -ECANCELED ? -EIO : result;
}

/* A failure is left for the file's next commit to meet and report. */
static TASK_FN int commit_as_precaution(void *arg)
{
    struct node *node = arg;
    CLAIM(claim);

    claim_node(&claim, node);
    if (file_is_dirty(node) && !file_overwrites(node) && !write_back_content(node))
        try_commit(node, false);
    return 0;
}

void commit_open_files(struct fs *fs)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func((GDestroyNotify)node_unref);
    struct task_group commits = {.limit = FINAL_COMMITS_AT_ONCE};

    for (GList *link = fs->file_handles.head; link; link = link->next) {
        const struct handle *handle = link->data;

        if (handle->writable)
            g_ptr_array_add(nodes, node_ref(handle->node));
    }
    for (unsigned i = 0; i < nodes->len; i++)
        task_group_spawn_in_turn(&commits, commit_as_precaution, nodes->pdata[i]);
    task_group_join(&commits);
}

void abandon_open_files(struct fs *fs, bool in_use)
{
    for (GList *link = fs->file_handles.head; link; link = link->next) {
        const struct handle *handle = link->data;

        if (handle->writable && (in_use || handle->awaits_flush))
            handle->node->file->abandoned = handle->node->file->revision;
    }
}

#include "fs/file/handle.h"

#include <errno.h>
#include <fcntl.h>

#include "base/metrics.h"
#include "base/process.h"
#include "base/timestamp.h"
#include "fs/attr/abridge.h"
#include "fs/catalog/catalog.h"
#include "fs/catalog/outage.h"
#include "fs/dir/lookup.h"
#include "fs/file/appending.h"
#include "fs/file/commit.h"
#include "fs/file/permit.h"
#include "fs/node/claim.h"
#include "fs/node/follow.h"
#include "fs/node/growth.h"
#include "fs/predict/file_sets.h"
#include "fs/write_back/backlog.h"
#include "read/cache/fill.h"
#include "read/prefetcher.h"
#include "store/storage_class.h"
#include "write/upload/upload.h"

static bool has_process(const struct handle *handle, pid_t process)
{
    return g_slist_find(handle->processes, GINT_TO_POINTER(process)) != NULL;
}

static void note_thread(struct handle *handle, pid_t thread)
{
    if (thread == handle->last_thread)
        return;

    pid_t process = process_of(thread);

    handle->last_thread = thread;
    if (!has_process(handle, process))
        handle->processes = g_slist_prepend(handle->processes, GINT_TO_POINTER(process));
}

bool handle_belongs_to(const struct handle *handle, pid_t thread)
{
    if (thread == handle->last_thread)
        return true;

    pid_t process = process_of(thread);

    return process == 0 || has_process(handle, process);
}

void handle_note_change(struct handle *handle, pid_t thread, uint64_t start)
{
    struct node *node = handle->node;

    note_thread(handle, thread);
    if (!file_is_at_risk(node))
        node_report(node);
    node->file->revision++;
    if (start < MAX(node->object ? node->object->size : 0, node->file->sent_size))
        node->file->overwrote = node->file->revision;
    /* The kernel may write a mapping's pages in no thread's name, and no close follows that. */
    handle->awaits_flush |= thread != 0;
    node->modified = node->changed = timestamp_now();
    node_set_local(node, true);
}

struct handle *handle_use(struct handle *handle)
{
    handle->operations++;
    return handle;
}

void handle_unuse(struct handle *handle)
{
    handle->operations--;
    waitq_wake_all(&handle->idle);
}

static bool opens_to_write(int flags)
{
    return (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC);
}

struct handle *handle_open(struct node *node, int flags, pid_t thread)
{
    struct fs *fs = node->fs;
    struct handle *handle = g_new(struct handle, 1);

    *handle = (struct handle){.serial = next_serial(),
                              .node = node_ref(node),
                              .link.data = handle,
                              .writable = opens_to_write(flags)};
    file_retain(node);
    node->file->writers += handle->writable;
    if (handle->writable)
        note_thread(handle, thread);
    g_queue_push_tail_link(&fs->file_handles, &handle->link);
    return handle;
}

void handle_close(struct handle *handle)
{
    AUTO(node) node = handle->node;
    struct open_file *file = node->file;

    bool was_last_writer = handle->writable && --file->writers == 0;

    g_queue_unlink(&node->fs->file_handles, &handle->link);
    g_slist_free(handle->processes);
    g_free(handle);
    commit_unattended(node);
    if (was_last_writer && file->writers == 0) {
        file_report_loss(node);
        appending_end(node);
    }
    file_release(node);
}

int file_await_move(struct node *node)
{
    return node->queued && !node->file ? backlog_await_object(node) : 0;
}

static void empty_on_open(struct handle *handle, pid_t thread)
{
    struct node *node = handle->node;
    struct open_file *file = node->file;
    bool was_clean = !file_is_dirty(node) || file->only_emptied == file->revision ||
                     file->journaled == file->revision;

    /* Lock files are opened so, and a new version for each would be a race of its own. */
    if (node->fs->config.shared_locks && file_size(node) == 0)
        return;
    draft_truncate(file->draft, 0);
    handle_note_change(handle, thread, 0);
    if (was_clean)
        file->only_emptied = file->revision;
}

/* A lookup would only find the draft. The claim keeps our own commit from passing for a rival's. */
static TASK_FN int verify_base_of_draft(struct node *node)
{
    AUTO(object) live = NULL;
    CLAIM(claim);

    claim_node(&claim, node);
    if (!node_is_linked(node) || !node->object || node->queued)
        return 0;

    int result = store_stat(node->fs->store, node->object->name, &live);

    if (result < 0 && result != -ENOENT)
        return result;
    if (!live || !object_same_version(live, node->object))
        node_detach(node);
    return 0;
}

/* Detaches the node if its object has been replaced or deleted. */
static TASK_FN int verify(struct node *node)
{
    /* A commit that is under way will find out, and may have to be asked to give way. */
    if (file_is_dirty(node) && !node->locked)
        return verify_base_of_draft(node);
    if (!node_is_linked(node) || node->local)
        return 0;
    node_expire(node);
    return lookup_again(node);
}

/* Whether what is known of the node was asked for on the way to this very call. */
static bool take_fresh_lookup(struct node *node)
{
    bool is_fresh = node->looked_up && ttl_left(node->known_at, LOOKUP_FRESHNESS) > 0;

    node->looked_up = false;
    return is_fresh;
}

int file_check_live(struct node *node)
{
    if (take_fresh_lookup(node) || !node_is_linked(node) || node->local || !node->object)
        return 0;

    AUTO(object) known = object_ref(node->object);
    AUTO(object) live = NULL;
    int64_t began = node_clock();
    int result = store_stat(node->fs->store, known->name, &live);

    node->fs->was_denied |= result == -EACCES;
    /* Any other failure is left for the commit to meet, and our own changes meanwhile are newer. */
    if ((result < 0 && result != -ENOENT) || node->object != known || !node_is_linked(node))
        return result == -ECANCELED ? result : 0;

    AUTO(node) dir = node_ref(node->parent);
    AUTO(node) now = node_learn(dir, node->name, live ? NODE_FILE : NODE_MISSING, live, began);

    now->looked_up = now != node;
    return 0;
}

/* How an open makes sure that a reader does not find its object gone at the first read. Only now
 * can the kernel still be sent to look the name up again. */
enum proof {
    PROOF_NONE,
    PROOF_STAT,
    PROOF_FETCH /* which the read would have waited for anyway */
};

static enum proof proof_for(const struct node *node, int flags)
{
    const struct object *object = node->object;

    /* An object that can grow is measured instead. */
    if (opens_to_write(flags) || node->fs->config.verify_opens || node->local || !object ||
        object->size == 0 || object->unfinalized || follow_applies(node))
        return PROOF_NONE;
    if (object->size > PREFETCHER_SMALL_OBJECT)
        return PROOF_STAT;
    if (node->was_read_whole && !(flags & O_DIRECT) && !node->fs->config.bypasses_pages)
        return PROOF_NONE;
    return storage_class_has_retrieval_fee(object) ? PROOF_STAT : PROOF_FETCH;
}

static TASK_FN bool is_cached_whole(const struct node *node)
{
    AUTO(object) object = object_ref(node->object);
    AUTO(cache_entry) entry =
        cache_entry_new(read_ahead_cache(node->fs->config.read_ahead), node->fs->store, object);

    return entry && cache_holding(entry).cached == object->size;
}

static TASK_FN int check_live(void *node)
{
    return file_check_live(node);
}

/* A warmed file that is all on disk can be read to its end, whatever has become of its object. */
static TASK_FN int prove_by_stat(struct node *node)
{
    if (catalog_vouches_for(node) && is_cached_whole(node))
        return 0;
    if (!node->fs->config.serves_stale || node->fs->was_denied)
        return file_check_live(node);

    int result = outage_attempt(node->fs, check_live, node);

    metrics.stale_answers += result == -EHOSTDOWN;
    return result == -EHOSTDOWN ? 0 : result;
}

static TASK_FN int check_before_open(struct node *node, int flags)
{
    if (follow_applies(node))
        return follow_refresh(node);
    if (node->fs->config.verify_opens)
        return verify(node);
    if (opens_to_write(flags) && !(node->object && node->object->unfinalized))
        return file_check_live(node);
    file_sets_note_open(node);
    node->looked_up = false;
    return proof_for(node, flags) == PROOF_STAT ? prove_by_stat(node) : 0;
}

/* A commit may take hours, and opening a dirty file does not yield. But one that has no writer
 * counts on getting none, and bytes that were shed cannot be read until it ends. */
static bool may_open_beside_commit(const struct node *node, int flags)
{
    return file_is_dirty(node) && node->file->may_give_way && !(flags & O_TRUNC) &&
           (node->file->writers > 0 || !opens_to_write(flags)) &&
           !draft_is_bound(node->file->draft);
}

static TASK_FN int open_checked(struct node *node, int flags, pid_t thread, int64_t arrived,
                                struct handle **handle)
{
    CLAIM(claim);

    if (flags & O_TRUNC)
        commit_ask_for_way(node);
    if (!may_open_beside_commit(node, flags))
        claim_node(&claim, node);

    int result = file_await_move(node);

    if (result < 0)
        return result;
    /* A removed file that is still open can be opened again, through /proc. */
    if (!node_is_linked(node) && !(node->removed && node->file && !node->file->lost))
        return -ESTALE;
    if (!follow_applies(node))
        result = growth_check_on_open(node, flags, thread, arrived);
    if (result == 0 && opens_to_write(flags))
        result = fs_check_fence(node->fs);
    if (result < 0)
        return result;
    *handle = handle_open(node, flags, thread);
    if (flags & O_TRUNC)
        empty_on_open(*handle, thread);
    return 0;
}

int fs_open(struct node *node, int flags, pid_t thread, struct handle **handle)
{
    int64_t arrived = node_clock();
    int result = check_before_open(node, flags) ?: permit_opening(node, flags);

    if (result == 0)
        result = node_restore(node) ?: open_checked(node, flags, thread, arrived, handle);
    if (result < 0 || proof_for(node, flags) != PROOF_FETCH)
        return result;
    result = handle_fetch_early(*handle);
    if (result < 0)
        fs_release(*handle);
    return result;
}

void fs_release(struct handle *handle)
{
    CLAIM(claim);

    while (handle->operations > 0)
        waitq_wait_uncancellable(&handle->idle);
    claim_node(&claim, handle->node);
    handle_close(handle);
}

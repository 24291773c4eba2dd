/* Reading and changing the content of an open file. */
#include <errno.h>
#include <fcntl.h>

#include "base/traffic.h"
#include "fs/file/appending.h"
#include "fs/file/commit.h"
#include "fs/file/streaming.h"
#include "fs/node/claim.h"
#include "fs/node/follow.h"
#include "fs/node/growth.h"
#include "fs/predict/file_sets.h"
#include "fs/predict/predict.h"
#include "store/append.h"
#include "write/upload/upload.h"

/* The kernel splits a longer copy into steps of nearly 4 GiB. */
#define LONG_COPY_STEP GIB

/* Our own rename or removal takes the object away for a moment. Under the lock none is under way,
 * so a failure there is another client's doing. */
static TASK_FN int read_again(struct node *node, uint64_t offset, size_t size, deliver_fn *deliver,
                              void *arg)
{
    CLAIM(claim);

    claim_node(&claim, node);
    return draft_read(node->file->draft, offset, size, deliver, arg);
}

static void count_read(struct node *node, uint64_t offset, size_t size)
{
    const struct object *object = node->object;

    node->file->delivered += MIN(size, file_size(node) - MIN(offset, file_size(node)));
    node->was_read_whole |= node->file->delivered >= file_size(node);
    if (object && offset < file_size(node))
        traffic_count_read((struct traffic_range){store_place(node->fs->store).bucket, object->name,
                                                  version_to_number(object->version), offset,
                                                  MIN(size, file_size(node) - offset)});
}

static TASK_FN int read_content(struct node *node, uint64_t offset, size_t size,
                                deliver_fn *deliver, void *arg)
{
    int result = draft_read(node->file->draft, offset, size, deliver, arg);

    if (result == -ESTALE && follow_applies(node))
        follow_refresh_content(node);
    if (result == -ESTALE)
        result = read_again(node, offset, size, deliver, arg);
    /* The next open gets a new inode, and so none of the pages that this one has cached. */
    if ((result == -ESTALE || result == -EBADMSG) && !file_is_dirty(node) && !node->locked)
        node_detach(node);
    return result;
}

static void note_start(struct node *node)
{
    file_sets_note_read(node, next_files_note_read(node));
}

static void discard(void *arg, const struct iovec *iov, size_t count)
{
}

int handle_fetch_early(struct handle *handle)
{
    struct node *node = handle->node;

    node->file->start_is_noted = true;
    note_start(node);

    int result = read_content(node, 0, 1, discard, NULL);

    return result == -ESTALE || result == -ECANCELED ? result : 0;
}

int fs_read(struct handle *handle, uint64_t offset, size_t size, deliver_fn *deliver, void *arg)
{
    AUTO(handle) in_use = handle_use(handle);
    struct node *node = in_use->node;

    if (file_is_lost(node))
        return -EIO;

    int result = offset >= file_size(node) ? growth_follow(node) : 0;

    if (offset == 0 && !node->file->start_is_noted)
        note_start(node);
    if (result == 0)
        result = read_content(node, offset, size, deliver, arg);
    if (result == 0)
        count_read(node, offset, size);
    if (result == -EBADMSG && node->file->proved_wrong)
        return -EIO;
    if (result == -EBADMSG || result == 0)
        node->file->proved_wrong = result == -EBADMSG;
    return result;
}

int fs_write(struct handle *handle, pid_t thread, bool from_mapping, uint64_t offset,
             const void *data, size_t size)
{
    AUTO(handle) in_use = handle_use(handle);
    int result = file_check_fence(in_use->node)
                     ?: draft_write(in_use->node->file->draft, offset, data, size);

    if (result == 0)
        handle_note_change(handle, thread, offset);
    else if (from_mapping)
        file_note_dropped_pages(in_use->node, result);
    in_use->node->file->loss_is_known |= in_use->node->file->lost && !from_mapping;
    return result;
}

void fs_throttle(struct handle *handle)
{
    AUTO(handle) in_use = handle_use(handle);

    appending_keep_pace(in_use);
    streaming_consider(in_use->node);
    draft_throttle(in_use->node->file->draft);
}

int fs_allocate(struct handle *handle, pid_t thread, int mode, uint64_t offset, uint64_t length)
{
    const int zeroing = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE;
    struct draft *draft = handle->node->file->draft;
    uint64_t size = draft_size(draft);
    bool grows = !(mode & FALLOC_FL_KEEP_SIZE) && offset + length > size;
    bool zeroes = (mode & zeroing) && offset < size;

    if (mode & ~(zeroing | FALLOC_FL_KEEP_SIZE))
        return -EOPNOTSUPP;
    if (grows && offset + length > STORE_SIZE_MAX)
        return -EFBIG;

    int result = file_check_fence(handle->node)
                     ?: zeroes ? draft_zero(draft, offset, MIN(length, size - offset))
                               : 0;

    if (result == 0 && grows)
        result = draft_truncate(draft, offset + length);
    if (result < 0)
        return result;
    if (grows || zeroes)
        handle_note_change(handle, thread, zeroes ? offset : size);
    return 0;
}

/* Whether the content of `node` is exactly the first `length` bytes of `original`. */
static bool is_start_of(const struct node *node, const struct object *original, uint64_t length)
{
    const struct open_file *file = node->file;

    return file_size(node) == length &&
           (length == 0 || (file->original == original && file->copied == file->revision));
}

/* The original may be gone by the time that the copy is closed. But more may follow it, as in
 * `cat a b > f`, so a commit now must not take the place of older content. */
static TASK_FN int secure_copy(struct node *node, const struct object *original)
{
    bool replaces_content = node->object && node->object->size > 0;

    if (replaces_content && draft_keep_unlinked(node->file->draft, original, false) == 0)
        return 0;
    return commit_for_writer(node);
}

static TASK_FN int64_t copy_on_server(struct handle *to, const struct object *original,
                                      uint64_t offset, uint64_t length, pid_t thread)
{
    struct open_file *file = to->node->file;
    uint64_t end = MIN(offset + length, original->size);
    AUTO(object) earlier = file->original;

    draft_assign(file->draft, original);
    if (end < original->size)
        draft_truncate(file->draft, end);
    handle_note_change(to, thread, 0);
    file->original = object_ref(original);
    file->copied = file->revision;

    int result = end == original->size ? secure_copy(to->node, original) : 0;

    return result < 0 ? result : (int64_t)(end - offset);
}

/* A copy that failed on its source would look like a conflict over its destination. */
static TASK_FN bool detach_if_replaced(struct node *node)
{
    AUTO(object) now = NULL;
    int result = store_stat(node->fs->store, node->object->name, &now);
    bool replaced = result == 0 ? !object_same_version(now, node->object) : result == -ENOENT;

    if (replaced && !file_is_dirty(node))
        node_detach(node);
    return replaced;
}

/* A copy on the server cannot wait in the journal, since its source may be gone by then. A small
 * file is better left to the kernel, which reads and writes it: that takes as many requests, and
 * the reads can be made ahead and the upload behind. */
static bool is_better_written_back(const struct node *source)
{
    return source->fs->backlog && file_size(source) <= PREFETCHER_SMALL_OBJECT;
}

int64_t fs_copy(struct handle *from, uint64_t from_offset, struct handle *to, uint64_t to_offset,
                uint64_t length, pid_t thread)
{
    AUTO(handle) source = handle_use(from);
    AUTO(handle) destination = handle_use(to);
    struct node *node = source->node;
    CLAIM(claim);

    if (file_is_lost(node) || file_is_lost(to->node))
        return -EIO;
    if (from_offset >= file_size(node))
        return 0;
    if (from_offset != to_offset || node->fs != to->node->fs || node == to->node ||
        is_better_written_back(node) || !store_can_copy(node->fs->store))
        return -EOPNOTSUPP;
    claim_paths(&claim, node, to->node);
    claim_locks(&claim, node, to->node);
    if (file_is_dirty(node) || !node_is_linked(node) || !node_is_linked(to->node) ||
        !is_start_of(to->node, node->object, to_offset) ||
        length < MIN(node->object->size - from_offset, LONG_COPY_STEP) || detach_if_replaced(node))
        return -EOPNOTSUPP;
    return copy_on_server(destination, node->object, from_offset, length, thread);
}

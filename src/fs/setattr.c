/* Changing a node's mode, owner, times, size and xattrs. */
#include <errno.h>
#include <fcntl.h>

#include "base/timestamp.h"
#include "fs/attr/abridge.h"
#include "fs/attr/attributes.h"
#include "fs/attr/metadata.h"
#include "fs/attr/xattr.h"
#include "fs/file/commit.h"
#include "fs/file/handle.h"
#include "fs/fs.h"
#include "fs/node/claim.h"
#include "fs/save_metadata.h"

static struct timespec resolve(const struct timespec *time)
{
    return time->tv_nsec == UTIME_NOW ? timestamp_now() : *time;
}

/* An atime is stored only when it has to differ from the mtime by someone's wish. */
static void put_times(GHashTable *patch, const struct fs_attributes *wanted)
{
    if (wanted->mtime)
        put_mtime(patch, resolve(wanted->mtime));
    if (!wanted->atime)
        return;

    struct timespec atime = resolve(wanted->atime);
    bool same = wanted->mtime && memcmp(wanted->atime, wanted->mtime, sizeof atime) == 0;

    put_atime(patch, same ? NULL : &atime);
}

/* On a file that its group cannot run, the setgid bit grants nothing. */
static mode_t set_id_bits(mode_t mode)
{
    return S_ISDIR(mode) ? 0 : mode & (mode & S_IXGRP ? S_ISUID | S_ISGID : S_ISUID);
}

static TASK_FN int save_attributes(struct node *node, const struct fs_attributes *wanted)
{
    g_autoptr(GHashTable) patch = patch_new();
    mode_t mode = node_mode(node);

    if (wanted->mode)
        put_mode(patch, node->fs, (mode & S_IFMT) | (*wanted->mode & ALLPERMS));
    else if (wanted->clear_set_id && set_id_bits(mode))
        put_mode(patch, node->fs, mode & ~set_id_bits(mode));
    if (wanted->uid)
        put_uid(patch, node->fs, *wanted->uid);
    if (wanted->gid)
        put_gid(patch, node->fs, *wanted->gid);
    put_times(patch, wanted);

    int result = metadata_save(node, patch, DENIED_IS_KEPT);

    if (result < 0)
        return result;
    if (wanted->mtime)
        node->modified = (struct timespec){0};
    node->changed = timestamp_now();
    return 0;
}

static int resize(struct handle *handle, pid_t thread, uint64_t size)
{
    int result = draft_truncate(handle->node->file->draft, size);

    if (result == 0)
        handle_note_change(handle, thread, size);
    return result;
}

/* By name there is no close to come, so it commits at once unless the file has a writer. */
static TASK_FN int truncate_by_name(struct node *node, pid_t thread,
                                    const struct fs_attributes *wanted)
{
    int moved = file_await_move(node);

    if (moved < 0)
        return moved;
    if (!node_is_linked(node))
        return -ESTALE;

    struct handle *handle = handle_open(node, O_WRONLY, thread);
    int result = resize(handle, thread, *wanted->size);

    if (result == 0)
        result = save_attributes(node, wanted);
    if (result == 0)
        result = commit_truncation(node);
    handle_close(handle);
    return result;
}

static TASK_FN int change(struct node *node, struct handle *handle, pid_t thread,
                          const struct fs_attributes *wanted)
{
    AUTO(handle) in_use = handle && wanted->size ? handle_use(handle) : NULL;
    CLAIM(claim);

    if (wanted->size && (uint64_t)*wanted->size < file_size(node))
        commit_ask_for_way(node);
    claim_node(&claim, node);

    int fenced = file_check_fence(node);

    if (fenced < 0)
        return fenced;
    if (wanted->size && !in_use)
        return truncate_by_name(node, thread, wanted);

    int result = in_use ? resize(in_use, thread, *wanted->size) : 0;

    return result < 0 ? result : save_attributes(node, wanted);
}

int fs_setattr(struct node *node, struct handle *handle, pid_t thread,
               const struct fs_attributes *wanted, struct fs_entry *entry)
{
    int result = wanted->size && !handle ? file_check_live(node) : 0;

    if (result == 0)
        result = node_restore(node) ?: change(node, handle, thread, wanted);
    if (result == 0)
        *entry = node_entry(node);
    return result;
}

int fs_clear_set_id(struct node *node)
{
    if (!set_id_bits(node_mode(node)))
        return 0;
    return change(node, NULL, 0, &(struct fs_attributes){.clear_set_id = true}) ?: 1;
}

int fs_setxattr(struct node *node, const char *name, GBytes *value, int flags)
{
    g_autoptr(GHashTable) patch = patch_new();
    int result = xattr_check_name(name) ?: node_restore(node);
    CLAIM(claim);

    if (result < 0)
        return result;
    claim_node(&claim, node);
    result = file_check_fence(node) ?: put_xattr(patch, node, name, value, flags);
    if (result == 0)
        result = metadata_save(node, patch, DENIED_FAILS);
    if (result == 0)
        node->changed = timestamp_now();
    return result;
}

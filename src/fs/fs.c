#include "fs/fs.h"

#include <unistd.h>

#include "base/timestamp.h"
#include "fs/attr/abridge.h"
#include "fs/catalog/catalog.h"
#include "fs/catalog/outage.h"
#include "fs/dir/dir_handle.h"
#include "fs/dir/lookup.h"
#include "fs/dynamic_root.h"
#include "fs/file/commit.h"
#include "fs/file/handle.h"
#include "fs/locks/locks.h"
#include "fs/predict/file_sets.h"
#include "fs/predict/predict.h"
#include "fs/write_back/backlog.h"
#include "write/content/staging.h"

struct fs *fs_new(const struct fs_config *config, struct store *store, struct staging *staging)
{
    struct fs *fs = g_new(struct fs, 1);

    *fs = (struct fs){.config = *config,
                      .store = store,
                      .staging = staging,
                      .mounted_at = timestamp_now(),
                      .own_uid = getuid(),
                      .own_gid = getgid()};
    fs->root = node_new_root(fs);
    catalogs_open(fs);
    return fs;
}

static TASK_FN int release(void *handle)
{
    fs_unlock_handle(handle);
    fs_release(handle);
    return 0;
}

bool fs_finish(struct fs *fs)
{
    g_autoptr(GList) handles = g_list_copy(fs->file_handles.head);
    struct task_group releases = {.limit = FINAL_COMMITS_AT_ONCE};

    for (GList *link = handles; link; link = link->next)
        task_group_spawn_in_turn(&releases, release, link->data);
    task_group_join(&releases);
    while (fs->dir_handles.head)
        fs_releasedir(fs->dir_handles.head->data);

    bool drained = backlog_drain(fs);

    locks_free(fs);
    return drained && (!fs->dynamic_root || dynamic_root_finish(fs->dynamic_root)) &&
           !fs->unreported.any;
}

bool fs_has_names_on_disk(const struct fs *fs)
{
    return fs->touched.when != NULL;
}

void fs_note_outage(struct fs *fs)
{
    outage_begin(fs);
}

void fs_cancel_chores(struct fs *fs)
{
    task_group_cancel(&fs->chores);
    if (fs->dynamic_root)
        dynamic_root_cancel_chores(fs->dynamic_root);
}

void fs_free(struct fs *fs)
{
    fs_cancel_chores(fs);
    task_group_join(&fs->chores);
    backlog_free(fs);
    g_clear_pointer(&fs->dynamic_root, dynamic_root_free);
    catalogs_free(fs);
    next_files_free(fs->next_files);
    file_sets_free(fs->file_sets);
    node_free_all(fs);
    g_clear_pointer(&fs->hiding_dirs, g_hash_table_unref);
    unreported_errors_clear(&fs->unreported);
    g_free(fs);
}

struct node *fs_root(struct fs *fs)
{
    return fs->root;
}

uint64_t fs_serial_of(const struct node *node)
{
    return node->ino;
}

uint64_t fs_serial_of_file(const struct handle *handle)
{
    return handle->serial;
}

uint64_t fs_serial_of_dir(const struct dir_handle *handle)
{
    return handle->serial;
}

int fs_lookup(struct node *dir, const char *name, struct fs_entry *entry)
{
    int result = dir->fs->dynamic_root ? dynamic_root_lookup(dir->fs, name, entry)
                                       : lookup_entry(dir, name, entry);

    if (result == 0 && entry->node)
        node_abridge(entry->node);
    return result;
}

void fs_commit_open_files(struct fs *fs)
{
    commit_open_files(fs);
    if (fs->dynamic_root)
        dynamic_root_commit_open_files(fs->dynamic_root);
}

void fs_note_hang_up(struct fs *fs, bool in_use)
{
    abandon_open_files(fs, in_use);
    if (fs->dynamic_root)
        dynamic_root_note_hang_up(fs->dynamic_root, in_use);
}

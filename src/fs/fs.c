#include <unistd.h>

#include "base/timestamp.h"
#include "fs/backlog.h"
#include "fs/commit.h"
#include "fs/hub.h"
#include "fs/next_files.h"
#include "store/dirs.h"

#define COLLECTION_INTERVAL (MINUTE * 60 * 24)

static TASK_FN int collect_scratch(void *arg)
{
    struct fs *fs = arg;

    do
        store_collect_scratch(fs->store);
    while (task_sleep(COLLECTION_INTERVAL) == 0);
    return 0;
}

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
    return fs;
}

bool fs_shows_unmarked_dirs(const struct fs *fs)
{
    return store_has_folders(fs->store) || fs->config.implicit_dirs;
}

void fs_note_upload(struct fs *fs)
{
    if (!fs->collecting)
        task_group_spawn(&fs->chores, collect_scratch, fs);
    fs->collecting = true;
}

static TASK_FN int release(void *handle)
{
    fs_release(handle);
    return 0;
}

bool fs_finish(struct fs *fs)
{
    g_autoptr(GList) handles = g_list_copy(fs->file_handles.head);
    struct task_group releases = {.limit = FINAL_COMMITS_AT_ONCE};

    for (GList *link = handles; link; link = link->next)
        task_group_spawn(&releases, release, link->data);
    task_group_join(&releases);
    while (fs->dir_handles.head)
        fs_releasedir(fs->dir_handles.head->data);
    return backlog_drain(fs) && (!fs->hub || hub_finish(fs->hub)) && !fs->losses.any;
}

void fs_cancel_chores(struct fs *fs)
{
    task_group_cancel(&fs->chores);
    if (fs->hub)
        hub_cancel_chores(fs->hub);
}

void fs_free(struct fs *fs)
{
    fs_cancel_chores(fs);
    task_group_join(&fs->chores);
    backlog_free(fs);
    g_clear_pointer(&fs->hub, hub_free);
    next_files_free(fs->next_files);
    node_free_all(fs);
    losses_clear(&fs->losses);
    g_free(fs);
}

struct node *fs_root(struct fs *fs)
{
    return fs->root;
}

#include "fs/node/state.h"

#include <errno.h>

#include "base/timestamp.h"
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

int fs_check_fence(const struct fs *fs)
{
    if (fs->config.view && *fs->config.view)
        return -EROFS;
    return fs->fenced_from && boot_clock() >= fs->fenced_from ? -EIO : 0;
}

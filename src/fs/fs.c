#include <unistd.h>

#include "fs/node.h"

struct fs *fs_new(const struct fs_config *config, struct store *store,
                  struct read_ahead *read_ahead)
{
    struct fs *fs = g_new(struct fs, 1);

    *fs = (struct fs){.config = *config,
                      .store = store,
                      .read_ahead = read_ahead,
                      .own_uid = getuid(),
                      .own_gid = getgid()};
    clock_gettime(CLOCK_REALTIME, &fs->mounted_at);
    fs->root = node_new_root(fs);
    return fs;
}

void fs_free(struct fs *fs)
{
    while (fs->dir_handles.head)
        fs_releasedir(fs->dir_handles.head->data);
    while (fs->file_handles.head)
        fs_release(fs->file_handles.head->data);
    node_free_all(fs);
    g_free(fs);
}

struct node *fs_root(struct fs *fs)
{
    return fs->root;
}

#include "kernel/mount_point.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <mntent.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static unsigned id_option(const struct mntent *entry, const char *name)
{
    const char *option = hasmntopt(entry, name);

    return option ? g_ascii_strtoull(option + strlen(name) + 1, NULL, 10) : 0;
}

static bool holds(const char *dir, const char *path)
{
    return g_str_has_prefix(path, dir) &&
           (!path[strlen(dir)] || path[strlen(dir)] == '/' || !dir[1]);
}

static struct mounted *find(const char *path, bool may_be_above)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    struct mounted *top = NULL;
    size_t deepest = 0;

    if (!table)
        return NULL;
    for (const struct mntent *entry; (entry = getmntent(table));) {
        if (may_be_above ? !holds(entry->mnt_dir, path) || strlen(entry->mnt_dir) < deepest
                         : !g_str_equal(entry->mnt_dir, path))
            continue;
        deepest = strlen(entry->mnt_dir);
        g_clear_pointer(&top, mounted_free);
        if (!g_str_equal(entry->mnt_type, "fuse.gcsfuse"))
            continue;
        top = g_new(struct mounted, 1);
        *top = (struct mounted){g_strdup(entry->mnt_dir), g_strdup(entry->mnt_fsname),
                                id_option(entry, "user_id"), id_option(entry, "group_id")};
    }
    endmntent(table);
    return top;
}

struct mounted *mount_point_find(const char *path)
{
    return find(path, false);
}

struct mounted *mount_point_find_above(const char *path)
{
    return find(path, true);
}

void mounted_free(struct mounted *mounted)
{
    g_free(mounted->path);
    g_free(mounted->bucket);
    g_free(mounted);
}

/* The kernel may answer stat for a dead mount from its cache, but never statvfs. */
static bool is_dead(const char *path)
{
    struct statvfs filesystem;

    return statvfs(path, &filesystem) < 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

static bool top_mount_is_ours(const char *path)
{
    AUTO(mounted) mounted = mount_point_find(path);

    return mounted != NULL;
}

void mount_point_clear_dead(const char *path)
{
    g_autofree char *real = realpath(path, NULL);

    while (real && is_dead(real) && top_mount_is_ours(real) && mount_point_detach(real) == 0)
        continue;
}

int mount_point_detach(const char *path)
{
    char *command[] = {"fusermount3", "-uzq", "--", (char *)path, NULL};
    int status = 0;

    if (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        return 0;
    if (errno != EPERM)
        return -errno;

    bool ran = g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL,
                            &status, NULL);

    return ran && status == 0 ? 0 : -EPERM;
}

#include "read/cache/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

int cache_directory_open(const char *path)
{
    g_auto(descriptor) fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat attributes;

    if (fd < 0 || fstat(fd, &attributes) < 0)
        return -errno;
    if (attributes.st_uid != geteuid())
        return -EPERM;
    if ((attributes.st_mode & ACCESSPERMS) != S_IRWXU && fchmod(fd, S_IRWXU) < 0)
        return -errno;
    return g_steal_fd(&fd);
}

int cache_directory_make(const char *path)
{
    int fd = cache_directory_open(path);

    if (fd != -ENOENT)
        return fd;
    return g_mkdir_with_parents(path, S_IRWXU) < 0 ? -errno : cache_directory_open(path);
}

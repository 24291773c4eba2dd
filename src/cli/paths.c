#include "cli/paths.h"

#include "base/error.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static bool refuse_mount_point(const char *path, int cause, GError **error)
{
    g_autofree char *quoted = g_shell_quote(path);

    switch (cause) {
    case ENOENT:
        return fail_with(error, cause,
                         "the mount point %s does not exist; create it with: mkdir -p %s", path,
                         quoted);
    case ENOTDIR:
        return fail_with(error, cause,
                         "the mount point %s is not a directory; give an empty directory", path);
    case ENOTCONN:
    case ECONNABORTED:
        return fail_with(
            error, cause,
            "%s holds a mount whose daemon has died; clear it with: fusermount3 -uz %s", path,
            quoted);
    default:
        return fail_with(error, cause,
                         "cannot use the mount point %s: %s; give a directory that you own", path,
                         g_strerror(cause));
    }
}

static bool check_mount_point(const char *path, GError **error)
{
    struct stat attributes;
    struct statvfs filesystem;

    /* The kernel may answer stat for a dead mount from its cache, but never statvfs. */
    if (stat(path, &attributes) < 0 || statvfs(path, &filesystem) < 0)
        return refuse_mount_point(path, errno, error);
    return S_ISDIR(attributes.st_mode) || refuse_mount_point(path, ENOTDIR, error);
}

/* Follows the symlinks in as much of the absolute `path` as exists. */
static char *resolve(const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        return g_strdup(real);

    g_autofree char *parent = g_path_get_dirname(path);
    if (g_str_equal(parent, path))
        return g_strdup(path);
    g_autofree char *real_parent = resolve(parent);
    return g_build_filename(real_parent, path + strlen(parent), NULL);
}

static bool is_within(const char *path, const char *folder)
{
    g_autofree char *inner = g_build_filename(path, "/", NULL);
    g_autofree char *outer = g_build_filename(folder, "/", NULL);

    return g_str_has_prefix(inner, outer);
}

static bool check_outside(const char *flag, const char *path, const char *mount_point,
                          GError **error)
{
    if (!path)
        return true;
    if (strlen(path) >= PATH_MAX)
        return fail_with(error, ENAMETOOLONG, "the path of %s is too long; give a shorter one",
                         flag);

    /* A symlink that leads out of the mount point is still hidden by the mount. */
    g_autofree char *real_path = resolve(path);
    g_autofree char *real_mount_point = resolve(mount_point);
    if (is_within(path, mount_point) || is_within(real_path, real_mount_point))
        return fail_with(error, EINVAL,
                         "%s is inside the mount point %s; give %s a path outside it", path,
                         mount_point, flag);
    return true;
}

/* Makes a file, since access(2) tells root that nearly anything is writable. */
static bool check_temp_dir(const char *path, GError **error)
{
    g_autofree char *probe = g_build_filename(path, ".gcsfuse-XXXXXX", NULL);
    int fd = mkostemp(probe, O_CLOEXEC);

    if (fd < 0)
        return fail_with(
            error, errno,
            "cannot write in the temp directory %s: %s; give --temp-dir a writable one", path,
            g_strerror(errno));
    unlink(probe);
    close(fd);
    return true;
}

bool paths_check(const struct options *options, GError **error)
{
    /* A descriptor is mounted already, at a place we are not told. */
    if (!options->mount_point || options->mount_fd >= 0)
        return check_temp_dir(options->temp_dir, error);
    return check_mount_point(options->mount_point, error) &&
           check_outside("--temp-dir", options->temp_dir, options->mount_point, error) &&
           check_outside("--cache-dir", options->file_cache.dir, options->mount_point, error) &&
           check_outside("--write-back", options->write_back, options->mount_point, error) &&
           check_outside("--log-file", options->log.file, options->mount_point, error) &&
           check_temp_dir(options->temp_dir, error);
}

#include "base/log_file.h"

#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/path.h"
#include "base/units.h"

#define APPEND (O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY)
#define STAMP_PATTERN "\\d{4}-\\d\\d-\\d\\dT\\d\\d-\\d\\d-\\d\\d\\.\\d{3}"

/* A backup of STEM.EXT is STEM-STAMP.EXT, as under gcsfuse, and then perhaps STEM-STAMP.EXT.gz. */
struct log_file {
    int fd;
    struct stat opened;
    char *path;
    char *stem;
    const char *extension;
    struct log_rotation rotation;
    int64_t last_stamp;  /* in milliseconds */
    GThreadPool *tidier; /* NULL if the file is not rotated */
};

static bool write_gzip(int source, int target)
{
    /* The fastest level, since the cores are wanted for data and an exit waits for this. */
    gzFile stream = gzdopen(fcntl(target, F_DUPFD_CLOEXEC, 0), "wb1");
    char chunk[64 * KIB];
    ssize_t length;

    do
        length = read(source, chunk, sizeof chunk);
    while (length > 0 && gzwrite(stream, chunk, length) == length);
    return gzclose(stream) == Z_OK && length == 0 && fsync(target) == 0;
}

/* The backup goes only once its copy is whole, so one that was interrupted is simply redone. */
static void compress_backup(const char *path, const char *packed)
{
    int source = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;

    if (source < 0)
        return;
    /* Another mount with the same log file may be at work on it. */
    if (flock(source, LOCK_EX | LOCK_NB) == 0 && fstat(source, &status) == 0 &&
        S_ISREG(status.st_mode) && status.st_nlink > 0) {
        unlink(packed);

        int target =
            open(packed, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & ACCESSPERMS);

        if (target >= 0) {
            unlink(write_gzip(source, target) ? path : packed);
            close(target);
        }
    }
    close(source);
}

static int newest_first(const void *a, const void *b)
{
    return strcmp(*(char *const *)b, *(char *const *)a);
}

/* Paths without any ".gz", each once. */
static GPtrArray *find_backups(const struct log_file *file)
{
    g_autofree char *folder = g_path_get_dirname(file->path);
    g_autofree char *name = g_path_get_basename(file->path);
    size_t stem_length = strlen(name) - strlen(file->extension);
    g_autofree char *stem = g_regex_escape_string(name, (int)stem_length);
    g_autofree char *extension = g_regex_escape_string(file->extension, -1);
    g_autofree char *pattern =
        g_strdup_printf("^(%s-" STAMP_PATTERN "%s)(?:\\.gz)?\\z", stem, extension);
    g_autoptr(GRegex) backup = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

    for (const char *entry; backup && entries && (entry = g_dir_read_name(entries));) {
        g_autoptr(GMatchInfo) match = NULL;

        if (!g_regex_match(backup, entry, 0, &match))
            continue;

        g_autofree char *plain = g_match_info_fetch(match, 1);

        if (g_hash_table_add(found, g_strdup(plain)))
            g_ptr_array_add(paths, g_build_filename(folder, plain, NULL));
    }
    g_ptr_array_sort(paths, newest_first);
    return paths;
}

/* Runs on a thread of its own. */
static void tidy_backups(void *arg, void *unused G_GNUC_UNUSED)
{
    const struct log_file *file = arg;
    g_autoptr(GPtrArray) paths = find_backups(file);

    for (unsigned i = paths->len; i-- > 0;) {
        const char *path = paths->pdata[i];
        g_autofree char *packed = g_strconcat(path, ".gz", NULL);

        if (file->rotation.backups > 0 && i >= file->rotation.backups) {
            unlink(path);
            unlink(packed);
        } else if (file->rotation.compress) {
            compress_backup(path, packed);
        }
    }
}

static char *next_backup_path(struct log_file *file)
{
    file->last_stamp = MAX(file->last_stamp + 1, g_get_real_time() / 1000);

    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(file->last_stamp / 1000);
    g_autofree char *stamp = g_date_time_format(time, "%Y-%m-%dT%H-%M-%S");

    return g_strdup_printf("%s-%s.%03d%s", file->stem, stamp, (int)(file->last_stamp % 1000),
                           file->extension);
}

/* If it fails, records go on to the file that is open. */
static bool reopen(struct log_file *file)
{
    int fd = open(file->path, APPEND | O_NOFOLLOW, file->opened.st_mode & ACCESSPERMS);

    if (fd < 0)
        return false;
    close(file->fd);
    file->fd = fd;
    fstat(fd, &file->opened);
    return true;
}

static void rotate(struct log_file *file)
{
    g_autofree char *backup = next_backup_path(file);

    if (rename(file->path, backup) == 0 && reopen(file))
        g_thread_pool_push(file->tidier, file, NULL);
}

int log_file_prepare(struct log_file *file, size_t length)
{
    struct stat named;

    if (!file->tidier)
        return file->fd;

    /* Asked each time, since logrotate or another mount may move or empty the file. */
    bool exists = lstat(file->path, &named) == 0;

    if (exists && !S_ISREG(named.st_mode))
        return file->fd;
    if (!exists || named.st_ino != file->opened.st_ino)
        reopen(file);
    if (exists && named.st_size > 0 &&
        (named.st_size + length - 1) / MIB >= (uint64_t)file->rotation.max_mib)
        rotate(file);
    return file->fd;
}

/* /dev/fd/N is duplicated, not opened: under systemd it is a socket, which open refuses. */
static int open_path(const char *path)
{
    int fd = path_descriptor(path);

    return fd >= 0 ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : open(path, APPEND, 0644);
}

struct log_file *log_file_open(const char *path, struct log_rotation rotation)
{
    int fd = open_path(path);

    if (fd < 0)
        return NULL;

    struct log_file *file = g_new(struct log_file, 1);

    *file = (struct log_file){.fd = fd, .path = g_strdup(path), .rotation = rotation};
    file->extension = strrchr(strrchr(file->path, '/') ?: file->path, '.') ?: "";
    file->stem = g_strndup(path, strlen(path) - strlen(file->extension));
    if (rotation.max_mib > 0 && lstat(path, &file->opened) == 0 && S_ISREG(file->opened.st_mode))
        file->tidier = g_thread_pool_new(tidy_backups, NULL, 1, FALSE, NULL);
    return file;
}

void log_file_close(struct log_file *file)
{
    if (file->tidier)
        g_thread_pool_free(file->tidier, FALSE, TRUE);
    close(file->fd);
    g_free(file->path);
    g_free(file->stem);
    g_free(file);
}

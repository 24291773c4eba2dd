#include "write/saved/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/random_id.h"
#include "write/saved/description.h"

#define SPILL_PREFIX "spill-of-"
#define ID_LENGTH_MAX 8

char **saved_dirs(const char *temp_dir, const char *journal_dir)
{
    g_autoptr(GStrvBuilder) dirs = g_strv_builder_new();
    g_autofree char *state_dir = g_build_filename(g_get_user_state_dir(), "gcsfuse", NULL);

    g_strv_builder_add(dirs, temp_dir);
    if (journal_dir && !g_str_equal(journal_dir, temp_dir))
        g_strv_builder_add(dirs, journal_dir);
    if (!g_str_equal(state_dir, temp_dir) && g_strcmp0(state_dir, journal_dir) != 0)
        g_strv_builder_add(dirs, state_dir);
    return g_strv_builder_end(dirs);
}

static bool is_trusted(const struct stat *file)
{
    return S_ISREG(file->st_mode) && file->st_uid == geteuid() &&
           !(file->st_mode & (S_IWGRP | S_IWOTH));
}

char *saved_id(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    bool is_kept = g_str_has_prefix(name, KEPT_PREFIX);

    if (!is_kept && !g_str_has_prefix(name, SAVED_PREFIX))
        return NULL;

    const char *id = name + strlen(is_kept ? KEPT_PREFIX : SAVED_PREFIX);
    size_t length = strcspn(id, "-");

    /* Other programs' files may begin with so common a word. */
    if (is_kept && length != RANDOM_ID_LENGTH)
        return NULL;
    return g_strndup(id, MIN(length, ID_LENGTH_MAX));
}

char *saved_spill_path(const char *path, const char *temp_dir)
{
    g_autofree char *base = g_path_get_basename(path);

    return g_strconcat(temp_dir, "/" SPILL_PREFIX, base, NULL);
}

/* Adds those whose name is `prefix` and then that of a saved draft. */
static void add_files_in(GPtrArray *paths, const char *dir_path, const char *prefix)
{
    g_autoptr(GDir) dir = g_dir_open(dir_path, 0, NULL);

    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *id =
            g_str_has_prefix(name, prefix) ? saved_id(name + strlen(prefix)) : NULL;
        g_autofree char *path = g_build_filename(dir_path, name, NULL);
        struct stat file;

        if (id && lstat(path, &file) == 0 && is_trusted(&file))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *saved_find(char **dirs)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

    for (char **dir = dirs; *dir; dir++)
        add_files_in(paths, *dir, "");
    g_ptr_array_sort(paths, compare_paths);
    return paths;
}

/* Several drafts may have names for one spill file. */
static uint64_t share_of_disk(const char *path)
{
    struct stat file;

    return lstat(path, &file) == 0 ? (uint64_t)file.st_blocks * S_BLKSIZE / MAX(file.st_nlink, 1)
                                   : 0;
}

uint64_t saved_disk_usage(char **dirs)
{
    g_autoptr(GPtrArray) paths = saved_find(dirs);
    uint64_t usage = 0;

    for (char **dir = dirs; *dir; dir++) {
        add_files_in(paths, *dir, SPILL_PREFIX);
        add_files_in(paths, *dir, DESCRIPTION_PREFIX);
    }
    for (unsigned i = 0; i < paths->len; i++)
        usage += share_of_disk(paths->pdata[i]);
    return usage;
}

int saved_open(const char *path)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat file;

    if (fd < 0)
        return errno == ELOOP || errno == EACCES ? -EPERM : -errno;
    if (fstat(fd, &file) == 0 && is_trusted(&file))
        return fd;
    close(fd);
    return -EPERM;
}

static struct saved *undescribed(const struct stat *file)
{
    struct saved *saved = saved_new_blank();

    saved->time = file->st_mtim;
    saved_add(saved, (struct saved_range){{0, file->st_size}, IN_FILE});
    return saved;
}

/* A description that is someone else's counts as none. */
static struct saved *load_description(const char *path, const struct stat *file, GError **error)
{
    g_autofree char *own = description_path(path);
    int fd = saved_open(own);

    if (fd == -ENOENT || fd == -EPERM)
        return undescribed(file);

    FILE *text = fd >= 0 ? fdopen(fd, "r") : NULL;

    if (!text) {
        g_set_error(error, GCSFUSE_ERROR, EIO, "its description cannot be read: %s",
                    g_strerror(fd < 0 ? -fd : errno));
        return NULL;
    }

    struct saved *saved = description_read(text, error);

    fclose(text);
    return saved;
}

struct saved *saved_load(const char *path, GError **error)
{
    int fd = saved_open(path);
    struct stat file = {0};

    if (fd < 0) {
        g_set_error_literal(error, GCSFUSE_ERROR, -fd,
                            fd == -EPERM ? "it is not a plain file that only this user may change"
                                         : g_strerror(-fd));
        return NULL;
    }
    fstat(fd, &file);
    close(fd);

    struct saved *saved = load_description(path, &file, error);

    if (saved)
        saved->path = g_strdup(path);
    return saved;
}

int saved_remove(const struct saved *saved)
{
    g_autofree char *spill = saved->spill_path ? g_path_get_basename(saved->spill_path) : NULL;

    if (unlink(saved->path) < 0)
        return -errno;
    description_remove(saved->path);
    if (spill && g_str_has_prefix(spill, SPILL_PREFIX))
        unlink(saved->spill_path);
    return 0;
}

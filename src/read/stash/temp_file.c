#include "read/stash/temp_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/iov.h"
#include "base/sync.h"

/* Only whole blocks of a filesystem can be given back. */
#define ALIGNMENT (4 * KIB)

struct region {
    uint64_t offset;
    uint64_t length;
};

struct temp_file {
    char *dir;
    int fd;        /* -1 while there is no file */
    uint64_t base; /* the position of the file's first byte */
    uint64_t next;
    uint64_t allowance;
    GArray *released;          /* struct region */
    struct task_mutex turning; /* held to make or close the file, and to begin using it */
    unsigned users;            /* of `fd`, on the thread pool */
    struct waitq unused;
};

static uint64_t aligned(uint64_t length)
{
    return (length + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

struct temp_file *temp_file_new(const char *dir)
{
    struct temp_file *file = g_new(struct temp_file, 1);

    *file = (struct temp_file){
        .dir = g_strdup(dir),
        .fd = -1,
        .released = g_array_new(false, false, sizeof(struct region)),
    };
    /* Under `ulimit -f`, a guess must fail rather than end the process. */
    signal(SIGXFSZ, SIG_IGN);
    temp_file_tend(file);
    return file;
}

void temp_file_free(struct temp_file *file)
{
    temp_file_empty(file);
    g_array_unref(file->released);
    g_free(file->dir);
    g_free(file);
}

uint64_t temp_file_allowance(const struct temp_file *file)
{
    return file->allowance;
}

uint64_t temp_file_reserve(struct temp_file *file, uint64_t length)
{
    uint64_t position = file->next;

    file->next += aligned(length);
    return position;
}

void temp_file_release(struct temp_file *file, uint64_t position, uint64_t length)
{
    struct region region = {position - file->base, aligned(length)};

    if (file->fd >= 0 && position >= file->base)
        g_array_append_val(file->released, region);
}

static TASK_FN int use_file(struct temp_file *file, int (*fn)(void *), void *arg)
{
    file->users++;
    int result = task_offload(fn, arg);

    if (--file->users == 0)
        waitq_wake_all(&file->unused);
    return result;
}

struct tending {
    const char *dir;
    int fd;
    GArray *released;
    uint64_t allowance;
};

static uint64_t measure_allowance(const char *dir, uint64_t held)
{
    struct statfs filesystem;

    if (statfs(dir, &filesystem) != 0)
        return 0;

    uint64_t of_disk = (filesystem.f_bavail * filesystem.f_frsize + held) / 2;

    if (filesystem.f_type != TMPFS_MAGIC)
        return of_disk;

    uint64_t of_memory = (cgroup_memory_available("/") + held) / 4;

    return MIN(of_disk, of_memory);
}

static int tend(void *arg)
{
    struct tending *tending = arg;
    struct stat status = {0};
    bool all_given_back = true;

    for (unsigned i = 0; i < tending->released->len; i++) {
        struct region region = g_array_index(tending->released, struct region, i);

        all_given_back &= fallocate(tending->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                    (off_t)region.offset, (off_t)region.length) == 0;
    }
    if (tending->fd >= 0)
        fstat(tending->fd, &status);
    /* Where holes cannot be punched, the only way to make room is to start again. */
    if (all_given_back)
        tending->allowance = measure_allowance(tending->dir, status.st_blocks * S_BLKSIZE);
    return 0;
}

void temp_file_tend(struct temp_file *file)
{
    g_autoptr(GArray) released = file->released;
    struct tending tending = {file->dir, file->fd, released};

    file->released = g_array_new(false, false, sizeof(struct region));
    use_file(file, tend, &tending);
    file->allowance = tending.allowance;
}

static int make_file(void *dir)
{
    g_autofree char *path = g_build_filename(dir, "gcsfuse-guesses-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);

    if (fd < 0)
        return -errno;
    unlink(path);
    return fd;
}

struct transfer {
    ssize_t (*move)(int fd, const struct iovec *iov, int count, off_t offset);
    int short_error;
    const struct iovec *iov;
    size_t count;
    int fd;
    uint64_t offset;
};

static int run_transfer(void *arg)
{
    const struct transfer *transfer = arg;
    ssize_t moved =
        transfer->move(transfer->fd, transfer->iov, (int)transfer->count, (off_t)transfer->offset);

    if (moved < 0)
        return -errno;
    return (size_t)moved == iov_length(transfer->iov, transfer->count) ? 0 : transfer->short_error;
}

/* Returns the descriptor that holds `position`, or a negative errno. */
static TASK_FN int open_file(struct temp_file *file, uint64_t position)
{
    int result = -ESTALE;

    task_mutex_lock(&file->turning);
    if (position >= file->base) {
        result = file->fd >= 0 ? file->fd : task_offload(make_file, file->dir);
        file->fd = MAX(result, -1);
    }
    task_mutex_unlock(&file->turning);
    return result;
}

static TASK_FN int transfer_at(struct temp_file *file, uint64_t position, struct transfer transfer)
{
    transfer.fd = open_file(file, position);
    transfer.offset = position - file->base;
    return transfer.fd < 0 ? transfer.fd : use_file(file, run_transfer, &transfer);
}

int temp_file_write(struct temp_file *file, uint64_t position, const struct iovec *iov,
                    size_t count)
{
    return transfer_at(file, position, (struct transfer){pwritev, -ENOSPC, iov, count});
}

int temp_file_read(struct temp_file *file, uint64_t position, const struct iovec *iov, size_t count)
{
    return transfer_at(file, position, (struct transfer){preadv, -EIO, iov, count});
}

static int close_file(void *fd)
{
    return close(*(int *)fd);
}

void temp_file_empty(struct temp_file *file)
{
    /* What is reserved while this waits belongs to the next file. */
    uint64_t end = file->next;

    task_mutex_lock(&file->turning);
    int fd = file->fd;

    file->fd = -1;
    file->base = end;
    g_array_set_size(file->released, 0);
    while (file->users > 0)
        waitq_wait_uncancellable(&file->unused);
    if (fd >= 0)
        task_offload(close_file, &fd);
    task_mutex_unlock(&file->turning);
}

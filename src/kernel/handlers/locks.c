/* Requests on locks, which reach the daemon only with --shared-locks. */

#include <fcntl.h>
#include <sys/file.h>

#include "kernel/handlers/handlers.h"
#include "kernel/handlers/request.h"

static struct lock decode_range(fuse_req_t req, const struct fuse_file_info *info,
                                const struct flock *range)
{
    return (struct lock){
        .kind = LOCK_OF_RANGE,
        .mode = range->l_type == F_WRLCK   ? LOCKED_EXCLUSIVE
                : range->l_type == F_RDLCK ? LOCKED_SHARED
                                           : UNLOCKED,
        .start = range->l_start,
        .end = range->l_len ? (uint64_t)range->l_start + range->l_len : LOCK_TO_THE_END,
        .owner = info->lock_owner,
        .handle = file_of(req, info),
        .pid = range->l_pid,
    };
}

static TASK_FN void on_getlk(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info,
                             struct flock *range)
{
    static const short types[] = {
        [UNLOCKED] = F_UNLCK, [LOCKED_SHARED] = F_RDLCK, [LOCKED_EXCLUSIVE] = F_WRLCK};
    struct lock lock = decode_range(req, info, range);
    int result = fs_test_lock(&lock);
    struct flock found = {.l_type = types[lock.mode],
                          .l_start = (off_t)lock.start,
                          .l_len = lock.end == LOCK_TO_THE_END ? 0 : (off_t)(lock.end - lock.start),
                          .l_pid = lock.pid};

    if (result < 0)
        reply_status(req, result);
    else
        fuse_reply_lock(req, &found);
}

static TASK_FN void on_setlk(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info,
                             struct flock *range, int waits)
{
    reply_status(req, fs_lock(decode_range(req, info, range), waits));
}

static TASK_FN void on_flock(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info, int how)
{
    struct flock whole = {.l_type = how & LOCK_EX ? F_WRLCK : how & LOCK_SH ? F_RDLCK : F_UNLCK};
    struct lock lock = decode_range(req, info, &whole);

    lock.kind = LOCK_OF_FILE;
    reply_status(req, fs_lock(lock, !(how & LOCK_NB)));
}

int unlock_on_close(struct handle *handle, uint64_t owner)
{
    return fs_lock(
        (struct lock){LOCK_OF_RANGE, UNLOCKED, 0, LOCK_TO_THE_END, owner, .handle = handle}, false);
}

void add_lock_operations(struct fuse_lowlevel_ops *operations)
{
    operations->getlk = on_getlk;
    operations->setlk = on_setlk;
    operations->flock = on_flock;
}

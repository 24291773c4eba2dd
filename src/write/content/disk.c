#include "write/content/disk.h"

#include <errno.h>
#include <unistd.h>

#define NAME_RECALLED 100

struct batch {
    const struct disk_io *ios;
    size_t count;
    bool writing;
};

static struct {
    TASK_FN void (*make_room)(void *arg);
    void *arg;
} when_full;

void disk_when_full(TASK_FN void (*make_room)(void *arg), void *arg)
{
    when_full.make_room = make_room;
    when_full.arg = arg;
}

static int move_bytes(struct disk_io io, bool writing)
{
    for (size_t done = 0; done < io.length;) {
        char *data = (char *)io.data + done;
        ssize_t moved = writing ? pwrite(io.fd, data, io.length - done, io.offset + done)
                                : pread(io.fd, data, io.length - done, io.offset + done);

        if (moved > 0)
            done += moved;
        else if (moved == 0)
            return -EIO;
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

static int run_batch(void *arg)
{
    const struct batch *batch = arg;
    int result = 0;

    for (size_t i = 0; i < batch->count && result == 0; i++)
        result = move_bytes(batch->ios[i], batch->writing);
    return result;
}

int disk_read(const struct disk_io *ios, size_t count)
{
    return count > 0 ? task_offload(run_batch, &(struct batch){ios, count, false}) : 0;
}

int disk_write(const struct disk_io *ios, size_t count)
{
    struct batch batch = {ios, count, true};
    int result = count > 0 ? task_offload(run_batch, &batch) : 0;

    if ((result != -ENOSPC && result != -EDQUOT) || !when_full.make_room)
        return result;
    /* Room that was made for another write, while this one was failing, serves it too. */
    when_full.make_room(when_full.arg);
    return task_offload(run_batch, &batch);
}

int disk_write_blocking(struct disk_io io)
{
    return move_bytes(io, true);
}

char *disk_name_recalling(const char *name)
{
    g_autofree char *base = g_path_get_basename(name);

    g_strcanon(base, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-", '_');
    return g_strndup(base, NAME_RECALLED);
}

#include "write/content/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/sync.h"

/* Up to this many free slots keep their disk space, since filling them again is cheaper. */
#define SPARE_SLOTS (256 * MIB / POOL_BLOCK)
/* At the start of the file. */
#define RESERVE POOL_BLOCK

struct spill {
    char *dir;
    int fd; /* -1 while there is no file */
    uint64_t size;
    size_t taken;
    bool outlives_us; /* it has abandoned slots */
    /* The offsets of free slots. */
    GArray *spare;
    GArray *punched;
    struct task_mutex opening;
    struct task_group tidying;
};

struct punching {
    int fd;
    GArray *offsets;
};

static GArray *offsets_new(void)
{
    return g_array_new(false, false, sizeof(uint64_t));
}

struct spill *spill_new(const char *dir)
{
    struct spill *spill = g_new(struct spill, 1);

    *spill = (struct spill){.dir = g_strdup(dir),
                            .fd = -1,
                            .size = RESERVE,
                            .spare = offsets_new(),
                            .punched = offsets_new()};
    return spill;
}

void spill_free(struct spill *spill)
{
    g_assert(spill->taken == 0);
    task_group_join(&spill->tidying);
    g_array_unref(spill->spare);
    g_array_unref(spill->punched);
    g_free(spill->dir);
    g_free(spill);
}

/* Such a file can never be linked. */
static int make_and_unlink(const char *dir)
{
    g_autofree char *path = g_build_filename(dir, "gcsfuse-spill-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);

    if (fd < 0)
        return -errno;
    unlink(path);
    return fd;
}

static int make_file(void *dir)
{
    int fd = open(dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

    if (fd < 0)
        return make_and_unlink(dir);
    fallocate(fd, 0, 0, RESERVE);
    return fd;
}

static TASK_FN int open_file(struct spill *spill)
{
    task_mutex_lock(&spill->opening);
    int fd = spill->fd >= 0 ? spill->fd : task_offload(make_file, spill->dir);

    spill->fd = MAX(fd, -1);
    task_mutex_unlock(&spill->opening);
    return MIN(fd, 0);
}

int spill_take(struct spill *spill, struct slot *slot)
{
    int result = spill->fd < 0 ? open_file(spill) : 0;
    GArray *offsets = spill->spare->len > 0 ? spill->spare : spill->punched;

    if (result < 0)
        return result;
    if (offsets->len > 0) {
        *slot = (struct slot){spill->fd, g_array_index(offsets, uint64_t, offsets->len - 1)};
        g_array_set_size(offsets, offsets->len - 1);
    } else {
        *slot = (struct slot){spill->fd, spill->size};
        spill->size += POOL_BLOCK;
    }
    spill->taken++;
    return 0;
}

static int close_file(void *fd)
{
    return close(*(int *)fd);
}

static TASK_FN void drop_file(struct spill *spill)
{
    int fd = spill->fd;

    spill->fd = -1;
    spill->size = RESERVE;
    spill->outlives_us = false;
    g_array_set_size(spill->spare, 0);
    g_array_set_size(spill->punched, 0);
    task_offload(close_file, &fd);
}

/* A file system that cannot do this keeps the space until the file is dropped. */
static int punch(void *arg)
{
    const struct punching *punching = arg;

    for (unsigned i = 0; i < punching->offsets->len; i++)
        if (fallocate(punching->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      g_array_index(punching->offsets, uint64_t, i), POOL_BLOCK) != 0)
            return -errno;
    return 0;
}

static TASK_FN void punch_spare_slots(struct spill *spill)
{
    g_autoptr(GArray) offsets = spill->spare;

    spill->spare = offsets_new();
    task_offload(punch, &(struct punching){spill->fd, offsets});
    g_array_append_vals(spill->punched, offsets->data, offsets->len);
}

static bool is_untidy(const struct spill *spill)
{
    return spill->fd >= 0 && (spill->taken == 0 || spill->spare->len > SPARE_SLOTS);
}

static TASK_FN int tidy(void *arg)
{
    struct spill *spill = arg;

    while (is_untidy(spill)) {
        if (spill->taken == 0 && !(spill->outlives_us && spill->spare->len > 0))
            drop_file(spill);
        else
            punch_spare_slots(spill);
    }
    return 0;
}

static void note_slot_ended(struct spill *spill)
{
    spill->taken--;
    if (is_untidy(spill) && g_queue_is_empty(&spill->tidying.children))
        task_group_spawn(&spill->tidying, tidy, spill);
}

void spill_give(struct spill *spill, struct slot slot)
{
    g_array_append_val(spill->spare, slot.offset);
    note_slot_ended(spill);
}

void spill_abandon(struct spill *spill)
{
    spill->outlives_us = true;
    note_slot_ended(spill);
}

int spill_link(const struct spill *spill, const char *path)
{
    g_autofree char *source = g_strdup_printf("/proc/self/fd/%d", spill->fd);

    fallocate(spill->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, RESERVE);
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) < 0 ? -errno : 0;
}

int spill_sync(const struct spill *spill)
{
    return fsync(spill->fd) < 0 ? -errno : 0;
}

void spill_pack(struct spill *spill, struct pack *pack)
{
    if (!pack_number(pack, spill->taken > 0))
        return;
    pack_descriptor(pack, &spill->fd);
    PACK(pack, spill->size);
    PACK(pack, spill->outlives_us);
    pack_array(pack, spill->spare);
    pack_array(pack, spill->punched);
}

struct slot spill_adopt(struct spill *spill, uint64_t offset)
{
    spill->taken++;
    return (struct slot){spill->fd, offset};
}

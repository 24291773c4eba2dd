/* Copies a small draft to a local file. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/crc32c.h"
#include "write/content/assemble.h"
#include "write/content/disk.h"
#include "write/state.h"

#define STEP (128 * KIB)

struct step_file {
    const char *path;
    struct disk_io io;
};

static bool is_all_here(const struct draft *draft)
{
    MAP_FOREACH (span, draft->content)
        if (span_remote(span))
            return false;
    return draft->background.children.length == 0;
}

static int write_step(void *arg)
{
    struct step_file *file = arg;

    file->io.fd = open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    int result = file->io.fd < 0 ? -errno : disk_write_blocking(file->io);

    if (file->io.fd >= 0 && close(file->io.fd) < 0 && result == 0)
        result = -errno;
    return result;
}

static int remove_file(void *path)
{
    return unlink(path);
}

static TASK_FN int copy_out(const struct map *content, const char *path, uint32_t *crc32c)
{
    uint64_t size = content->extent.end, offset = 0;
    g_autofree char *data = g_malloc(MIN(size, STEP) + 1);
    int result;

    *crc32c = 0;
    do {
        size_t length = MIN(size - offset, STEP);
        AUTO(map) step = map_slice(content, (struct extent){offset, offset + length});
        struct step_file file = {path, {-1, offset, data, length}};

        result = length > 0 ? map_assemble(step, data) : 0;
        if (result < 0)
            break;
        *crc32c = crc32c_extend(*crc32c, data, length);
        result = task_offload(write_step, &file);
        offset += length;
    } while (result == 0 && offset < size);
    return result;
}

int draft_copy_out(struct draft *draft, const char *path, uint64_t most, uint64_t *size,
                   uint32_t *crc32c)
{
    if (draft_size(draft) > MIN(draft->staging->single_max, most) || !is_all_here(draft))
        return -EFBIG;

    AUTO(map) content = map_slice(draft->content, draft->content->extent);
    int result = task_semaphore_acquire(&draft->staging->local_assemblies);

    if (result < 0)
        return result;
    *size = content->extent.end;
    result = copy_out(content, path, crc32c);
    task_semaphore_release(&draft->staging->local_assemblies);
    if (result < 0) {
        task_offload(remove_file, (char *)path);
        return result;
    }
    MAP_FOREACH (span, content)
        buffer_note_sent(span_buffer(span));
    return 0;
}

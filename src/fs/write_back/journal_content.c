/* The files beside a journal that hold the bytes to be uploaded. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/crc32c.h"
#include "write/assemble.h"
#include "write/disk.h"
#include "write/journal.h"
#include "write/state.h"

#define STEP (128 * KIB)

struct content_file {
    const char *path;
    const struct deferred *change;
    bool verify;
    const char *kept_path;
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
    struct content_file *file = arg;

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
        struct content_file file = {.path = path, .io = {-1, offset, data, length}};

        result = length > 0 ? map_assemble(step, data) : 0;
        if (result < 0)
            break;
        *crc32c = crc32c_extend(*crc32c, data, length);
        result = task_offload(write_step, &file);
        offset += length;
    } while (result == 0 && offset < size);
    return result;
}

int journal_store_content(struct journal *journal, struct draft *draft, struct deferred *change)
{
    if (draft_size(draft) > MIN(draft->staging->single_max, DEFERRED_SIZE_MAX) ||
        !is_all_here(draft))
        return -EFBIG;

    AUTO(map) content = map_slice(draft->content, draft->content->extent);
    int result = task_semaphore_acquire(&draft->staging->assemblies);

    if (result < 0)
        return result;
    change->content = random_id_new();
    change->size = content->extent.end;

    g_autofree char *path = journal_content_path(journal, change->content.text);

    result = copy_out(content, path, &change->crc32c);
    task_semaphore_release(&draft->staging->assemblies);
    if (result < 0) {
        task_offload(remove_file, path);
        return result;
    }
    /* From here on the backlog counts these bytes as unsent. */
    MAP_FOREACH (span, content)
        buffer_note_sent(span_buffer(span));
    return 0;
}

static bool is_intact(int fd, const struct deferred *change)
{
    uint32_t crc32c = 0;

    return chunk_extend_crc32c(&(struct chunk){.fd = fd, .length = change->size}, &crc32c) == 0 &&
           crc32c == change->crc32c;
}

static int open_file(void *arg)
{
    const struct content_file *file = arg;
    int fd = open(file->path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return errno == ENOENT ? -EBADMSG : -errno;
    if (!file->verify || is_intact(fd, file->change))
        return fd;
    close(fd);
    return -EBADMSG;
}

int journal_open_content(struct journal *journal, const struct deferred *change, bool verify)
{
    g_autofree char *path = journal_content_path(journal, change->content.text);

    return task_offload(open_file,
                        &(struct content_file){.path = path, .change = change, .verify = verify});
}

static int keep_file(void *arg)
{
    const struct content_file *file = arg;

    /* A crash may have come between this step and the end of the change. */
    if (access(file->kept_path, F_OK) == 0)
        return 0;
    return rename(file->path, file->kept_path) < 0 ? -errno : 0;
}

int journal_keep_content(struct journal *journal, const struct deferred *change, char **path)
{
    g_autofree char *from = journal_content_path(journal, change->content.text);
    g_autofree char *base = disk_name_recalling(change->name);

    *path = g_strdup_printf("%s/kept-%s-%s", journal_dir(journal), change->content.text, base);

    int result = task_offload(keep_file, &(struct content_file){.path = from, .kept_path = *path});

    if (result < 0) {
        g_free(*path);
        *path = g_steal_pointer(&from);
    }
    return result;
}

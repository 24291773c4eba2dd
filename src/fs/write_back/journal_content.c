/* The files beside a journal that hold the bytes to be uploaded. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "fs/write_back/journal_state.h"
#include "write/content/disk.h"

struct content_file {
    const char *path;
    const struct change *change;
    bool verify;
    const char *kept_path;
};

int journal_store_content(struct journal *journal, struct draft *draft, struct change *change)
{
    change->content = random_id_new();

    g_autofree char *path = journal_content_path(journal, change->content.text);

    return draft_copy_out(draft, path, CHANGE_SIZE_MAX, &change->size, &change->crc32c);
}

static bool is_intact(int fd, const struct change *change)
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

int journal_open_content(struct journal *journal, const struct change *change, bool verify)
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

int journal_keep_content(struct journal *journal, const struct change *change, char **path)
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

/* The last resort for a draft that cannot be committed: a plain file in the temp directory. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/log.h"
#include "write/content/assemble.h"
#include "write/content/disk.h"
#include "write/state.h"

/* The server may be the reason why the draft is being saved. */
#define SERVER_PATIENCE (5 * SECOND)
#define LOSSES_LOGGED 20

struct saving {
    struct map *content;
    char *path;
    int fd;
    char *scratch;
    struct task_group fetcher;
    unsigned losses;
    uint64_t bytes_lost;
};

static char *path_template(const char *dir, const char *name)
{
    g_autofree char *base = disk_name_recalling(name);

    return g_strconcat(dir, "/gcsfuse-unsaved-XXXXXX-", base, NULL);
}

static int create_file(void *arg)
{
    struct saving *saving = arg;

    saving->fd = g_mkstemp_full(saving->path, O_WRONLY | O_CLOEXEC, 0600);
    return saving->fd < 0 ? -errno : 0;
}

static int complete_file(void *arg)
{
    const struct saving *saving = arg;

    return ftruncate(saving->fd, saving->content->extent.end) == 0 && fsync(saving->fd) == 0
               ? 0
               : -errno;
}

static int close_file(void *saving)
{
    return close(((struct saving *)saving)->fd);
}

static int remove_file(void *saving)
{
    return unlink(((struct saving *)saving)->path);
}

static void note_loss(struct saving *saving, struct span span, int error)
{
    struct remote *remote = span_remote(span);

    /* A part is then the only copy, and someone may yet fetch it by hand. */
    if (remote)
        remote->owned = false;
    saving->bytes_lost += extent_length(span.extent);
    if (saving->losses++ < LOSSES_LOGGED)
        log_error("%s has zeros for the %" PRIu64 " bytes at %" PRIu64 ": cannot read %s: %s",
                  saving->path, extent_length(span.extent), span.extent.start,
                  remote ? remote->object->name : "the spill file",
                  error == -ECANCELED ? "no answer" : g_strerror(-error));
}

/* Fails only if the file cannot be written. */
static TASK_FN int save_span(struct saving *saving, struct span span)
{
    while (extent_length(span.extent) > 0) {
        size_t length = MIN(extent_length(span.extent), PREFETCHER_MAX_READ);
        struct extent step = {span.extent.start, span.extent.start + length};
        AUTO(map) slice = map_slice(saving->content, step);
        int result = map_assemble(slice, saving->scratch);

        if (result < 0) {
            note_loss(saving, span, result);
            return 0;
        }
        result = disk_write(&(struct disk_io){saving->fd, step.start, saving->scratch, length}, 1);
        if (result < 0)
            return result;
        span.extent.start = step.end;
        waitq_wake_all(&saving->fetcher.changed); /* progress, for join_within */
    }
    return 0;
}

static TASK_FN int save_spans(struct saving *saving, enum backing_kind kind)
{
    int result = 0;

    MAP_FOREACH (span, saving->content)
        if (span.backing && span.backing->kind == kind && (result = save_span(saving, span)) < 0)
            break;
    return result;
}

static TASK_FN int save_remotes(void *saving)
{
    return save_spans(saving, BACKING_REMOTE);
}

/* What is only on this machine goes first. */
static TASK_FN int fill_file(struct saving *saving)
{
    int result = save_spans(saving, BACKING_BUFFER);

    if (result < 0)
        return result;
    task_group_spawn(&saving->fetcher, save_remotes, saving);
    join_within(&saving->fetcher, SERVER_PATIENCE);
    if (saving->losses > LOSSES_LOGGED)
        log_error("%s lacks %" PRIu64 " bytes in all, in %u ranges", saving->path,
                  saving->bytes_lost, saving->losses);
    return saving->fetcher.error < 0 ? saving->fetcher.error : task_offload(complete_file, saving);
}

int draft_save(struct draft *draft, const char *name, char **path)
{
    /* A merge would take away parts that are about to be read. */
    draft->keeps_local = true;
    join_within(&draft->background, SERVER_PATIENCE);

    AUTO(map) content = map_slice(draft->content, draft->content->extent);
    g_autofree char *file = path_template(draft->staging->temp_dir, name);
    g_autofree char *scratch = g_malloc(PREFETCHER_MAX_READ);
    struct saving saving = {.content = content, .path = file, .scratch = scratch};
    int result = task_offload(create_file, &saving);

    if (result < 0)
        return result;
    result = fill_file(&saving);
    task_offload(close_file, &saving);
    if (result < 0)
        task_offload(remove_file, &saving);
    else
        *path = g_steal_pointer(&file);
    return result;
}

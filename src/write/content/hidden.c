#include "write/content/hidden.h"

#include <errno.h>

#include "read/tally.h"

bool has_hidden_bytes(const struct map *content, struct span span)
{
    const struct remote *remote = span_remote(span);

    return remote->object->has_crc32c &&
           span_whole_remote(map_at(content, span.extent.start - span.offset)) != remote;
}

/* How far the bytes of `unseen` are hidden, from its start. The object begins at `origin`. */
static uint64_t hidden_until(const struct map *content, const struct remote *remote,
                             uint64_t origin, struct extent unseen)
{
    uint64_t at = unseen.start;

    while (at < unseen.end && origin + at < content->extent.end) {
        struct span span = map_at(content, origin + at);

        if (span.backing == &remote->backing)
            return at;
        at = span.extent.end - origin;
    }
    return unseen.end;
}

/* One read's worth of the object, which takes in as many short stretches as it can. */
static struct extent next_to_read(const struct map *content, const struct remote *remote,
                                  uint64_t origin)
{
    const struct tally *tally = remote->prefetcher ? prefetcher_tally(remote->prefetcher) : NULL;

    if (!tally || tally_verdict(tally) != VERDICT_OPEN)
        return (struct extent){0};

    struct extent unseen = tally_next_unseen(tally, 0);
    struct extent wanted = {unseen.start, unseen.start};
    uint64_t limit = MIN(unseen.start + PREFETCHER_MAX_READ, remote->object->size);

    for (; unseen.start < limit; unseen = tally_next_unseen(tally, unseen.end)) {
        uint64_t end = hidden_until(content, remote, origin, unseen);

        if (end == unseen.start || end - unseen.start > tally_seen(tally))
            break;
        wanted.end = MIN(end, limit);
        if (end < unseen.end)
            break;
    }
    return wanted;
}

static void discard(void *arg, const struct iovec *iov, size_t count)
{
}

static TASK_FN int check_remote(struct map *const *content, struct remote *remote, uint64_t origin)
{
    /* Only forwards, since a tally may forget what it has seen. */
    for (uint64_t done = 0;;) {
        struct extent next = next_to_read(*content, remote, origin);

        if (extent_length(next) == 0 || next.start < done)
            return 0;

        int result = remote_read((struct span){next, &remote->backing, next.start}, discard, NULL);

        if (result < 0)
            return result == -EBADMSG || result == -ECANCELED ? result : 0;
        done = next.end;
    }
}

int hidden_bytes_check(struct map *const *content, const struct map *slice)
{
    g_autoptr(GPtrArray) remotes = map_remotes(slice);
    int result = 0;

    for (unsigned i = 0; i < remotes->len && result == 0; i++) {
        struct span hull = map_hull(slice, remotes->pdata[i]);

        result = check_remote(content, remotes->pdata[i], hull.extent.start - hull.offset);
    }
    return result;
}

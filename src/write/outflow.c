#include "write/outflow.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "write/state.h"

/* Its first reference is never given back. */
static struct backing shed_bytes = {.kind = BACKING_SHED, .references = 1};

void outflow_begin(struct draft *draft, struct store_stream *upload,
                   const struct store_target *target)
{
    struct stream *stream = g_new(struct stream, 1);

    *stream = (struct stream){
        .draft = draft,
        .upload = upload,
        .shape = store_stream_shape(upload, 0),
        .name = g_strdup(target->name),
        .replaces = target->replaces ? object_ref(target->replaces) : NULL,
    };
    draft->outflow.stream = stream;
    g_queue_push_tail(&draft->staging->streams, stream);
}

static TASK_FN int dispose(void *arg)
{
    g_autofree struct stream *stream = arg;

    task_group_cancel(&stream->senders);
    task_group_join(&stream->senders);
    store_stream_free(stream->upload);
    g_queue_clear_full(&stream->chunks, g_free);
    object_unref(stream->replaces);
    g_free(stream->name);
    return 0;
}

void outflow_end(struct draft *draft)
{
    struct staging *staging = draft->staging;
    struct stream *stream = g_steal_pointer(&draft->outflow.stream);

    if (!stream)
        return;
    stream->draft = NULL;
    g_queue_remove(&staging->streams, stream);
    task_group_spawn(&staging->deletions, dispose, stream);
    waitq_wake_all(&staging->sent);
}

void outflow_fail(struct draft *draft, int error)
{
    if (draft->outflow.has_shed)
        log_error("The upload of %s has failed (%s). It cannot be repeated, since --temp-dir had "
                  "no room for a copy.",
                  draft->outflow.stream->name,
                  error == -EPIPE ? "the server lost it, or found it damaged" : g_strerror(-error));
    draft->outflow.failure = error;
    outflow_end(draft);
}

int outflow_loss(const struct draft *draft)
{
    const struct outflow *outflow = &draft->outflow;

    if (!outflow->has_shed || outflow->stream)
        return 0;
    return outflow->failure == 0 || outflow->failure == -EPIPE ? -EIO : outflow->failure;
}

int outflow_allow_change(struct draft *draft, uint64_t offset)
{
    struct outflow *outflow = &draft->outflow;
    const struct stream *stream = outflow->stream;

    if (!stream || stream->finishing || offset >= stream->begun)
        return 0;
    if (outflow->has_shed) {
        log_error("Cannot change %s at byte %" PRIu64 ": that part has been sent, and --temp-dir "
                  "had no room for a copy.",
                  stream->name, offset);
        return -ENOSPC;
    }
    /* A program that has gone back once may do so again and again. */
    outflow->holds_back = true;
    outflow_end(draft);
    return 0;
}

int outflow_allow_write(struct draft *draft, uint64_t offset)
{
    int result = outflow_loss(draft) ?: outflow_allow_change(draft, offset);

    if (result < 0 && draft->outflow.stream) {
        draft->outflow.failure = result;
        outflow_end(draft);
    }
    return result;
}

/* An unbroken run of writes is done with. So are the holes and the old content of a file that is
 * only ever extended, once they lie too far back for a write that was overtaken to fill them. */
void outflow_note_write(struct draft *draft, struct extent written)
{
    struct outflow *outflow = &draft->outflow;
    uint64_t passed = written.end - MIN(written.end, draft->staging->single_max / 2);
    uint64_t ready = runs_end_from(&draft->runs, MAX(outflow->ready, draft->edited ? 0 : passed));

    if (ready > outflow->ready)
        outflow->written += extent_length(written);
    outflow->ready = ready;
}

void outflow_note_truncation(struct draft *draft)
{
    struct outflow *outflow = &draft->outflow;

    outflow->ready = MIN(outflow->ready, draft_size(draft));
    outflow->written = MIN(outflow->written, outflow->ready);
    if (draft_size(draft) == 0 && !draft->committing) {
        outflow_end(draft);
        *outflow = (struct outflow){0};
    }
}

static struct map *sheddable(const struct stream *stream)
{
    const struct draft *draft = stream->draft;

    return map_slice(stream->finishing ? draft->committing : draft->content,
                     (struct extent){stream->shed, stream->arrived});
}

void outflow_shed(struct stream *stream)
{
    AUTO(map) before = sheddable(stream);
    AUTO(map) after = map_slice(before, before->extent);

    MAP_FOREACH (span, before)
        if (span_buffer(span))
            map_set(after, (struct span){span.extent, &shed_bytes, span.extent.start});
    draft_relocate(stream->draft, before, after);
    stream->shed = stream->arrived;
    stream->draft->outflow.has_shed = true;
}

static uint64_t size_of_copy(const struct stream *stream)
{
    AUTO(map) copy = sheddable(stream);
    uint64_t size = 0;

    MAP_FOREACH (span, copy)
        size += span_buffer(span) ? extent_length(span.extent) : 0;
    return size;
}

bool outflow_make_room(struct staging *staging)
{
    struct stream *largest = NULL;
    uint64_t most = 0;

    for (GList *link = staging->streams.head; link; link = link->next) {
        uint64_t size = size_of_copy(link->data);

        if (size > most) {
            largest = link->data;
            most = size;
        }
    }
    if (!largest)
        return false;
    log_warning("%s is being uploaded with no local copy, as %s has no room for one. Until it is "
                "closed or synced, it can only be written in order; see --temp-dir.",
                largest->name, staging->temp_dir);
    outflow_shed(largest);
    return true;
}

void outflow_begin_commit(struct draft *draft)
{
    struct outflow *outflow = &draft->outflow;

    outflow->written = outflow->losses = 0;
    outflow->holds_back = false;
    if (outflow->stream)
        outflow->stream->finishing = true;
}

void outflow_end_commit(struct draft *draft)
{
    outflow_end(draft);
    if (draft->outflow.has_shed)
        draft->outflow.has_shed = map_hull(draft->content, &shed_bytes).backing != NULL;
}

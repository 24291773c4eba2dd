#include "write/upload/by_stream.h"

#include <errno.h>

#include "base/log.h"
#include "store/append.h"
#include "write/upload/body.h"
#include "write/upload/parts.h"
#include "write/upload/upload.h"

/* Each chunk costs a round trip, so they are long unless bytes must be fetched. */
#define LONGEST_CHUNK (64 * MIB)
/* Programs and the kernel write their last page or record again, so that is not sent yet. */
#define UNSETTLED (256 * KIB)
#define STREAM_TRIES 5
#define LEAST_REUSE (8 * MIB)

struct sending {
    struct stream *stream;
    struct staging *staging;
    struct map *slice;
    uint64_t end;
    unsigned index;
    bool is_last;
    bool has_arrived;
};

static uint64_t whole_grains(const struct stream *stream, uint64_t length)
{
    size_t grain = stream->shape.grain;

    return CLAMP(length / grain * grain, grain, stream->shape.longest);
}

/* How much from the start of the next chunk the server could copy, in whole grains. */
static uint64_t length_to_copy(const struct stream *stream, const struct map *content, uint64_t end)
{
    struct span span = map_at(content, stream->begun);
    uint64_t length =
        span_remote(span) && end > stream->begun ? MIN(span.extent.end, end) - stream->begun : 0;

    return stream->shape.copies && length >= stream->shape.grain ? whole_grains(stream, length) : 0;
}

/* The longest chunk that may begin where the last one ended, and end by `end`. */
static struct map *next_chunk(const struct stream *stream, uint64_t end)
{
    const struct draft *draft = stream->draft;
    const struct staging *staging = draft->staging;
    uint64_t start = stream->begun;
    const struct map *content = stream->finishing ? draft->committing : draft->content;
    /* The last chunk is always sent. */
    uint64_t copied = length_to_copy(stream, content, end - stream->finishing);

    if (copied > 0)
        return map_slice(content, (struct extent){start, start + copied});

    /* A lone chunk is long, and a writer fills one half of the window while the other is sent. */
    uint64_t most = stream->shape.in_flight > 1 ? 0
                    : stream->finishing         ? LONGEST_CHUNK
                                                : staging->window / 2;
    struct extent extent = {start,
                            MIN(end, start + whole_grains(stream, MIN(most, LONGEST_CHUNK)))};
    struct map *slice = map_slice(content, extent);
    g_autoptr(GPtrArray) remotes = map_remotes(slice);

    if (remotes->len > 0)
        map_resize(slice, MIN(extent.end, start + whole_grains(stream, staging->single_max)));
    return slice;
}

static TASK_FN int make_body(struct staging *staging, const struct map *slice, struct map **local,
                             struct body **body)
{
    int result;

    do
        result = map_fetch(slice, local);
    while (result == -ENOSPC && outflow_make_room(staging));
    return result ?: body_new(*local, body);
}

static TASK_FN int send_chunk(const struct sending *sending)
{
    AUTO(map) slice = sending->slice;
    AUTO(map) local = NULL;
    AUTO(body) body = NULL;

    struct stream *stream = sending->stream;
    struct stream_place place = {slice->extent.start, sending->index, sending->is_last};
    struct span first = map_at(slice, place.offset);

    if (stream->shape.copies && span_remote(first) && first.extent.end == slice->extent.end)
        return store_stream_copy(stream->upload, place, span_remote(first)->object, first.offset,
                                 extent_length(slice->extent));
    return make_body(sending->staging, slice, &local, &body)
               ?: store_stream_send(stream->upload, place, &body->bytes);
}

static void note_arrivals(struct stream *stream)
{
    const struct sending *first;

    while ((first = g_queue_peek_head(&stream->chunks)) && first->has_arrived) {
        stream->arrived = first->end;
        g_free(g_queue_pop_head(&stream->chunks));
    }
    if (stream->draft->outflow.has_shed)
        outflow_shed(stream);
}

/* What is left for the commit to meet does not trouble the writer. */
static void note_failure(struct draft *draft, int error)
{
    draft->outflow.holds_back = error != -EPIPE || ++draft->outflow.losses >= STREAM_TRIES;
    outflow_fail(draft, error);
}

static void send_what_is_ready(struct stream *stream, bool hurry);

static TASK_FN int run_chunk(void *arg)
{
    struct sending *sending = arg;
    struct stream *stream = sending->stream;
    int result = send_chunk(sending);

    waitq_wake_all(&sending->staging->sent);
    if (stream->draft && result < 0) {
        note_failure(stream->draft, result);
    } else if (stream->draft) {
        sending->has_arrived = true;
        note_arrivals(stream);
        send_what_is_ready(stream, false);
    }
    return 0;
}

/* Takes `slice`. */
static void start_chunk(struct stream *stream, struct map *slice)
{
    struct sending *sending = g_new(struct sending, 1);

    *sending = (struct sending){stream, stream->draft->staging, slice, slice->extent.end,
                                stream->chunks_cut++};
    sending->is_last = stream->finishing && sending->end == stream->draft->committing->extent.end;
    stream->shape = store_stream_shape(stream->upload, stream->chunks_cut);
    stream->begun = sending->end;
    g_queue_push_tail(&stream->chunks, sending);
    task_group_spawn(&stream->senders, run_chunk, sending);
}

static bool has_a_free_place(const struct stream *stream)
{
    return stream->chunks.length < stream->shape.in_flight;
}

/* Unless there is a `hurry`, a short chunk waits to grow. A commit cuts its own. */
static void send_what_is_ready(struct stream *stream, bool hurry)
{
    uint64_t ready = stream->draft->outflow.ready;
    uint64_t end = ready - MIN(ready, UNSETTLED);
    uint64_t least = hurry ? 0 : stream->draft->staging->single_max / 2;

    while (!stream->finishing && has_a_free_place(stream) &&
           stream->begun + whole_grains(stream, least) <= end)
        start_chunk(stream, next_chunk(stream, end - (end - stream->begun) % stream->shape.grain));
}

/* What all the writers of the process are ahead of their streams by. */
static uint64_t backlog_of(const struct staging *staging)
{
    uint64_t backlog = 0;

    for (const GList *link = staging->streams.head; link; link = link->next) {
        const struct stream *stream = link->data;

        backlog += stream->finishing ? 0 : stream->draft->outflow.ready - stream->arrived;
    }
    return backlog;
}

void stream_keep_pace(struct draft *draft)
{
    struct staging *staging = draft->staging;
    struct stream *stream;

    while ((stream = draft->outflow.stream) && !stream->finishing) {
        bool is_behind = backlog_of(staging) > staging->window;

        send_what_is_ready(stream, is_behind);
        if (!is_behind || stream->chunks.length == 0 || waitq_wait(&staging->sent, FOREVER) < 0)
            return;
    }
}

bool streams_make_room(struct staging *staging)
{
    bool under_way = false;

    if (outflow_make_room(staging))
        return true;
    for (GList *link = staging->streams.head; link; link = link->next) {
        struct stream *stream = link->data;

        send_what_is_ready(stream, true);
        under_way |= stream->chunks.length > 0;
    }
    return under_way && waitq_wait(&staging->sent, FOREVER) == 0;
}

static bool could_begin(const struct draft *draft)
{
    const struct outflow *outflow = &draft->outflow;

    return !draft->staging->defer_uploads && !outflow->stream && !outflow->holds_back &&
           !outflow->has_shed && outflow->written > draft->staging->single_max;
}

bool draft_wants_stream(struct draft *draft)
{
    return could_begin(draft) && !store_can_append(draft->store) && !parts_are_allowed(draft);
}

static bool has_much_in_the_bucket(const struct map *content)
{
    MAP_FOREACH (span, content)
        if (span_remote(span) && extent_length(span.extent) >= LEAST_REUSE)
            return true;
    return false;
}

static TASK_FN int begin(struct draft *draft, const struct store_target *target)
{
    struct store_stream *upload;
    struct store_target aim = *target;

    aim.reuses = has_much_in_the_bucket(draft->committing ?: draft->content);

    int result = store_stream_open(draft->store, &aim, &upload);

    if (result == 0)
        outflow_begin(draft, upload, target);
    return result;
}

void draft_begin_stream(struct draft *draft, const struct store_target *target)
{
    if (!could_begin(draft))
        return;
    /* No parts go beside it, whatever the store may learn meanwhile. */
    draft->keeps_local = true;
    if (!target || begin(draft, target) < 0)
        draft->outflow.holds_back = !task_cancelled();
}

bool draft_has_stream(const struct draft *draft)
{
    return draft->outflow.stream != NULL;
}

bool draft_is_bound(const struct draft *draft)
{
    return draft->outflow.has_shed && draft->outflow.stream;
}

void draft_abandon_stream(struct draft *draft)
{
    if (!draft->outflow.has_shed && !draft->committing)
        outflow_end(draft);
}

static bool is_same_base(const struct object *a, const struct object *b)
{
    return a && b ? object_same_version(a, b) && object_same_metadata(a, b) : a == b;
}

bool stream_leads_to(struct draft *draft, const struct store_target *target)
{
    const struct stream *stream = draft->outflow.stream;

    if (stream && !(g_str_equal(stream->name, target->name) &&
                    is_same_base(stream->replaces, target->replaces)))
        outflow_fail(draft, -ESTALE);
    return draft->outflow.stream != NULL;
}

/* The last chunk need not wait for the others, where several may be on their way. */
static bool goes_before_the_finish(const struct stream *stream, const struct map *slice,
                                   uint64_t size)
{
    return slice->extent.end < size ||
           (stream->chunks.length > 0 && extent_length(slice->extent) > 0);
}

/* Returns once all but the `last` chunk, which may be empty, has arrived. */
static TASK_FN int send_all_but_last(struct draft *draft, struct map **last)
{
    uint64_t size = draft->committing->extent.end;
    struct stream *stream;

    while ((stream = draft->outflow.stream)) {
        AUTO(map) slice = has_a_free_place(stream) ? next_chunk(stream, size) : NULL;

        /* An upload that cannot be repeated is not given up. */
        if (draft->gives_way && !draft->outflow.has_shed)
            return -ERESTART;
        if (slice && goes_before_the_finish(stream, slice, size)) {
            start_chunk(stream, g_steal_pointer(&slice));
        } else if (stream->chunks.length == 0) {
            *last = g_steal_pointer(&slice);
            return 0;
        } else if (waitq_wait(&draft->staging->sent, FOREVER) < 0) {
            return -ECANCELED;
        }
    }
    return draft->outflow.failure ?: -EIO;
}

static TASK_FN int finish(struct draft *draft, const struct store_target *target,
                          struct object **made)
{
    AUTO(map) last = NULL;
    AUTO(map) local = NULL;
    AUTO(body) body = NULL;

    draft->outflow.stream->finishing = true;

    int result = send_all_but_last(draft, &last) ?: make_body(draft->staging, last, &local, &body);

    if (result < 0)
        return result;
    draft_begin_switch(draft);
    result =
        store_stream_finish(draft->outflow.stream->upload, &body->bytes, target->metadata, made);
    if (result == 0)
        draft_relocate_into(draft, draft->committing, *made, REMOTE_FILE);
    draft_end_switch(draft);
    return result;
}

int commit_by_stream(struct draft *draft, const struct store_target *target, struct object **made)
{
    for (int tries = 0; tries < STREAM_TRIES; tries++) {
        int result =
            (draft->outflow.stream ? 0 : begin(draft, target)) ?: finish(draft, target, made);

        if (result < 0 && draft->outflow.stream)
            outflow_fail(draft, result);
        if (result != -EPIPE || draft->outflow.has_shed)
            return result == -EPIPE ? -EIO : result;
    }
    log_error("write %s: the server lost the upload %d times", target->name, STREAM_TRIES);
    return -EIO;
}

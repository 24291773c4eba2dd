#include "store/gcs/grpc/write_stream.h"

#include <errno.h>
#include <inttypes.h>

#include "base/metrics.h"
#include "store/gcs/grpc/envelope.h"

#define FIRST_RECHECK (10 * MILLISECOND)

static void leave_idle(struct write_stream *stream)
{
    if (g_steal_pointer(&stream->idle_link.data))
        g_queue_unlink(&stream->rapid->idle_writes, &stream->idle_link);
}

void write_stream_close(struct write_stream *stream)
{
    leave_idle(stream);
    if (stream->call)
        grpc_send_end(stream->call);
    g_clear_pointer(&stream->call, grpc_stream_free);
}

static void become_idle(struct write_stream *stream)
{
    struct rapid *rapid = stream->rapid;

    stream->idle_link.data = stream;
    g_queue_push_tail_link(&rapid->idle_writes, &stream->idle_link);
    if (rapid->idle_writes.length > rapid->idle_writes_max)
        write_stream_close(g_queue_peek_head(&rapid->idle_writes));
}

struct turn {
    struct rpc rpc; /* first, so that a try can find the rest */
    struct write_stream *stream;
    TASK_FN int (*attempt)(struct rpc *rpc);
};

static TASK_FN int try_in_turn(struct rpc *rpc)
{
    const struct turn *turn = (struct turn *)rpc;
    int result = task_semaphore_acquire(&rpc->rapid->busy_writes);

    if (result < 0)
        return result;
    leave_idle(turn->stream);
    result = turn->attempt(rpc);
    if (turn->stream->call)
        become_idle(turn->stream);
    task_semaphore_release(&rpc->rapid->busy_writes);
    return result;
}

int write_stream_run(struct write_stream *stream, const struct rpc *rpc)
{
    struct turn turn = {*rpc, stream, rpc->attempt};

    turn.rpc.attempt = try_in_turn;
    return rpc_run(&turn.rpc);
}

static int64_t patience(const struct rpc *rpc)
{
    return rpc->rapid->api->service->retry.upload_silence;
}

static int give_up(struct write_stream *stream, int result)
{
    if (stream->call)
        grpc_stream_reset(stream->call);
    g_clear_pointer(&stream->call, grpc_stream_free);
    return result;
}

/* `failure` is what a call on the stream returned. */
static int judge(struct write_stream *stream, struct rpc *rpc, int failure)
{
    grpc_stream_reset(stream->call);

    const struct grpc_status *status = grpc_stream_status(stream->call);
    int64_t generation = route_follow(&stream->route, status);
    int result = rpc_judge(rpc, status);

    /* A redirect with a handle means that the object has been made. */
    if (stream->generation == 0 && stream->route.handle)
        stream->generation = generation;
    stream->last_code = status->code;
    if (failure == -EIO)
        result = rpc_fail(rpc, -EIO, "the data cannot be read from the disk");
    if (failure == -ETIMEDOUT)
        result = rpc_fail(rpc, -EAGAIN, "the stream has stalled");
    return give_up(stream, result);
}

static int take_object(struct write_stream *stream, struct rpc *rpc, const Pb__Object *message)
{
    AUTO(object) object =
        message_to_object(message, stream->rapid->api->service->prefix, stream->name);

    /* Finalizing may change the generation. */
    if (!object ||
        (stream->generation && object->unfinalized && generation_of(object) != stream->generation))
        return rpc_fail(rpc, -EBADMSG, "the reply describes another object");
    object_unref(stream->object);
    stream->generation = generation_of(object);
    stream->object = g_steal_pointer(&object);
    return 0;
}

/* `size` is what the reply says that the object holds, or -1. */
static int take_reply(struct write_stream *stream, struct rpc *rpc, GBytes *bytes, int64_t *size)
{
    AUTO_MESSAGE(Pb__WriteReply) reply = message_unpack(&pb__write_reply__descriptor, bytes);

    if (!reply || reply->persisted_size < 0)
        return rpc_fail(rpc, -EBADMSG, "the reply is malformed");
    route_keep_handle(&stream->route, reply->handle);
    *size = reply->object ? reply->object->size
                          : (reply->has_persisted_size ? reply->persisted_size : -1);
    if (*size > (int64_t)stream->sent)
        return rpc_fail(rpc, -ESTALE, "someone else has added to the object");
    if (*size > (int64_t)stream->durable) {
        stream->durable = *size;
        rpc->gained = true;
    }
    return reply->object ? take_object(stream, rpc, reply->object) : 0;
}

/* With `patient`, a timeout leaves the stream open and gives -ETIMEDOUT. */
static TASK_FN int receive(struct write_stream *stream, struct rpc *rpc, int64_t timeout,
                           bool patient, int64_t *size)
{
    size_t length;
    int result = grpc_receive_begin(stream->call, &length, timeout);

    if (result == -ETIMEDOUT && patient)
        return result;
    if (result < 0)
        return judge(stream, rpc, result);

    void *data = g_malloc(length);
    g_autoptr(GBytes) bytes = g_bytes_new_take(data, length);

    result = length > 0 ? grpc_read(stream->call, data, length, patience(rpc)) : 0;
    if (result < 0)
        return judge(stream, rpc, result);
    result = take_reply(stream, rpc, bytes, size);
    return result < 0 ? give_up(stream, result) : 0;
}

/* Replies that came before a stream ended may hold a newer handle, so they are read first. */
static TASK_FN int after_sending(struct write_stream *stream, struct rpc *rpc, int sent)
{
    int result = sent == -EPIPE || sent == 0 ? 0 : judge(stream, rpc, sent);
    int64_t size;

    while (sent == -EPIPE && result == 0)
        result = receive(stream, rpc, patience(rpc), false, &size);
    return result;
}

static TASK_FN int send_request(struct write_stream *stream, struct rpc *rpc,
                                const Pb__WriteRequest *request)
{
    return after_sending(stream, rpc, rpc_send(stream->call, &request->base));
}

static TASK_FN int open_with(struct write_stream *stream, struct rpc *rpc,
                             const Pb__WriteRequest *request, int64_t *size)
{
    stream->last_code = GRPC_OK;
    stream->call =
        rpc_open(rpc, STORAGE_SERVICE "BidiWriteObject", "appendable=true&", &stream->route);
    return send_request(stream, rpc, request) ?: receive(stream, rpc, patience(rpc), false, size);
}

int write_stream_create(struct write_stream *stream, struct rpc *rpc, Pb__Object *object)
{
    Pb__WriteRequest request = PB__WRITE_REQUEST__INIT;
    Pb__CreateSpec spec = PB__CREATE_SPEC__INIT;
    int64_t size;

    spec.object = object;
    MESSAGE_SET(spec, if_generation_match, 0);
    MESSAGE_SET(spec, appendable, true);
    request.create = &spec;
    return open_with(stream, rpc, &request, &size);
}

/* A takeover fences whoever is writing, so it is not even tried if someone has added bytes. Nor can
 * it tell our own unconfirmed bytes from theirs, so it admits none. */
static TASK_FN int prepare_takeover(struct write_stream *stream, struct rpc *rpc)
{
    struct object model = {.name = stream->name,
                           .version = version_from_number(stream->generation),
                           .metadata_version = version_from_number(-1),
                           .unfinalized = true};
    AUTO(object) known = object_new(&model);
    AUTO(object) now = NULL;
    int result = rapid_measure(stream->rapid, known, &now);

    if (result < 0)
        return rpc_fail(rpc, result, "the object cannot be examined");
    if (now->size != stream->durable)
        return rpc_fail(rpc, -ESTALE, "the object has %" PRIu64 " bytes, not %" PRIu64, now->size,
                        stream->durable);
    if (!now->unfinalized)
        return rpc_fail(rpc, -EOPNOTSUPP, "the object has been finalized");
    stream->sent = stream->durable;
    object_unref(stream->object);
    stream->object = g_steal_pointer(&now);
    return 0;
}

static TASK_FN int reopen(struct write_stream *stream, struct rpc *rpc)
{
    g_autofree char *name = g_strconcat(stream->rapid->api->service->prefix, stream->name, NULL);
    Pb__WriteRequest request = PB__WRITE_REQUEST__INIT;
    Pb__AppendSpec spec = PB__APPEND_SPEC__INIT;
    Pb__Handle handle;
    int64_t size = -1;

    spec.bucket = stream->rapid->bucket;
    spec.object = name;
    MESSAGE_SET(spec, generation, stream->generation);
    spec.routing_token = stream->route.token;
    spec.handle = route_handle(&stream->route, &handle);
    request.append = &spec;

    int result = open_with(stream, rpc, &request, &size);

    /* The handle has expired, which is not how a fenced writer is told. */
    if (result < 0 && stream->last_code == GRPC_INVALID_ARGUMENT)
        g_clear_pointer(&stream->route.handle, g_bytes_unref);
    if (result == 0 && MAX(size, 0) < (int64_t)stream->durable)
        return give_up(stream, rpc_fail(rpc, -EBADMSG, "the server has lost bytes it confirmed"));
    return result;
}

int write_stream_connect(struct write_stream *stream, struct rpc *rpc)
{
    if (stream->call)
        return 0;
    return (stream->route.handle ? 0 : prepare_takeover(stream, rpc)) ?: reopen(stream, rpc);
}

static Pb__WriteRequest request_at(uint64_t offset, bool flush, bool report)
{
    Pb__WriteRequest request = PB__WRITE_REQUEST__INIT;

    MESSAGE_SET(request, offset, offset);
    request.has_flush = request.flush = flush;
    request.has_state_lookup = request.state_lookup = report;
    return request;
}

int write_stream_send(struct write_stream *stream, struct rpc *rpc, uint64_t offset,
                      const struct store_body *piece, bool flush, bool report)
{
    uint64_t length = chunks_length(piece->chunks, piece->count);
    Pb__WriteRequest request = request_at(offset, flush, report);
    g_autoptr(GByteArray) head = message_pack(&request.base);
    g_autoptr(GArray) message = chunks_slice(piece->chunks, piece->count, 0, length);

    envelope_introduce(head, length, piece->crc32c);
    g_array_prepend_vals(message, &(struct chunk){head->data, -1, 0, head->len}, 1);
    metrics.bytes_uploaded += offset + length - MIN(stream->sent, offset + length);
    stream->sent = MAX(stream->sent, offset + length);
    return after_sending(
        stream, rpc,
        grpc_send(stream->call, (struct chunk *)message->data, message->len, patience(rpc)));
}

/* A report may trail what was flushed, and then there may or may not be another unasked. */
int write_stream_await(struct write_stream *stream, struct rpc *rpc, uint64_t size)
{
    Pb__WriteRequest again = request_at(size, true, true);
    int64_t reported;
    int result = receive(stream, rpc, patience(rpc), false, &reported);

    for (int64_t pause = FIRST_RECHECK; result == 0 && stream->durable < size;) {
        result = receive(stream, rpc, pause, pause < patience(rpc) / 2, &reported);
        if (result == -ETIMEDOUT) {
            result = send_request(stream, rpc, &again);
            pause *= 2;
        }
    }
    return result;
}

int write_stream_finish(struct write_stream *stream, struct rpc *rpc, const uint32_t *crc32c)
{
    Pb__WriteRequest request = request_at(stream->durable, false, false);
    Pb__Checksums checksums = PB__CHECKSUMS__INIT;
    int64_t size;

    MESSAGE_SET(request, finish, true);
    if (crc32c) {
        MESSAGE_SET(checksums, crc32c, *crc32c);
        request.checksums = &checksums;
    }

    int result = send_request(stream, rpc, &request);

    if (result == 0)
        grpc_send_end(stream->call);
    while (result == 0 && stream->object->unfinalized)
        result = receive(stream, rpc, patience(rpc), false, &size);
    write_stream_close(stream);
    return result == -EAGAIN && stream->last_code == GRPC_OK ? -EBADMSG : result;
}

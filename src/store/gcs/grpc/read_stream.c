#include "store/gcs/grpc/read_stream.h"

#include <errno.h>

#include "base/crc32c.h"
#include "base/iov.h"
#include "store/gcs/grpc/envelope.h"

#define IDLE_TIME (15 * SECOND)
/* A range cannot be withdrawn. Receiving this much for nobody is cheaper than a new stream. */
#define MOST_WASTE (2 * MIB)

static GByteArray *pack_spec(const struct read_stream *stream)
{
    const struct read_source *source = stream->source;
    g_autofree char *name = g_strconcat(stream->rapid->api->service->prefix, source->name, NULL);
    Pb__ReadRequest request = PB__READ_REQUEST__INIT;
    Pb__ReadSpec spec = PB__READ_SPEC__INIT;
    Pb__Handle handle;

    spec.bucket = stream->rapid->bucket;
    spec.object = name;
    MESSAGE_SET(spec, generation, source->generation);
    spec.handle = stream->used_handle ? route_handle(&source->route, &handle) : NULL;
    spec.routing_token = source->route.token;
    request.spec = &spec;
    return message_pack(&request.base);
}

struct read_stream *read_stream_new(struct read_source *source, const struct rpc *rpc, bool fresh)
{
    struct read_stream *stream = g_new(struct read_stream, 1);

    *stream = (struct read_stream){
        .rapid = rpc->rapid,
        .source = source,
        .call = rpc_open(rpc, STORAGE_SERVICE "BidiReadObject", "", &source->route),
        .used_handle = !fresh && source->route.handle,
        .stall_timeout = latency_stall_timeout(&rpc->rapid->latency, rpc->retry.failures),
        .in_source.data = stream,
        .in_all.data = stream,
    };
    stream->spec = pack_spec(stream);
    g_queue_push_tail_link(&source->streams, &stream->in_source);
    return stream;
}

void read_stream_free(struct read_stream *stream)
{
    grpc_stream_free(stream->call);
    g_clear_pointer(&stream->spec, g_byte_array_unref);
    object_unref(stream->described);
    g_free(stream);
}

void read_stream_retire(struct read_stream *stream)
{
    if (!stream->retired)
        g_queue_unlink(&stream->source->streams, &stream->in_source);
    stream->retired = true;
    if (g_queue_is_empty(&stream->wants))
        grpc_stream_reset(stream->call);
}

static size_t room_of(const struct want *want)
{
    return want->fault ? 0 : want->length - want->filled;
}

uint64_t read_stream_load(const struct read_stream *stream)
{
    uint64_t load = 0;

    for (GList *link = stream->wants.head; link; link = link->next)
        load += room_of(link->data);
    return load;
}

static GByteArray *pack_range(const struct want *want)
{
    Pb__ReadRequest request = PB__READ_REQUEST__INIT;
    Pb__Range range = PB__RANGE__INIT;

    if (want->range) {
        MESSAGE_SET(range, offset, want->range->offset + want->filled);
        MESSAGE_SET(range, length, want->length - want->filled);
        MESSAGE_SET(range, id, want->id);
    }
    request.ranges = &(Pb__Range *){&range};
    request.n_ranges = want->range != NULL;
    return message_pack(&request.base);
}

void read_stream_join(struct read_stream *stream, struct want *want)
{
    want->id = ++stream->last_id;
    want->fault = NULL;
    want->cut_short = false;
    want->link.data = want;
    g_queue_push_tail_link(&stream->wants, &want->link);

    g_autoptr(GByteArray) message = pack_range(want);

    task_mutex_lock(&stream->sending);
    if (stream->spec)
        g_byte_array_prepend(message, stream->spec->data, stream->spec->len);
    g_clear_pointer(&stream->spec, g_byte_array_unref);
    /* A failure ends the call, which the receiver then reports. */
    grpc_send(stream->call, &(struct chunk){message->data, -1, 0, message->len}, 1,
              stream->stall_timeout);
    task_mutex_unlock(&stream->sending);
}

void read_stream_leave(struct read_stream *stream, struct want *want)
{
    if (stream->landing == want && stream->wants.length == 1) {
        read_stream_retire(stream);
        grpc_stream_reset(stream->call);
    }
    /* It may be chosen again for the next piece before this task runs, unless it has no room. */
    want->fault = want->fault ?: "abandoned";
    while (stream->landing == want)
        waitq_wait_uncancellable(&want->changed);
    g_queue_unlink(&stream->wants, &want->link);
    if (stream->retired || want->length - want->filled > MOST_WASTE)
        read_stream_retire(stream);
    waitq_wake_all(&stream->emptied);
}

static struct want *find_want(const struct read_stream *stream, int64_t id)
{
    for (GList *link = stream->wants.head; link; link = link->next)
        if (((struct want *)link->data)->id == id)
            return link->data;
    return NULL;
}

/* Data comes before the id of its range, so this is a guess. A wrong one costs only a copy: memory
 * past `filled` is ours to use, and the true owner, if it is still here, has room. */
static struct want *guess_owner(const struct read_stream *stream, size_t length)
{
    struct want *latest = find_want(stream, stream->latest_id);

    if (latest && room_of(latest) >= length)
        return latest;
    for (GList *link = stream->wants.head; link; link = link->next)
        if (room_of(link->data) >= length)
            return link->data;
    return NULL;
}

static GArray *next_memory(const struct want *want, size_t length)
{
    return iov_slice(want->range->iov, want->range->count, want->filled, length);
}

static TASK_FN int read_bytes(void *arg, void *buffer, size_t length)
{
    struct read_stream *stream = arg;

    return grpc_read(stream->call, buffer, length, stream->stall_timeout);
}

static TASK_FN int take_data(void *arg, size_t length)
{
    struct read_stream *stream = arg;

    stream->landing = guess_owner(stream, length);
    if (!stream->landing)
        return envelope_skip(&(struct envelope_reader){.read = read_bytes, .arg = stream}, length);

    g_autoptr(GArray) memory = next_memory(stream->landing, length);

    return grpc_readv(stream->call, (struct iovec *)memory->data, memory->len,
                      stream->stall_timeout);
}

/* Returns what is wrong with the piece, or NULL. */
static const char *deliver(struct want *owner, const struct want *landing,
                           const struct envelope_piece *piece)
{
    if (!landing || piece->length > room_of(owner) ||
        piece->offset != owner->range->offset + owner->filled)
        return "the server sent other bytes than were asked for";

    g_autoptr(GArray) memory = next_memory(landing, piece->length);
    const struct iovec *iov = (struct iovec *)memory->data;

    if (piece->has_crc32c && crc32c_extend_iov(0, iov, memory->len) != piece->crc32c)
        return "the data does not match its checksum";
    if (landing != owner)
        iov_copy(owner->range->iov, owner->range->count, owner->filled, iov, memory->len);
    owner->filled += piece->length;
    return NULL;
}

static void give_back_landing(struct read_stream *stream)
{
    if (stream->landing)
        waitq_wake_all(&stream->landing->changed);
    stream->landing = NULL;
}

static int end_piece(void *arg, const struct envelope_piece *piece)
{
    struct read_stream *stream = arg;
    struct want *owner = find_want(stream, piece->id);

    if (owner && room_of(owner) > 0) {
        if (piece->length > 0)
            owner->fault = deliver(owner, stream->landing, piece);
        owner->cut_short = piece->ends_range && room_of(owner) > 0;
        if (owner->cut_short)
            owner->fault = "the object is shorter than it was said to be";
        waitq_wake_all(&owner->changed);
    }
    stream->latest_id = piece->id;
    give_back_landing(stream);
    return 0;
}

static void wake_wants(struct read_stream *stream)
{
    for (GList *link = stream->wants.head; link; link = link->next)
        waitq_wake_all(&((struct want *)link->data)->changed);
}

static int take_rest(struct read_stream *stream, const GByteArray *rest)
{
    struct read_source *source = stream->source;
    AUTO_MESSAGE(Pb__ReadReply) reply = pb__read_reply__unpack(NULL, rest->len, rest->data);

    if (!reply)
        return -EBADMSG;
    if (!stream->retired)
        route_keep_handle(&source->route, reply->handle);
    if (!reply->object || stream->described)
        return 0;
    stream->described =
        message_to_object(reply->object, stream->rapid->api->service->prefix, source->name);
    wake_wants(stream);
    return stream->described && generation_of(stream->described) == source->generation ? 0
                                                                                       : -EBADMSG;
}

static TASK_FN int receive_reply(struct read_stream *stream)
{
    struct envelope_reader reader = {read_bytes, take_data, end_piece, stream};
    size_t length;
    int result = grpc_receive_begin(stream->call, &length, IDLE_TIME);

    /* Readers judge for themselves how long is too long. */
    if (result < 0)
        return result == -ETIMEDOUT && stream->wants.length > 0 ? 0 : result;

    g_autoptr(GByteArray) rest = g_byte_array_new();

    stream->replies++;
    stream->receiving = true;
    result = envelope_parse(&reader, length, rest);
    stream->receiving = false;
    return result == 0 && rest->len > 0 ? take_rest(stream, rest) : result;
}

void read_stream_receive(struct read_stream *stream)
{
    struct route *route = &stream->source->route;
    int result;

    while ((result = receive_reply(stream)) == 0)
        continue;
    grpc_stream_reset(stream->call);
    read_stream_retire(stream);
    give_back_landing(stream);
    route_follow(route, grpc_stream_status(stream->call));
    stream->ended = true;
    stream->malformed = result == -EBADMSG;
    wake_wants(stream);
    while (stream->wants.length > 0)
        waitq_wait_uncancellable(&stream->emptied);
}

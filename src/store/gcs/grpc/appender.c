#include "store/gcs/grpc/appender.h"

#include <errno.h>

#include "base/crc32c.h"
#include "base/log.h"
#include "store/gcs/json/json.h"
#include "store/late_hash.h"

#define PIECE_SIZE (2 * MIB)
#define PIECES_PER_FLUSH 8
/* Up to this much in memory is summed quicker than the thread pool is reached. */
#define INLINE_SUM_LIMIT MIB

void appender_free(struct appender *appender)
{
    write_stream_close(&appender->stream);
    route_clear(&appender->stream.route);
    object_unref(appender->stream.object);
    g_free(appender->stream.name);
    g_free(appender);
}

struct object *appender_object(const struct appender *appender)
{
    return object_at_least(appender->stream.object, appender->stream.durable);
}

static TASK_FN int run(struct appender *appender, const char *action,
                       TASK_FN int (*attempt)(struct rpc *), void *arg)
{
    struct rpc rpc = {appender->stream.rapid, action, appender->stream.name, attempt, arg,
                      .uploads = true};
    int result = appender->fenced ? -ESTALE : write_stream_run(&appender->stream, &rpc);

    appender->fenced = result == -ESTALE || result == -EOPNOTSUPP;
    return appender->fenced ? -ESTALE : result;
}

static TASK_FN int try_connecting(struct rpc *rpc)
{
    return write_stream_connect(rpc->arg, rpc);
}

int rapid_resume(struct rapid *rapid, const struct object *object, struct appender **appender)
{
    struct appender *taker = appender_new(rapid, object->name);
    struct write_stream *stream = &taker->stream;
    struct rpc rpc = {rapid, "take over", object->name, try_connecting, stream};

    taker->content = (struct fingerprint){.size = object->size, .has_crc32c = object->size == 0};
    stream->generation = generation_of(object);
    stream->durable = stream->sent = object->size;

    int result = write_stream_run(stream, &rpc);

    if (result == 0 && !stream->object->unfinalized)
        result = -EOPNOTSUPP;
    if (result == 0)
        *appender = taker;
    else
        appender_free(taker);
    return result;
}

/* Bytes of a call that failed may have become durable since. Others must not go where those are. */
static TASK_FN int catch_up(struct appender *appender)
{
    struct write_stream *stream = &appender->stream;
    uint64_t shown = stream->durable;
    int result = 0;

    if (stream->sent > shown) {
        write_stream_close(stream);
        result = run(appender, "append to", try_connecting, stream);
    }
    if (result == 0)
        stream->sent = stream->durable;
    if (stream->durable != appender->content.size)
        appender->content = (struct fingerprint){.size = stream->durable};
    return result == 0 && stream->durable != shown ? -EIO : result;
}

struct appending {
    struct write_stream *stream;
    const struct store_body *body;
    uint64_t start; /* of the body in the object */
    uint64_t end;
    GArray *sums; /* of each PIECE_SIZE of the body */
};

static GArray *slice_body(const struct appending *appending, uint64_t offset, uint64_t end)
{
    return chunks_slice(appending->body->chunks, appending->body->count, offset - appending->start,
                        end - offset);
}

struct summing {
    GArray *chunks;
    uint32_t crc32c;
};

static int sum_chunks(void *arg)
{
    struct summing *summing = arg;

    return chunks_crc32c((struct chunk *)summing->chunks->data, summing->chunks->len,
                         &summing->crc32c);
}

/* Whatever is sent shows at once, so the whole body is checked before any of it goes. */
static int sum_pieces(void *arg)
{
    struct appending *appending = arg;
    uint32_t whole = 0;

    for (uint64_t offset = appending->start; offset < appending->end; offset += PIECE_SIZE) {
        uint64_t end = MIN(offset + PIECE_SIZE, appending->end);
        g_autoptr(GArray) chunks = slice_body(appending, offset, end);
        struct summing summing = {chunks};

        if (sum_chunks(&summing) < 0)
            return -EIO;
        g_array_append_val(appending->sums, summing.crc32c);
        whole = crc32c_combine(whole, summing.crc32c, end - offset);
    }
    return whole == appending->body->crc32c ? 0 : -EIO;
}

static TASK_FN int sum_body(struct appending *appending)
{
    const struct api *api = appending->stream->rapid->api;
    bool quick = appending->end - appending->start <= INLINE_SUM_LIMIT;

    for (size_t i = 0; i < appending->body->count; i++)
        quick &= appending->body->chunks[i].data != NULL;

    int result = quick ? sum_pieces(appending) : task_offload(sum_pieces, appending);

    if (result < 0)
        log_about(SEVERITY_ERROR, api->service, "append to", appending->stream->name,
                  "the staged data is unreadable or damaged");
    return result;
}

/* Sends the piece that `offset` is in, from there on, and moves `offset` past it. */
static TASK_FN int send_piece(struct appending *appending, struct rpc *rpc, uint64_t *offset)
{
    uint64_t start = *offset;
    size_t index = (start - appending->start) / PIECE_SIZE;
    uint64_t end = MIN(appending->start + (index + 1) * PIECE_SIZE, appending->end);
    g_autoptr(GArray) chunks = slice_body(appending, start, end);
    struct summing summing = {chunks, g_array_index(appending->sums, uint32_t, index)};
    bool last = end == appending->end;

    if ((start - appending->start) % PIECE_SIZE != 0 && task_offload(sum_chunks, &summing) < 0)
        return rpc_fail(rpc, -EIO, "the data cannot be read from the disk");

    struct store_body piece = {(struct chunk *)chunks->data, chunks->len, summing.crc32c};

    *offset = end;
    return write_stream_send(appending->stream, rpc, start, &piece,
                             last || (index + 1) % PIECES_PER_FLUSH == 0, last);
}

static TASK_FN int try_appending(struct rpc *rpc)
{
    struct appending *appending = rpc->arg;
    struct write_stream *stream = appending->stream;
    int result = stream->durable < appending->end ? write_stream_connect(stream, rpc) : 0;

    if (result < 0 || stream->durable == appending->end)
        return result;
    for (uint64_t offset = stream->durable; result == 0 && offset < appending->end;)
        result = send_piece(appending, rpc, &offset);
    return result ?: write_stream_await(stream, rpc, appending->end);
}

int appender_append(struct appender *appender, const struct store_body *body)
{
    struct fingerprint tail = fingerprint_of_body(body);
    int result = appender->fenced ? -ESTALE : catch_up(appender);

    if (result < 0 || tail.size == 0)
        return result;
    if (!appender->stream.object->unfinalized)
        return -EOPNOTSUPP;

    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint64_t start = appender->stream.durable;
    struct appending appending = {&appender->stream, body, start, start + tail.size, sums};

    result = sum_body(&appending) ?: run(appender, "append to", try_appending, &appending);
    if (result == 0)
        fingerprint_append(&appender->content, tail);
    return result;
}

/* Replaces a finalized `object` whose hash was behind with its present description. */
static TASK_FN int await_hash(const struct appender *appender, struct object **object)
{
    const struct fingerprint *content = &appender->content;
    struct object *current = NULL;

    if (!content->has_crc32c || !(*object)->has_crc32c || content->size != (*object)->size)
        return 0;

    int result = store_confirm_crc32c(&appender->stream.rapid->api->store, *object, content->crc32c,
                                      &current);

    if (result == 0) {
        object_unref(*object);
        *object = current;
    }
    return result == -EBADMSG ? 0 : result;
}

/* A finalized object refuses its writer as if someone had taken over. */
static TASK_FN int find_finalized(struct appender *appender)
{
    struct write_stream *stream = &appender->stream;
    const char *write_id = write_id_of(stream->object);
    AUTO(object) found = NULL;
    int result = api_stat(stream->rapid->api, stream->name, &found);

    if (result < 0)
        return result == -ENOENT ? -ESTALE : result;

    bool same = generation_of(found) == stream->generation ||
                (write_id && g_strcmp0(write_id, write_id_of(found)) == 0);

    result = same ? await_hash(appender, &found) : 0;
    if (result < 0)
        return result;
    if (!same || found->unfinalized || !fingerprint_matches(appender->content, found))
        return -ESTALE;
    object_unref(stream->object);
    stream->object = g_steal_pointer(&found);
    return 0;
}

static TASK_FN int try_finalizing(struct rpc *rpc)
{
    struct appender *appender = rpc->arg;
    struct write_stream *stream = &appender->stream;
    const struct fingerprint *content = &appender->content;
    int result = stream->object->unfinalized ? write_stream_connect(stream, rpc) : 0;

    if (result == 0 && stream->object->unfinalized)
        result = write_stream_finish(stream, rpc, content->has_crc32c ? &content->crc32c : NULL);
    if (result == -ESTALE || result == -EOPNOTSUPP)
        result = find_finalized(appender);
    result = result ?: await_hash(appender, &stream->object);
    if (result == 0 && !fingerprint_matches(*content, stream->object))
        return rpc_fail(rpc, -EIO, "the object has the wrong size or checksum");
    return result;
}

int appender_finalize(struct appender *appender)
{
    return catch_up(appender) ?: run(appender, "finalize", try_finalizing, appender);
}

static TASK_FN int append_to_base(struct store_appender *base, const struct store_body *body)
{
    return appender_append((struct appender *)base, body);
}

static struct object *object_of_base(const struct store_appender *base)
{
    return appender_object((const struct appender *)base);
}

static TASK_FN int finalize_base(struct store_appender *base)
{
    return appender_finalize((struct appender *)base);
}

static TASK_FN void free_base(struct store_appender *base)
{
    appender_free((struct appender *)base);
}

static const struct appender_operations operations = {append_to_base, object_of_base, finalize_base,
                                                      free_base};

struct appender *appender_new(struct rapid *rapid, const char *name)
{
    struct appender *appender = g_new0(struct appender, 1);

    appender->base.operations = &operations;
    appender->stream = (struct write_stream){.rapid = rapid, .name = g_strdup(name)};
    return appender;
}

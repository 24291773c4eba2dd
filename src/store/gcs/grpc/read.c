/* Reading an object, and learning its true size, over shared streams. */
#include <errno.h>

#include "base/crc32c.h"
#include "base/iov.h"
#include "base/log.h"
#include "store/gcs/grpc/read_streams.h"
#include "store/gcs/json/json.h"
#include "store/late_hash.h"

/* How many timeouts a range waits on a stream that is busy with others. */
#define MOST_TURNS_MISSED 4
#define STAT_TRIES 8

struct reading {
    struct rpc rpc;
    struct read_source *source;
    struct want want;
    bool whole; /* nothing is reported until the object's checksum has been verified */
    size_t reported;
    unsigned whole_mismatches;
    struct object *described;
};

static void report_progress(struct reading *reading)
{
    const struct store_range *range = reading->want.range;

    if (reading->want.filled > reading->reported && range->progress)
        range->progress(range->arg, reading->want.filled);
    reading->reported = reading->want.filled;
}

static bool is_met(const struct want *want, const struct read_stream *stream)
{
    return want->range ? want->filled == want->length : stream->described && !stream->malformed;
}

static int judge_end(struct reading *reading, const struct read_stream *stream)
{
    const struct grpc_status *status = grpc_stream_status(stream->call);

    if (stream->malformed)
        return rpc_fail(&reading->rpc, -EBADMSG, "the reply is malformed");

    int result = rpc_judge(&reading->rpc, status);
    bool refused = result == -ESTALE || result == -EBADMSG || result == -EACCES || result == -EIO;

    /* Only an answer to the object's name is final: the handle may just have expired. */
    if (status->code == GRPC_OUT_OF_RANGE || (refused && stream->used_handle)) {
        read_source_renew(reading->source, 0, NULL);
        return -EBADMSG;
    }
    return result;
}

/* Waits until the want changes. -EAGAIN if it has stalled. */
static TASK_FN int await_change(struct reading *reading, struct read_stream *stream,
                                int64_t timeout)
{
    for (unsigned missed = 0; missed < MOST_TURNS_MISSED; missed++) {
        uint64_t replies = stream->replies;
        int result = waitq_wait(&reading->want.changed, timeout);

        if (result != -ETIMEDOUT)
            return result;
        if (!stream->receiving && stream->replies == replies)
            break;
    }
    read_stream_retire(stream);
    return rpc_fail(&reading->rpc, -EAGAIN, "the stream has stalled");
}

static TASK_FN int await_want(struct reading *reading, struct read_stream *stream)
{
    struct rpc *rpc = &reading->rpc;
    struct want *want = &reading->want;
    int64_t timeout = latency_stall_timeout(&rpc->rapid->latency, rpc->retry.failures);
    int result = 0;

    while (result == 0 && !is_met(want, stream)) {
        if (want->cut_short)
            read_source_renew(reading->source, 0, NULL);
        if (want->fault)
            return rpc_fail(rpc, -EBADMSG, "%s", want->fault);
        if (stream->ended)
            return judge_end(reading, stream);
        result = await_change(reading, stream, timeout);
        if (want->range && !reading->whole)
            report_progress(reading);
    }
    return result;
}

static TASK_FN int verify_whole(struct reading *reading)
{
    const struct store_range *range = reading->want.range;
    int result = store_confirm_crc32c(&reading->rpc.rapid->api->store, range->object,
                                      crc32c_extend_iov(0, range->iov, range->count), NULL);

    if (result != -EBADMSG)
        return result;
    reading->want.filled = 0;
    return rpc_fail(&reading->rpc,
                    ++reading->whole_mismatches < RETRY_MOST_BAD_REPLIES ? -EBADMSG : -EIO,
                    "the data does not match the object's checksum");
}

static TASK_FN int try_reading(struct rpc *rpc)
{
    struct reading *reading = rpc->arg;
    struct want *want = &reading->want;
    size_t before = want->filled;
    int64_t began = g_get_monotonic_time();
    struct read_stream *stream;
    int result = read_source_stream(reading->source, rpc, false, &stream);

    if (result < 0)
        return result;
    read_stream_join(stream, want);
    result = await_want(reading, stream);
    /* A small file is seldom read twice, and would push out the streams of those that are. */
    if (want->length == want->range->object->size && !want->range->object->unfinalized)
        read_stream_retire(stream);
    read_stream_leave(stream, want);
    rpc->gained = want->filled > before;
    if (want->filled < want->length)
        return result;
    if (want->length <= MIB)
        latency_record(&rpc->rapid->latency, g_get_monotonic_time() - began);
    return reading->whole ? verify_whole(reading) : 0;
}

static TASK_FN int run(struct reading *reading, struct rapid *rapid, const struct object *object)
{
    const struct want *want = &reading->want;

    reading->source = read_source_hold(rapid->reads, object);
    if (want->range && want->range->offset + want->length > reading->source->size)
        read_source_renew(reading->source, object->size, NULL);
    reading->rpc.rapid = rapid;
    reading->rpc.name = object->name;
    reading->rpc.arg = reading;

    int result = rpc_run(&reading->rpc);

    read_source_release(reading->source);
    return result;
}

int rapid_read(struct rapid *rapid, const struct store_range *range)
{
    struct reading reading = {
        .rpc = {.action = "read", .attempt = try_reading, .unconditional = true},
        .want = {.range = range, .length = iov_length(range->iov, range->count)}};

    if (reading.want.length == 0)
        return 0;
    reading.whole = range->object->has_crc32c && reading.want.length == range->object->size;

    int result = run(&reading, rapid, range->object);

    if (result == 0)
        report_progress(&reading);
    return result;
}

/* The stream is kept for the reads that are likely to follow, unless older ones will do. */
static TASK_FN int try_measuring(struct rpc *rpc)
{
    struct reading *reading = rpc->arg;
    struct read_source *source = reading->source;
    struct read_stream *stream;
    int result = read_source_stream(source, rpc, true, &stream);

    if (result < 0)
        return result;
    read_stream_join(stream, &reading->want);
    result = await_want(reading, stream);
    if (result == 0)
        reading->described = object_ref(stream->described);
    if (result == 0 && stream->described->size > source->size)
        read_source_renew(source, stream->described->size, stream);
    else if (result < 0 || source->streams.length > 1)
        read_stream_retire(stream);
    read_stream_leave(stream, &reading->want);
    return result;
}

int rapid_measure(struct rapid *rapid, const struct object *object, struct object **measured)
{
    struct reading reading = {
        .rpc = {.action = "measure", .attempt = try_measuring, .unconditional = true}};
    int result = run(&reading, rapid, object);
    AUTO(object) now = reading.described;

    if (result < 0)
        return result;

    bool unchanged = now->size == object->size && now->unfinalized == object->unfinalized &&
                     object_same_metadata(now, object);

    *measured = unchanged ? object_ref(object) : object_at_least(now, object->size);
    return 0;
}

int rapid_stat(struct rapid *rapid, const char *name, struct object **object)
{
    for (unsigned tries = 0; tries < STAT_TRIES; tries++) {
        AUTO(object) listed = NULL;
        int result = api_stat(rapid->api, name, &listed);

        if (result == 0 && listed->unfinalized)
            result = rapid_measure(rapid, listed, object);
        else if (result == 0)
            *object = object_ref(listed);
        if (result != -ESTALE)
            return result;
    }
    log_about(SEVERITY_ERROR, rapid->api->service, "stat", name,
              "the object is listed, but gone whenever it is opened");
    return -EIO;
}

#include "read/policy.h"

#include "read/stream.h"
#include "read/stride.h"

#define MAX_STREAMS 32
/* A stride shows only while two of its earlier runs are remembered. */
#define MAX_STRIDES (MAX_STREAMS / 2)
/* Time alone does not leave a reader behind: the whole program may have paused. */
#define READS_TO_LEAVE_BEHIND 8
/* What a stream this long has read is in the kernel's cache, so others will not ask for it. */
#define FENCING_LENGTH MIB

struct moment {
    int64_t time;
    uint64_t reads; /* of the file, until then */
};

struct known_stream {
    struct stream stream;
    struct moment used;
    uint64_t serial; /* counts the file's streams in the order in which they began */
};

struct known_stride {
    struct stride stride;
    struct moment used;
};

struct policy {
    uint64_t file_size;
    struct policy_actions actions;
    struct moment now;
    uint64_t streams_begun;
    unsigned stream_count;
    struct known_stream streams[MAX_STREAMS];
    struct known_stride strides[MAX_STRIDES];
};

struct policy *policy_new(uint64_t file_size, const struct policy_actions *actions)
{
    struct policy *policy = g_new0(struct policy, 1);

    policy->file_size = file_size;
    policy->actions = *actions;
    return policy;
}

void policy_grow(struct policy *policy, uint64_t file_size)
{
    policy->file_size = file_size;
}

void policy_free(struct policy *policy)
{
    g_free(policy);
}

static bool is_left_behind(const struct policy *policy, struct moment used)
{
    return policy->now.time - used.time > POLICY_IDLE_TIME &&
           policy->now.reads - used.reads >= READS_TO_LEAVE_BEHIND;
}

static void abandon_those_left_behind(struct policy *policy)
{
    for (unsigned i = 0; i < policy->stream_count; i++)
        if (is_left_behind(policy, policy->streams[i].used))
            stream_abandon(&policy->streams[i].stream, &policy->actions);
    for (unsigned i = 0; i < MAX_STRIDES; i++)
        if (is_left_behind(policy, policy->strides[i].used))
            stride_abandon(&policy->strides[i].stride, policy->file_size, &policy->actions);
}

static uint64_t distance(const struct known_stream *known, uint64_t offset)
{
    return MAX(known->stream.next, offset) - MIN(known->stream.next, offset);
}

static struct known_stream *nearest_stream(struct policy *policy, uint64_t offset)
{
    struct known_stream *nearest = NULL;

    for (unsigned i = 0; i < policy->stream_count; i++) {
        struct known_stream *known = &policy->streams[i];

        if (stream_is_near(&known->stream, offset) &&
            (!nearest || distance(known, offset) < distance(nearest, offset)))
            nearest = known;
    }
    return nearest;
}

/* Scattered reads must not push out a scan that goes on beside them. */
static bool is_worth_less(const struct known_stream *a, const struct known_stream *b)
{
    if (stream_is_sequential(&a->stream) != stream_is_sequential(&b->stream))
        return stream_is_sequential(&b->stream);
    return a->used.reads < b->used.reads;
}

static struct known_stream *vacate_stream(struct policy *policy)
{
    struct known_stream *victim = policy->streams;

    if (policy->stream_count < MAX_STREAMS)
        return &policy->streams[policy->stream_count++];
    for (unsigned i = 1; i < MAX_STREAMS; i++)
        if (is_worth_less(&policy->streams[i], victim))
            victim = &policy->streams[i];
    stream_abandon(&victim->stream, &policy->actions);
    return victim;
}

static struct known_stride *vacate_stride(struct policy *policy)
{
    struct known_stride *victim = policy->strides;

    for (unsigned i = 1; i < MAX_STRIDES; i++)
        if (policy->strides[i].used.reads < victim->used.reads)
            victim = &policy->strides[i];
    stride_abandon(&victim->stride, policy->file_size, &policy->actions);
    return victim;
}

/* The latest to begin at `offset`, or NULL. */
static const struct known_stream *stream_begun_at(const struct policy *policy, uint64_t offset)
{
    const struct known_stream *latest = NULL;

    for (unsigned i = 0; i < policy->stream_count; i++) {
        const struct known_stream *known = &policy->streams[i];

        if (known->stream.start == offset && (!latest || known->serial > latest->serial))
            latest = known;
    }
    return latest;
}

static uint64_t length_read(const struct known_stream *known)
{
    return known->stream.next - known->stream.start;
}

static struct known_stride *follow_stride(struct policy *policy, const struct policy_read *read)
{
    for (unsigned i = 0; i < MAX_STRIDES; i++) {
        struct stride *stride = &policy->strides[i].stride;

        if (!stride_expects(stride, read->extent.start))
            continue;

        const struct known_stream *run = stream_begun_at(policy, stride->latest);

        stride_advance(stride, run ? length_read(run) : stride->length, read->missed);
        return &policy->strides[i];
    }
    return NULL;
}

/* Looks for two streams that the one about to begin at `offset` follows at equal distances, both
 * in the file and in order of beginning. Random reads often meet the first condition alone. */
static struct known_stride *detect_stride(struct policy *policy, uint64_t offset)
{
    const struct known_stream *best = NULL;

    for (unsigned i = 0; i < policy->stream_count; i++) {
        const struct known_stream *second = &policy->streams[i];
        const struct known_stream *first =
            stream_begun_at(policy, 2 * second->stream.start - offset);

        if (first && second->stream.start != offset &&
            first->serial + policy->streams_begun == 2 * second->serial &&
            (!best || second->serial > best->serial))
            best = second;
    }
    if (!best)
        return NULL;

    struct known_stride *known = vacate_stride(policy);

    stride_begin(&known->stride, offset, (int64_t)(offset - best->stream.start), length_read(best));
    return known;
}

/* `stride` is the one that expected this read, or NULL. */
static struct known_stream *begin_stream(struct policy *policy, const struct policy_read *read,
                                         struct known_stride *stride)
{
    if (!stride)
        stride = detect_stride(policy, read->extent.start);

    struct known_stream *known = vacate_stream(policy);

    stream_begin(&known->stream, read->extent);
    known->serial = policy->streams_begun++;
    if (!stride)
        return known;
    stride->used = policy->now;
    if (stride_fetch_ahead(&stride->stride, read->share.bytes, policy->file_size, &policy->actions))
        known->stream.foreseen = MIN(read->extent.start + stride->stride.length, policy->file_size);
    return known;
}

static uint64_t fence_of(const struct policy *policy, const struct stream *stream)
{
    uint64_t fence = policy->file_size;

    for (unsigned i = 0; i < policy->stream_count; i++) {
        const struct known_stream *other = &policy->streams[i];

        if (other->stream.start >= stream->next && length_read(other) >= FENCING_LENGTH)
            fence = MIN(fence, other->stream.start);
    }
    return fence;
}

void policy_observe(struct policy *policy, const struct policy_read *read)
{
    struct known_stream *known = nearest_stream(policy, read->extent.start);
    bool contiguous = known && known->stream.next == read->extent.start;

    policy->now = (struct moment){read->time, policy->now.reads + 1};

    struct known_stride *stride = contiguous ? NULL : follow_stride(policy, read);

    if (known && !stride)
        stream_advance(&known->stream, read, &policy->actions);
    else
        known = begin_stream(policy, read, stride);
    known->used = policy->now;
    abandon_those_left_behind(policy);
    stream_fetch_ahead(&known->stream, read, fence_of(policy, &known->stream), &policy->actions);
}

unsigned policy_shares(const struct policy *policy)
{
    unsigned shares = 0;

    for (unsigned i = 0; i < policy->stream_count; i++)
        shares += stream_is_sequential(&policy->streams[i].stream);
    for (unsigned i = 0; i < MAX_STRIDES; i++)
        shares += policy->strides[i].stride.step != 0;
    return shares;
}

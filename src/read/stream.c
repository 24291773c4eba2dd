#include "read/stream.h"

#include "base/pool.h"

#define MIN_RANGE MIB
#define RANGES_PER_WINDOW 32
/* Even a slow reader gets this much, since its reads may come in bursts. */
#define LEAST_PACED_WINDOW (16 * MIB)
#define RANGES_PER_PACED_WINDOW 6
/* With fewer, connections run out before memory does. */
#define CONNECTIONS_TO_LEAD 4
/* How far behind the furthest read a reordered one may be. */
#define REORDER_DISTANCE (4 * MIB)
/* A gap this short arrives in far less time than another request would take. */
#define CHEAP_SKIP (128 * KIB)
/* The kernel's own read-ahead can make this many reads out of one that follows a jump. */
#define READS_OF_A_JUMP 3

void stream_begin(struct stream *stream, struct extent read)
{
    *stream = (struct stream){
        .start = read.start,
        .next = read.end,
        .requested = read.end,
        .held = read,
        .io_size = extent_length(read),
        .streak = 1,
    };
}

bool stream_is_near(const struct stream *stream, uint64_t offset)
{
    if (offset < stream->next)
        return offset >= stream->start && stream->next - offset <= REORDER_DISTANCE;
    return offset <= MAX(stream->requested, stream->next + MAX(stream->io_size, CHEAP_SKIP));
}

static void drop_before(struct stream *stream, uint64_t offset,
                        const struct policy_actions *actions)
{
    if (offset <= stream->held.start)
        return;
    actions->drop(actions->arg, (struct extent){stream->held.start, offset});
    stream->held.start = offset;
}

static void measure_pace(struct stream *stream, const struct policy_read *read)
{
    int64_t lap = read->time - stream->lap_began;
    uint64_t covered = stream->next - MAX(stream->lap_start, stream->start);

    stream->pace = MAX(stream->pace, covered);
    if (read->share.horizon == 0 || lap < read->share.horizon)
        return;
    /* Half is kept, so that one pause does not cost the whole window. */
    stream->pace = MAX(stream->pace / 2,
                       (uint64_t)((double)covered * (double)read->share.horizon / (double)lap));
    stream->lap_start = stream->next;
    stream->lap_began = read->time;
}

void stream_advance(struct stream *stream, const struct policy_read *read,
                    const struct policy_actions *actions)
{
    struct extent extent = read->extent;

    if (extent.end <= stream->next)
        return;
    if (read->missed && extent.end <= stream->requested) {
        /* The window was evicted or failed. Ask again, for less. */
        stream->requested = extent.end;
        stream->streak = MIN(stream->streak, read->share.bytes / stream->io_size) / 2;
    }
    if (extent.start <= stream->next + CHEAP_SKIP) {
        extent.start = MIN(extent.start, stream->next);
    } else {
        /* A reader that skips most of what is fetched for it loses its window. */
        uint64_t penalty = (extent.start - stream->next) / (2 * stream->io_size);

        stream->streak -= MIN(stream->streak, penalty);
    }
    stream->io_size = (3 * stream->io_size + extent_length(extent)) / 4;
    stream->streak = MIN(stream->streak, POLICY_MAX_WINDOW / stream->io_size + READS_OF_A_JUMP) + 1;
    stream->next = extent.end;
    measure_pace(stream, read);
    stream->requested = MAX(stream->requested, extent.end);
    stream->held.end = MAX(stream->held.end, extent.end);

    uint64_t kept_behind = MIN(REORDER_DISTANCE, read->share.bytes / 2);

    drop_before(stream, extent.start - MIN(extent.start, kept_behind), actions);
}

/* Linear growth: we risk about as much as the reader has already used. */
static uint64_t earned_window(const struct stream *stream)
{
    /* A read at the very start is most likely a scan; the first after a jump prove nothing. */
    uint64_t unproven = stream->start == 0 ? 0 : READS_OF_A_JUMP;

    return (stream->streak - MIN(stream->streak, unproven)) * stream->io_size;
}

bool stream_is_sequential(const struct stream *stream)
{
    return earned_window(stream) > 0 && stream->next > stream->foreseen;
}

static bool request_up_to(struct stream *stream, uint64_t end, const struct policy_actions *actions)
{
    if (!actions->fetch(actions->arg, (struct extent){stream->requested, end}))
        return false;
    stream->requested = end;
    stream->held.end = MAX(stream->held.end, end);
    return true;
}

static uint64_t range_size(uint64_t window, struct share share)
{
    unsigned ranges = MIN(share.connections, RANGES_PER_WINDOW);
    uint64_t size = CLAMP(window / ranges, MIN_RANGE, POLICY_MAX_RANGE);

    /* Even a small share holds two ranges, so that one arrives while the other is read. */
    return MAX(MIN(size, MIN(window, share.bytes / 2)) / POOL_BLOCK, 1) * POOL_BLOCK;
}

/* How a stream's requests are cut. */
struct ranges {
    uint64_t size;
    bool on_grid; /* so that the one fetched is the one that was announced */
    uint64_t fence;
};

static struct extent range_from(uint64_t start, struct ranges ranges)
{
    uint64_t end = start + ranges.size - (ranges.on_grid ? start % ranges.size : 0);

    return (struct extent){start, MIN(end, ranges.fence)};
}

/* Requests ranges until they reach `goal`, or the next would not fit in the share. */
static void request_ranges(struct stream *stream, struct ranges ranges, uint64_t goal,
                           struct share share, const struct policy_actions *actions)
{
    while (stream->requested < MIN(goal, ranges.fence)) {
        uint64_t end = range_from(stream->requested, ranges).end;

        if (end - stream->next > share.bytes || !request_up_to(stream, end, actions))
            return;
    }
}

static void fill_window(struct stream *stream, struct share share, uint64_t fence,
                        const struct policy_actions *actions)
{
    uint64_t window = MIN(earned_window(stream), share.bytes);
    struct ranges ranges = {range_size(window, share), .fence = fence};

    /* A smaller window stays in the CPU's cache, and touches less memory for the first time. It is
     * cut into fewer ranges, since each costs CPU too. */
    if (share.horizon > 0 && window > MAX(stream->pace, LEAST_PACED_WINDOW)) {
        window = MAX(stream->pace, LEAST_PACED_WINDOW);
        ranges.size = MIN(ranges.size, window / RANGES_PER_PACED_WINDOW / POOL_BLOCK * POOL_BLOCK);
    }
    request_ranges(stream, ranges, stream->next + window, share, actions);
}

/* A window yields at most its size in each round trip, and its memory is empty for most of that
 * time. Requests that lead the window spend their round trip without any. */
static void fill_window_and_lead(struct stream *stream, const struct policy_read *read,
                                 uint64_t fence, const struct policy_actions *actions)
{
    struct share share = read->share;
    struct ranges ranges = {range_size(share.bytes + share.lead, share), .on_grid = true,
                            .fence = fence};

    request_ranges(stream, ranges, fence, share, actions);
    stream->announced = MAX(stream->announced, stream->requested);
    /* For a slow reader, the replies would only sit in their sockets. */
    while (read->starved && stream->announced < fence) {
        struct extent range = range_from(stream->announced, ranges);

        if (range.end - stream->next > share.bytes + share.lead ||
            !actions->announce(actions->arg, range))
            break;
        stream->announced = range.end;
        stream->held.end = MAX(stream->held.end, range.end);
    }
}

void stream_fetch_ahead(struct stream *stream, const struct policy_read *read, uint64_t fence,
                        const struct policy_actions *actions)
{
    struct share share = read->share;

    if (stream->requested < stream->foreseen)
        request_up_to(stream, stream->foreseen, actions);
    if (!stream_is_sequential(stream))
        return;
    share.bytes = MIN(share.bytes, POLICY_MAX_WINDOW);

    if (share.lead > 0 && share.connections >= CONNECTIONS_TO_LEAD &&
        earned_window(stream) >= share.bytes + share.lead)
        fill_window_and_lead(stream, read, fence, actions);
    else
        fill_window(stream, share, fence, actions);
}

void stream_abandon(struct stream *stream, const struct policy_actions *actions)
{
    drop_before(stream, stream->held.end, actions);
    stream->held = (struct extent){stream->next, stream->next};
    stream->requested = stream->announced = stream->next;
    stream->foreseen = 0;
    stream->streak = 0;
}

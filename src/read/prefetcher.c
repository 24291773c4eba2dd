#include "read/prefetcher.h"

#include <errno.h>

#include "base/log.h"
#include "read/columnar.h"
#include "read/guess.h"
#include "read/policy.h"
#include "read/read_ahead.h"
#include "read/tally.h"
#include "read/whole_file.h"
#include "store/late_hash.h"

G_STATIC_ASSERT(PREFETCHER_SMALL_OBJECT <= BUFFERS_MAX_DEMAND);

enum mode {
    SKIMMING,     /* the reader is expected to leave after the first bytes */
    SMALL_UNREAD, /* one request will fetch all of it */
    SMALL_HELD,   /* it has arrived, and is kept until the last close */
    STREAMING,    /* the policy decides; also for a small file that was evicted */
};

struct prefetcher {
    struct read_ahead *shared;
    struct account account;
    struct store *store;
    struct object *object;
    enum mode mode;
    uint64_t skimmed; /* how many bytes those are */
    uint64_t reached; /* the furthest end of a read that succeeded */
    struct whole_file whole;
    struct columnar columnar;
    struct tally *tally; /* NULL until the first read, and if the object has none */
    bool had_head_start; /* its pieces are read-ahead, and so are counted and let go as used */
    bool corrupt;
    bool hash_was_late; /* so it proves nothing; such a store checks every range itself */
    bool failing;       /* the latest read failed, so read-ahead would too */
};

static enum mode usual_mode(const struct object *object)
{
    return object->size <= PREFETCHER_SMALL_OBJECT ? SMALL_UNREAD : STREAMING;
}

struct prefetcher *prefetcher_new(struct read_ahead *shared, struct store *store,
                                  const struct object *object)
{
    struct prefetcher *prefetcher = g_new(struct prefetcher, 1);
    uint64_t skimmed = skim_length(&read_ahead_habits(shared)->skim, object->size);

    *prefetcher = (struct prefetcher){
        .shared = shared,
        .store = store,
        .object = object_ref(object),
        .mode = skimmed > 0 ? SKIMMING : usual_mode(object),
        .skimmed = skimmed,
        .whole = {shared, store},
    };
    prefetcher->had_head_start = read_ahead_open(shared, &prefetcher->account, store, object);
    columnar_open(&prefetcher->columnar,
                  guess_may_fetch(shared, object) ? read_ahead_tables(shared) : NULL, store, object,
                  prefetcher->account.buffers);
    return prefetcher;
}

/* The next reader gets some bytes from the page cache, so it must finish the sum that we began. */
static void leave_notes(const struct prefetcher *prefetcher)
{
    GBytes **notes = object_read_notes(prefetcher->object);
    struct tally *tally = prefetcher->tally;

    if (!tally)
        return;
    g_clear_pointer(notes, g_bytes_unref);
    if ((prefetcher->mode == STREAMING || prefetcher->mode == SKIMMING) &&
        tally_verdict(tally) == VERDICT_OPEN)
        *notes = g_bytes_new_with_free_func(tally, 1, (GDestroyNotify)tally_unref, tally);
    else
        tally_unref(tally);
}

static struct tally *resume_from_notes(const struct object *object)
{
    GBytes *notes = *object_read_notes(object);
    struct tally *begun = notes ? (struct tally *)g_bytes_get_data(notes, NULL) : NULL;

    if (begun && tally_verdict(begun) == VERDICT_OPEN)
        return tally_ref(begun);
    return tally_new(object->size, object->crc32c);
}

static void note_reach(const struct prefetcher *prefetcher, uint64_t reached)
{
    skim_observe(&read_ahead_habits(prefetcher->shared)->skim, prefetcher->object->size, reached);
}

void prefetcher_free(struct prefetcher *prefetcher)
{
    note_reach(prefetcher, prefetcher->reached);
    whole_file_close(&prefetcher->whole, prefetcher->object);
    columnar_close(&prefetcher->columnar);
    leave_notes(prefetcher);
    read_ahead_close(prefetcher->shared, &prefetcher->account);
    object_unref(prefetcher->object);
    g_free(prefetcher);
}

void prefetcher_carry_on(struct prefetcher *prefetcher)
{
    prefetcher->mode = STREAMING;
}

bool prefetcher_has_found_damage(const struct prefetcher *prefetcher)
{
    return prefetcher->corrupt;
}

void prefetcher_grow(struct prefetcher *prefetcher, const struct object *grown)
{
    AUTO(object) shorter = prefetcher->object;

    columnar_close(&prefetcher->columnar);
    prefetcher->object = object_ref(grown);
    prefetcher->mode = STREAMING;
    g_clear_pointer(&prefetcher->tally, tally_unref);
    buffers_grow(prefetcher->account.buffers, grown);
    if (prefetcher->account.policy)
        policy_grow(prefetcher->account.policy, grown->size);
}

const struct tally *prefetcher_tally(const struct prefetcher *prefetcher)
{
    return prefetcher->tally;
}

static bool fetch_ahead(void *buffers, struct extent range)
{
    return buffers_fetch_ahead(buffers, range);
}

static bool announce(void *buffers, struct extent range)
{
    return buffers_announce(buffers, range);
}

static void drop(void *buffers, struct extent range)
{
    buffers_drop(buffers, range);
}

static void note_read(struct prefetcher *prefetcher, const struct lease *lease, bool missed)
{
    struct policy_actions actions = {fetch_ahead, announce, drop, prefetcher->account.buffers};
    struct policy_read read = {
        .extent = lease->extent,
        .time = g_get_monotonic_time(),
        .missed = missed,
        .starved = !lease_is_filled(lease),
    };
    struct account *account = &prefetcher->account;
    unsigned shares = account->policy ? policy_shares(account->policy) : 0;

    shares += prefetcher->columnar.columns != NULL;
    read.share = read_ahead_share(prefetcher->shared, account, shares, read.time);
    if (prefetcher->mode != STREAMING)
        return;
    if (prefetcher->failing)
        read.share.bytes = read.share.lead = 0;
    if (columnar_observe(&prefetcher->columnar, &read))
        return;

    struct policy *policy =
        read_ahead_policy(prefetcher->shared, account, prefetcher->object->size, &actions);

    if (!prefetcher->columnar.table)
        whole_file_observe(&prefetcher->whole, account, prefetcher->object, prefetcher->tally,
                           &read);
    policy_observe(policy, &read);
}

/* What to fetch for a read of `extent`. */
static struct extent demand_for(struct prefetcher *prefetcher, struct extent extent)
{
    if (prefetcher->mode == SKIMMING && extent.end <= prefetcher->skimmed)
        return (struct extent){extent.start, prefetcher->skimmed};
    if (prefetcher->mode == SKIMMING) {
        prefetcher->mode = usual_mode(prefetcher->object);
        note_reach(prefetcher, prefetcher->object->size);
    }
    return prefetcher->mode == SMALL_UNREAD ? (struct extent){0, prefetcher->object->size} : extent;
}

/* Sends the request that the reader waits for, and then those that the policy adds. */
static TASK_FN int request(struct prefetcher *prefetcher, struct extent extent, struct lease *lease)
{
    struct buffers *buffers = prefetcher->account.buffers;
    bool missed = !buffers_cover(buffers, extent);

    if (missed && task_cancelled())
        return -ECANCELED;
    if (missed && prefetcher->mode == SMALL_HELD)
        prefetcher->mode = STREAMING;

    struct extent demand = demand_for(prefetcher, extent);
    int result =
        buffers_demand(buffers, missed ? columnar_widen(&prefetcher->columnar, demand) : demand);

    if (result < 0)
        return result;
    buffers_lease(buffers, extent, lease);
    note_read(prefetcher, lease, missed);
    return 0;
}

static enum verdict add_lease(struct tally *tally, const struct lease *lease)
{
    uint64_t offset = lease->extent.start;

    for (size_t i = 0; i < lease->count; offset += lease->iov[i++].iov_len)
        tally_add_summed(tally, offset, lease->iov[i], lease_sum(lease, i));
    return tally_verdict(tally);
}

static TASK_FN int verify(struct prefetcher *prefetcher, const struct lease *lease)
{
    AUTO(object) object = object_ref(prefetcher->object);

    if (prefetcher->corrupt)
        return -EBADMSG;
    if (!object->has_crc32c || prefetcher->hash_was_late)
        return 0;
    if (!prefetcher->tally)
        prefetcher->tally = resume_from_notes(object);
    if (add_lease(prefetcher->tally, lease) != VERDICT_WRONG)
        return 0;

    int result = store_await_other_crc32c(prefetcher->store, object);

    prefetcher->hash_was_late |= result == 0;
    if (result != -EBADMSG)
        return result;
    prefetcher->corrupt = true;
    buffers_distrust(prefetcher->account.buffers);
    log_error("read %s: the bytes received do not match the object's CRC32C, %08x", object->name,
              object->crc32c);
    return -EBADMSG;
}

int prefetcher_read(struct prefetcher *prefetcher, uint64_t offset, size_t size,
                    deliver_fn *deliver, void *arg)
{
    uint64_t remaining = prefetcher->object->size - MIN(offset, prefetcher->object->size);
    struct extent extent = {offset, offset + MIN(size, remaining)};
    struct lease lease;

    g_assert(size <= PREFETCHER_MAX_READ);
    if (prefetcher->corrupt)
        return -EBADMSG;
    if (extent_length(extent) == 0) {
        deliver(arg, &(struct iovec){0}, 0);
        return 0;
    }

    int result = request(prefetcher, extent, &lease);

    if (result < 0)
        return result;
    result = lease_wait(&lease);
    prefetcher->failing = result < 0 && result != -ECANCELED;
    if (result == 0)
        result = verify(prefetcher, &lease);
    if (result == 0) {
        prefetcher->reached = MAX(prefetcher->reached, extent.end);
        whole_file_inspect(&prefetcher->whole, prefetcher->object, &lease);
        columnar_inspect(&prefetcher->columnar, &lease);
        deliver(arg, lease.iov, lease.count);
        if (prefetcher->mode == SMALL_UNREAD)
            prefetcher->mode = SMALL_HELD;
    }
    lease_release(&lease,
                  result == 0 && (prefetcher->mode == STREAMING || prefetcher->had_head_start));
    return result;
}

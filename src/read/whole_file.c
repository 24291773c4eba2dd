#include "read/whole_file.h"

#include "base/iov.h"
#include "base/log.h"
#include "read/coverage.h"
#include "read/guess.h"

/* Streams then read from the disk, and their memory is better spent on the download. */
#define STREAM_SHARE_DIVISOR 4

static bool try_to_begin(const struct whole_file *whole, struct account *account,
                         const struct object *object, const struct policy_read *read)
{
    if (!account->coverage)
        account->coverage = coverage_new(object->size, format_of_name(object->name));
    coverage_observe(account->coverage, read->extent, read->missed);
    if (!coverage_is_due(account->coverage, read_ahead_habits(whole->shared)->caution) ||
        guess_fetch_whole(whole->shared, whole->store, object) != GUESS_TAKEN)
        return false;
    log_debug("read %s: fetching it whole, after %" G_GUINT64_FORMAT " bytes", object->name,
              whole->bytes_read);
    return true;
}

/* The kernel has those bytes. */
static void leave_out_seen(struct stash_entry *entry, const struct tally *tally, uint64_t size)
{
    for (uint64_t offset = 0; tally && offset < size;) {
        struct extent unseen = tally_next_unseen(tally, offset);

        stash_note_read(entry, offset, unseen.start);
        offset = unseen.end;
    }
}

void whole_file_observe(struct whole_file *whole, struct account *account,
                        const struct object *object, const struct tally *tally,
                        struct policy_read *read)
{
    whole->bytes_read += extent_length(read->extent);
    if (!whole->begun && !whole->columnar && try_to_begin(whole, account, object, read)) {
        whole->begun = true;
        leave_out_seen(stash_find(read_ahead_stash(whole->shared), whole->store, object), tally,
                       object->size);
    }
    if (whole->begun && stash_find(read_ahead_stash(whole->shared), whole->store, object)) {
        read->share.bytes /= STREAM_SHARE_DIVISOR;
        read->share.lead = 0;
    }
}

void whole_file_inspect(struct whole_file *whole, const struct object *object,
                        const struct lease *lease)
{
    size_t length = extent_length(lease->extent);
    char end[4];

    if (lease->extent.end < object->size || length < sizeof end)
        return;

    g_autoptr(GArray) parts = iov_slice(lease->iov, lease->count, length - sizeof end, sizeof end);

    iov_copy(&(struct iovec){end, sizeof end}, 1, 0, (struct iovec *)parts->data, parts->len);
    whole->columnar = format_is_columnar(end);
}

void whole_file_close(const struct whole_file *whole, const struct object *object)
{
    struct habits *habits = read_ahead_habits(whole->shared);

    if (!whole->begun)
        return;
    guess_withdraw(whole->shared, whole->store, object);
    habits->caution = coverage_next_caution(habits->caution, object->size, whole->bytes_read);
}

#include "net/grpc/inbox.h"

#include "base/iov.h"
#include "base/units.h"

/* Puts are packed into equal blocks, so that many small ones cost no more than a large one. */
struct block {
    size_t start, end;
    char data[16 * KIB];
};

/* Returns how many bytes the reader had room for. */
static size_t deliver(struct inbox *inbox, const char *data, size_t length)
{
    size_t done = 0;

    while (done < length && inbox->wanted > 0) {
        size_t run = MIN(length - done, inbox->iov->iov_len - inbox->filled);

        if (run > 0)
            memcpy((char *)inbox->iov->iov_base + inbox->filled, data + done, run);
        done += run;
        inbox->wanted -= run;
        inbox->filled += run;
        if (inbox->filled == inbox->iov->iov_len) {
            inbox->iov++;
            inbox->filled = 0;
        }
    }
    return done;
}

static struct block *block_with_room(struct inbox *inbox)
{
    struct block *block = g_queue_peek_tail(&inbox->blocks);

    if (!block || block->end == sizeof block->data) {
        block = g_new(struct block, 1);
        block->start = block->end = 0;
        g_queue_push_tail(&inbox->blocks, block);
    }
    return block;
}

void inbox_put(struct inbox *inbox, const void *data, size_t length)
{
    for (size_t done = deliver(inbox, data, length); done < length;) {
        struct block *block = block_with_room(inbox);
        size_t run = MIN(length - done, sizeof block->data - block->end);

        memcpy(block->data + block->end, (const char *)data + done, run);
        block->end += run;
        inbox->queued += run;
        done += run;
    }
}

void inbox_request(struct inbox *inbox, const struct iovec *iov, size_t count)
{
    inbox->iov = iov;
    inbox->filled = 0;
    inbox->wanted = iov_length(iov, count);
    while (inbox->wanted > 0 && inbox->queued > 0) {
        struct block *block = g_queue_peek_head(&inbox->blocks);
        size_t run = deliver(inbox, block->data + block->start, block->end - block->start);

        block->start += run;
        inbox->queued -= run;
        if (block->start == block->end)
            g_free(g_queue_pop_head(&inbox->blocks));
    }
}

void inbox_drop(struct inbox *inbox)
{
    g_queue_clear_full(&inbox->blocks, g_free);
    inbox->queued = 0;
}

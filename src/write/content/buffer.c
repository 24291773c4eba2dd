#include "write/content/buffer.h"

#include <errno.h>
#include <string.h>

#include "base/crc32c.h"
#include "base/log.h"
#include "base/metrics.h"
#include "write/content/disk.h"

#define SPILL_BATCH 16
/* A buffer left alone for this long gives way even to read-ahead. */
#define IDLE_TIME (2 * SECOND)
#define DISK_RETRY (200 * MILLISECOND)

struct shelf {
    struct pool *pool;
    char *temp_dir;
    struct spill *spill;
    size_t capacity; /* this and the next four count blocks */
    size_t limit;
    size_t held;
    size_t pinned;
    size_t moving;
    /* Unpinned buffers in memory, the least recently used first, and those chosen for the disk. */
    GQueue resting;
    GQueue leaving;
    struct task_group mover;
    int disk_error; /* of the latest move */
    int64_t retry_at;
    size_t unthrottled; /* bytes written since a writer last waited for room */
};

struct shelf *shelf_new(struct pool *pool, const char *temp_dir)
{
    struct shelf *shelf = g_new(struct shelf, 1);

    *shelf = (struct shelf){
        .pool = pool,
        .temp_dir = g_strdup(temp_dir),
        .spill = spill_new(temp_dir),
        .capacity = pool_capacity(pool, POOL_WRITE) / POOL_BLOCK,
        .limit = SIZE_MAX,
    };
    return shelf;
}

void shelf_free(struct shelf *shelf)
{
    task_group_join(&shelf->mover);
    g_assert(shelf->held == 0);
    spill_free(shelf->spill);
    g_free(shelf->temp_dir);
    g_free(shelf);
}

const struct spill *shelf_spill(const struct shelf *shelf)
{
    return shelf->spill;
}

/* Puts `buffer` at the end of `queue`, or in none if that is NULL. */
static void enqueue(struct buffer *buffer, GQueue *queue)
{
    if (buffer->queue)
        g_queue_unlink(buffer->queue, &buffer->link);
    if (queue)
        g_queue_push_tail_link(queue, &buffer->link);
    buffer->queue = queue;
}

static void release_block(struct buffer *buffer)
{
    struct shelf *shelf = buffer->shelf;

    enqueue(buffer, NULL);
    pool_give(shelf->pool, g_steal_pointer(&buffer->block));
    shelf->held--;
}

/* Call it after using a buffer's block. */
static void put_back(struct buffer *buffer)
{
    if (buffer->pins > 0 || buffer->moving)
        return;
    if (buffer->slot.fd >= 0) {
        release_block(buffer);
    } else {
        buffer->last_used = g_get_monotonic_time();
        enqueue(buffer, &buffer->shelf->resting);
    }
}

static void note_unsent(struct buffer *buffer, size_t length)
{
    buffer->unsent += length;
    buffer->shelf->unthrottled += length;
    metrics.unsent_bytes += length;
}

void buffer_note_sent(struct buffer *buffer)
{
    if (!buffer)
        return;
    metrics.unsent_bytes -= buffer->unsent;
    buffer->unsent = 0;
}

static void destroy(struct backing *backing)
{
    struct buffer *buffer = (struct buffer *)backing;

    g_assert(buffer->pins == 0);
    buffer_note_sent(buffer);
    if (buffer->block)
        release_block(buffer);
    if (buffer->fate == SLOT_SAVED)
        spill_abandon(buffer->shelf->spill);
    else if (buffer->fate == SLOT_REUSED && buffer->slot.fd >= 0)
        spill_give(buffer->shelf->spill, buffer->slot);
    g_free(buffer);
}

static struct buffer *buffer_new(struct shelf *shelf, void *block, struct slot slot)
{
    struct buffer *buffer = g_new(struct buffer, 1);

    *buffer = (struct buffer){
        .backing = {BACKING_BUFFER, 1, destroy},
        .block = block,
        .slot = slot,
        .shelf = shelf,
        .link.data = buffer,
    };
    return buffer;
}

bool buffers_try_new(struct shelf *shelf, struct buffer **buffers, size_t count)
{
    g_autofree void **blocks = g_new(void *, count);

    if (count > 0 && !pool_try_take(shelf->pool, POOL_WRITE, blocks, count))
        return false;
    shelf->held += count;
    for (size_t i = 0; i < count; i++) {
        buffers[i] = buffer_new(shelf, blocks[i], (struct slot){.fd = -1});
        put_back(buffers[i]);
    }
    return true;
}

static int note_disk_result(struct shelf *shelf, int result)
{
    if (result < 0 && result != shelf->disk_error)
        log_warning("cannot keep unsent data in %s: %s; see --temp-dir", shelf->temp_dir,
                    g_strerror(-result));
    shelf->disk_error = result;
    shelf->retry_at = result < 0 ? g_get_monotonic_time() + DISK_RETRY : 0;
    return result;
}

int buffer_new_on_disk(struct shelf *shelf, struct buffer **buffer)
{
    struct slot slot;
    int result = spill_take(shelf->spill, &slot);

    if (result < 0)
        return note_disk_result(shelf, result);
    *buffer = buffer_new(shelf, NULL, slot);
    return 0;
}

int buffer_borrow(struct shelf *shelf, struct slot slot, size_t length, struct buffer **buffer)
{
    g_autofree void *data = g_malloc(length);
    int result = disk_read(&(struct disk_io){slot.fd, slot.offset, data, length}, 1);

    if (result < 0)
        return result;
    *buffer = buffer_new(shelf, NULL, slot);
    (*buffer)->fate = SLOT_BORROWED;
    (*buffer)->length = length;
    (*buffer)->crc32c = crc32c_extend(0, data, length);
    return 0;
}

size_t buffer_room(const struct buffer *buffer)
{
    return buffer->slot.fd < 0 && !buffer->moving ? POOL_BLOCK - buffer->length : 0;
}

void buffer_grow(struct buffer *buffer, size_t length)
{
    buffer->crc32c = crc32c_extend(buffer->crc32c, buffer->block + buffer->length, length);
    buffer->length += length;
    put_back(buffer);
}

void buffer_append(struct buffer *buffer, const void *data, size_t length)
{
    memcpy(buffer->block + buffer->length, data, length);
    note_unsent(buffer, length);
    buffer_grow(buffer, length);
}

int buffer_append_on_disk(struct buffer *buffer, const void *data, size_t length)
{
    struct disk_io io = {buffer->slot.fd, buffer->slot.offset + buffer->length, (void *)data,
                         length};
    int result = disk_write(&io, 1);

    if (result == 0) {
        buffer->crc32c = crc32c_extend(buffer->crc32c, data, length);
        buffer->length += length;
        note_unsent(buffer, length);
    }
    return note_disk_result(buffer->shelf, result);
}

void buffer_pin(struct buffer *buffer)
{
    buffer->shelf->pinned += buffer->pins++ == 0;
    enqueue(buffer, NULL);
}

void buffer_unpin(struct buffer *buffer)
{
    buffer->shelf->pinned -= --buffer->pins == 0;
    put_back(buffer);
}

struct chunk span_chunk(struct span span)
{
    const struct buffer *buffer = span_buffer(span);
    struct chunk chunk = {.fd = -1, .length = extent_length(span.extent)};

    g_assert(buffer || !span.backing);
    if (buffer && buffer->block) {
        chunk.data = buffer->block + span.offset;
    } else if (buffer) {
        chunk.fd = buffer->slot.fd;
        chunk.offset = buffer->slot.offset + span.offset;
    }
    return chunk;
}

/* Gives each of `buffers` a slot that holds its bytes, or none of them. */
static TASK_FN int copy_to_disk(struct shelf *shelf, struct buffer **buffers, size_t count)
{
    struct slot slots[SPILL_BATCH];
    struct disk_io ios[SPILL_BATCH];
    size_t taken = 0;
    int result = 0;

    for (; taken < count && (result = spill_take(shelf->spill, &slots[taken])) == 0; taken++)
        ios[taken] = (struct disk_io){slots[taken].fd, slots[taken].offset, buffers[taken]->block,
                                      buffers[taken]->length};
    if (result == 0)
        result = disk_write(ios, count);
    for (size_t i = 0; i < taken; i++) {
        if (result == 0)
            buffers[i]->slot = slots[i];
        else
            spill_give(shelf->spill, slots[i]);
    }
    return result;
}

static TASK_FN int move_batch(struct shelf *shelf)
{
    struct buffer *batch[SPILL_BATCH];
    size_t count = MIN(shelf->leaving.length, SPILL_BATCH);

    for (size_t i = 0; i < count; i++) {
        batch[i] = g_queue_peek_head(&shelf->leaving);
        batch[i]->moving = true;
        backing_ref(&batch[i]->backing);
        enqueue(batch[i], NULL);
    }
    shelf->moving = count;
    int result = copy_to_disk(shelf, batch, count);

    shelf->moving = 0;
    for (size_t i = 0; i < count; i++) {
        batch[i]->moving = false;
        put_back(batch[i]);
        backing_unref(&batch[i]->backing);
    }
    return note_disk_result(shelf, result);
}

static TASK_FN int move_leavers(void *arg)
{
    struct shelf *shelf = arg;

    while (shelf->leaving.length > 0 && move_batch(shelf) == 0)
        continue;
    while (shelf->leaving.length > 0)
        put_back(g_queue_peek_head(&shelf->leaving));
    return 0;
}

/* While writers hold little that is not being sent, the pool is full of blocks that will soon come
 * back by themselves. */
static bool should_leave(const struct buffer *buffer, enum pool_use use, int64_t now)
{
    const struct shelf *shelf = buffer->shelf;

    return now - buffer->last_used > IDLE_TIME ||
           (use != POOL_AHEAD && shelf->resting.length > shelf->capacity / 4);
}

static void start_mover(struct shelf *shelf)
{
    if (shelf->leaving.length > 0 && g_queue_is_empty(&shelf->mover.children))
        task_group_spawn(&shelf->mover, move_leavers, shelf);
}

void shelf_evict(struct shelf *shelf, enum pool_use use, size_t missing)
{
    int64_t now = g_get_monotonic_time();
    struct buffer *oldest;

    if (now < shelf->retry_at)
        return;
    while (shelf->leaving.length + shelf->moving < missing &&
           (oldest = g_queue_peek_head(&shelf->resting)) && should_leave(oldest, use, now))
        enqueue(oldest, &shelf->leaving);
    start_mover(shelf);
}

int shelf_empty(struct shelf *shelf)
{
    while (shelf->resting.head && g_get_monotonic_time() >= shelf->retry_at)
        enqueue(shelf->resting.head->data, &shelf->leaving);
    start_mover(shelf);
    return shelf->held == 0 ? 0 : shelf->disk_error ?: -EAGAIN;
}

void shelf_pack(struct shelf *shelf, struct pack *pack)
{
    spill_pack(shelf->spill, pack);
}

struct buffer *buffer_pack(struct shelf *shelf, struct buffer *buffer, struct pack *pack)
{
    uint64_t offset = pack_number(pack, buffer ? buffer->slot.offset : 0);

    buffer = buffer ?: buffer_new(shelf, NULL, spill_adopt(shelf->spill, offset));
    PACK(pack, buffer->length);
    PACK(pack, buffer->unsent);
    PACK(pack, buffer->crc32c);
    PACK(pack, buffer->fate);
    if (pack_reads(pack))
        metrics.unsent_bytes += buffer->unsent;
    return buffer;
}

void shelf_limit(struct shelf *shelf, size_t count)
{
    shelf->limit = count;
}

bool shelf_admits(const struct shelf *shelf, size_t count)
{
    return shelf->held + count <= shelf->limit;
}

bool shelf_leaves_room(const struct shelf *shelf, size_t count)
{
    return shelf->held + count <= shelf->capacity;
}

static int error_if_only_the_disk_can_help(void *arg, size_t count)
{
    const struct shelf *shelf = arg;
    bool under_way = shelf->pinned + shelf->moving + shelf->leaving.length > 0;

    return under_way || shelf_leaves_room(shelf, count) ? 0 : shelf->disk_error;
}

int shelf_wait_for_room(struct shelf *shelf, size_t count)
{
    return pool_wait_unless(shelf->pool, POOL_WRITE, count, error_if_only_the_disk_can_help, shelf);
}

int shelf_throttle(struct shelf *shelf, size_t headroom)
{
    if (shelf->unthrottled < POOL_BLOCK && pool_favours_writers(shelf->pool))
        return 0;

    int result = shelf_wait_for_room(shelf, headroom);

    shelf->unthrottled = 0;
    return result;
}

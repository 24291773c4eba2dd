#include "read/cache/fill.h"

#include <errno.h>
#include <sys/statvfs.h>

#include "base/crc32c.h"
#include "base/metrics.h"
#include "read/cache/directory.h"
#include "read/cache/state.h"

/* Filling takes half of read-ahead's memory, in at least so many steps. */
#define FEWEST_STEPS 16
/* For so long after a program has read, filling has a quarter of that and of its connections. */
#define READER_LINGERS (300 * MILLISECOND)

struct look {
    const struct cache_entry *entry;
    uint64_t start, end;
    struct cache_holding found;
    bool pinned; /* for pin_segments */
};

static int count_segments(void *arg)
{
    struct look *look = arg;
    const struct cache_entry *entry = look->entry;
    g_auto(descriptor) root = cache_directory_open(entry->cache->path);

    for (uint64_t at = look->start; root >= 0 && at < look->end; at += SEGMENT_SIZE) {
        bool pinned = false;
        size_t count = segment_count(root, &entry->key, at, entry->object->size, &pinned);

        look->found.cached += count;
        look->found.pinned += pinned ? count : 0;
    }
    return 0;
}

static TASK_FN struct cache_holding holding_within(const struct cache_entry *entry, uint64_t start,
                                                   uint64_t end)
{
    struct look look = {entry, start, end};

    task_offload(count_segments, &look);
    return look.found;
}

struct cache_holding cache_holding(struct cache_entry *entry)
{
    return holding_within(entry, 0, entry->object->size);
}

static int pin_segments(void *arg)
{
    const struct look *look = arg;
    g_auto(descriptor) root = cache_directory_open(look->entry->cache->path);

    for (uint64_t at = 0; root >= 0 && at < look->entry->object->size; at += SEGMENT_SIZE)
        segment_pin(root, &look->entry->key, at, look->pinned);
    return 0;
}

void cache_pin(struct cache_entry *entry, bool pinned)
{
    task_offload(pin_segments, &(struct look){entry, .pinned = pinned});
}

struct filling {
    struct cache_entry *entry;
    unsigned connections;
    uint64_t *progress;
    struct task_group steps;
    uint32_t crc32c; /* of the steps that have ended, as if all else were zeros */
    bool has_skipped;
};

struct step {
    struct filling *filling;
    uint64_t offset;
    size_t length;
};

static size_t memory_for_filling(const struct cache *cache)
{
    return pool_capacity(cache->pool, POOL_AHEAD) / 2;
}

static bool has_turn(struct cache *cache, unsigned connections, size_t length)
{
    int64_t now = g_get_monotonic_time();

    if (metrics.bytes_read != cache->bytes_read_seen)
        cache->reader_seen_at = now;
    cache->bytes_read_seen = metrics.bytes_read;

    unsigned share = now - cache->reader_seen_at < READER_LINGERS ? 4 : 1;

    return cache->steps_filling == 0 ||
           (cache->steps_filling < connections / share &&
            cache->bytes_filling + length <= memory_for_filling(cache) / share);
}

static TASK_FN int run_step(void *arg)
{
    g_autofree struct step *step = arg;
    struct filling *filling = step->filling;
    struct cache *cache = filling->entry->cache;
    uint32_t crc32c = 0;
    int result = cache_take_step(filling->entry, step->offset, step->length, true, &crc32c);

    filling->crc32c ^=
        crc32c_combine(crc32c, 0, filling->entry->object->size - step->offset - step->length);
    *filling->progress += result == 0 ? step->length : 0;
    cache->steps_filling--;
    cache->bytes_filling -= pool_blocks_for(step->length) * POOL_BLOCK;
    waitq_wake_one(&cache->step_filled);
    return result;
}

static TASK_FN int start_step(struct filling *filling, uint64_t offset, size_t length)
{
    struct cache *cache = filling->entry->cache;
    size_t memory = pool_blocks_for(length) * POOL_BLOCK;

    while (!has_turn(cache, filling->connections, memory))
        if (waitq_wait(&cache->step_filled, READER_LINGERS) == -ECANCELED)
            return -ECANCELED;
    cache->steps_filling++;
    cache->bytes_filling += memory;
    task_group_spawn(&filling->steps, run_step,
                     g_memdup2(&(struct step){filling, offset, length}, sizeof(struct step)));
    return filling->steps.error;
}

static TASK_FN int fill_segment(struct filling *filling, uint64_t start)
{
    uint64_t end = MIN(start + SEGMENT_SIZE, filling->entry->object->size);
    size_t stride =
        MAX(memory_for_filling(filling->entry->cache) / FEWEST_STEPS / POOL_BLOCK, 1) * POOL_BLOCK;
    int result = task_cancelled() ? -ECANCELED : 0;

    if (holding_within(filling->entry, start, end).cached == end - start) {
        filling->has_skipped = true;
        *filling->progress += end - start;
        return result;
    }
    for (uint64_t at = start; at < end && result == 0; at += stride)
        result = start_step(filling, at, MIN(stride, end - at));
    return result;
}

int cache_fill(struct cache_entry *entry, unsigned connections, uint64_t *progress)
{
    struct filling filling = {entry, connections, progress};
    int result = 0;

    for (uint64_t at = 0; at < entry->object->size && result == 0; at += SEGMENT_SIZE)
        result = fill_segment(&filling, at);
    result = task_group_join(&filling.steps) ?: result;
    if (result == 0 && !filling.has_skipped)
        result = cache_check_steps(entry, filling.crc32c);
    return result ?: cache_holding(entry).cached < entry->object->size ? -ENOSPC : 0;
}

uint64_t cache_footprint(uint64_t size)
{
    uint64_t segments = (size + SEGMENT_SIZE - 1) / SEGMENT_SIZE;

    return (size + CACHE_BLOCK - 1) / CACHE_BLOCK * CACHE_BLOCK + segments * SEGMENT_TABLE_SIZE;
}

struct room_survey {
    const struct cache *cache;
    struct cache_room room;
};

static int survey_room(void *arg)
{
    struct room_survey *survey = arg;
    const struct cache *cache = survey->cache;
    g_auto(descriptor) root = cache_directory_make(cache->path);
    struct statvfs disk;

    survey->room.under_cap =
        cache->cap == SPACE_UNLIMITED ? cache->cap : MAX(cache->cap - space_pinned(cache->path), 0);
    if (root >= 0 && fstatvfs(root, &disk) == 0)
        survey->room.on_disk = (uint64_t)disk.f_bavail * disk.f_frsize;
    return 0;
}

struct cache_room cache_room(struct cache *cache)
{
    struct room_survey survey = {cache};

    task_offload(survey_room, &survey);
    return survey.room;
}

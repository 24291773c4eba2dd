#include "store/gcs/api/layout.h"

#define REFRESH_INTERVAL (30 * SECOND)

void layout_locate(struct layout *layout, const char *type, const char *location,
                   const char *only_place)
{
    /* A zonal bucket's location is its region. A dual region is placed too, but in two places. */
    const char *place = only_place ?: location ?: "";

    layout->zonal = g_ascii_strcasecmp(type ?: "", "zone") == 0;
    if (g_strlcpy(layout->location, place, sizeof layout->location) >= sizeof layout->location)
        *layout->location = '\0';
}

/* A task of its own, so that a caller who is cancelled does not fail the others. */
static TASK_FN int look_up(void *arg)
{
    struct layout_cache *cache = arg;
    struct layout layout = {0};

    cache->known = cache->fetch(cache->arg, &layout) == 0;
    if (cache->known)
        cache->layout = layout;
    cache->fetching = false;
    waitq_wake_all(&cache->fetched);
    return 0;
}

void layout_prefetch(struct layout_cache *cache)
{
    if (cache->known || cache->fetching)
        return;
    cache->fetching = true;
    task_group_spawn(&cache->lookups, look_up, cache);
}

int layout_get(struct layout_cache *cache, struct layout *layout)
{
    layout_prefetch(cache);

    int result = cache->known ? 0 : waitq_wait(&cache->fetched, FOREVER);

    *layout = cache->layout;
    return result;
}

struct layout layout_peek(struct layout_cache *cache)
{
    int64_t now = cache->known ? 0 : g_get_monotonic_time();

    if (!cache->known && now >= cache->next_peek) {
        cache->peek_interval = CLAMP(2 * cache->peek_interval, SECOND, 10 * MINUTE);
        cache->next_peek = now + cache->peek_interval;
        layout_prefetch(cache);
    }
    return cache->layout;
}

void layout_await(struct layout_cache *cache, int64_t patience)
{
    if (cache->fetching)
        waitq_wait(&cache->fetched, patience);
}

int layout_refresh(struct layout_cache *cache)
{
    if (cache->known || g_get_monotonic_time() < cache->next_refresh)
        return 0;

    struct layout layout;
    int result = layout_get(cache, &layout);

    if (result == 0)
        cache->next_refresh = g_get_monotonic_time() + REFRESH_INTERVAL;
    return result;
}

void layout_cache_clear(struct layout_cache *cache)
{
    task_group_cancel(&cache->lookups);
    task_group_join(&cache->lookups);
}

#include "write/gaps.h"

/* Past so many they become one, so that a writer that ignores errors cannot fill memory. */
#define MOST_GAPS 1024

/* Its first reference is never given back. */
static struct backing nothing = {.references = 1};

static void mark(struct map *map, struct extent extent)
{
    map_set(map, (struct span){extent, &nothing, extent.start});
}

void gaps_add(struct gaps *gaps, struct extent failed, int error)
{
    gaps->map = gaps->map ?: map_new((struct extent){0, UINT64_MAX});
    gaps->error = error;
    mark(gaps->map, failed);
    if (gaps->map->count > MOST_GAPS)
        mark(gaps->map, map_hull(gaps->map, &nothing).extent);
}

void gaps_remove(struct gaps *gaps, struct extent mended)
{
    if (!gaps->map)
        return;
    map_set(gaps->map, (struct span){.extent = mended});
    if (gaps->map->count == 0) {
        map_free(gaps->map);
        *gaps = (struct gaps){0};
    }
}

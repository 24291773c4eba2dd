#include "store/late_hash.h"

#include <errno.h>

#define MOST_STATS 4
#define FIRST_PAUSE (50 * MILLISECOND)

/* Waits for a description whose hash is `crc32c` or, if not `equal`, is not. */
static TASK_FN int await_hash(struct store *store, const struct object *object, uint32_t crc32c,
                              bool equal, struct object **current)
{
    AUTO(object) latest = object_ref(object);

    for (unsigned stats = 0; (latest->crc32c == crc32c) != equal; stats++) {
        if (stats == MOST_STATS || !store_checks_ranges(store))
            return -EBADMSG;
        g_clear_pointer(&latest, object_unref);

        int result = stats > 0 ? task_sleep(FIRST_PAUSE << (stats - 1)) : 0;

        result = result ?: store_stat(store, object->name, &latest);
        if (result == -ECANCELED)
            return result;
        if (result != 0 || !object_same_version(latest, object) || !latest->has_crc32c)
            return -EBADMSG;
    }
    if (current)
        *current = object_ref(latest);
    return 0;
}

int store_confirm_crc32c(struct store *store, const struct object *object, uint32_t crc32c,
                         struct object **current)
{
    return await_hash(store, object, crc32c, true, current);
}

int store_await_other_crc32c(struct store *store, const struct object *object)
{
    return await_hash(store, object, object->crc32c, false, NULL);
}

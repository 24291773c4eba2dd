/* The hidden directory of parts: naming them, and collecting those left behind. */
#include <errno.h>

#include "base/random_id.h"
#include "base/sync.h"
#include "store/change.h"
#include "store/scan.h"

#define WEEK_IN_SECONDS (7 * 24 * 60 * 60L)
#define DELETES_AT_ONCE 8

struct leftover {
    struct store *store;
    struct object *object;
};

char *store_scratch_name(void)
{
    struct random_id id = random_id_new();

    return g_strconcat(STORE_SCRATCH_DIR "/", id.text, NULL);
}

static TASK_FN int delete_leftover(void *arg)
{
    g_autofree struct leftover *leftover = arg;
    int result = store_delete(leftover->store, leftover->object);

    return result == -ESTALE ? 0 : result;
}

static TASK_FN int delete_old(struct store *store, const GPtrArray *objects)
{
    struct task_group deletes = {.limit = DELETES_AT_ONCE};
    time_t cutoff = time(NULL) - WEEK_IN_SECONDS;

    for (unsigned i = 0; i < objects->len && deletes.error == 0; i++) {
        struct leftover leftover = {store, objects->pdata[i]};
        time_t updated = leftover.object->updated.tv_sec;

        /* A time of 0 is one that the server did not give. */
        if (updated > 0 && updated < cutoff)
            task_group_spawn_in_turn(&deletes, delete_leftover,
                                     g_memdup2(&leftover, sizeof leftover));
    }
    return task_group_join(&deletes);
}

int store_collect_scratch(struct store *store)
{
    SCAN(scan, store, .prefix = STORE_SCRATCH_DIR "/", .recursive = true);
    int result = 0;

    while (result == 0 && scan_next(&scan))
        result = delete_old(store, scan.page.objects);
    return result ?: scan.result;
}

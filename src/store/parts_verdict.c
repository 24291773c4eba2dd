#include "store/parts_verdict.h"

#include <errno.h>

#include "base/log.h"
#include "store/backend.h"

void parts_note_sample(struct store *store, const struct object *made)
{
    store->parts.has_sample = true;
    store->parts.sample_suits = !made->retained && store_suits_concat(store, made);
}

int parts_forgo_if_denied(struct store *store, int result)
{
    if (result == -EACCES) {
        store->parts.known = true;
        store->parts.allowed = false;
    }
    return result;
}

static TASK_FN int delete_probe(void *arg)
{
    struct store *store = arg;
    AUTO(object) probe = g_steal_pointer(&store->parts.probe);

    parts_forgo_if_denied(store, store_delete(store, probe));
    return 0;
}

/* No writer waits for the deletion. */
static TASK_FN int upload_probe(struct store *store, const char *name)
{
    AUTO(object) probe = NULL;
    int result =
        store_upload(store, &(struct store_target){.name = name}, &(struct store_body){0}, &probe);

    if (result == 0 && !probe->retained) {
        store->parts.probe = g_steal_pointer(&probe);
        task_group_spawn(&store->parts.cleanup, delete_probe, store);
    }
    return result;
}

static TASK_FN int judge_by_sample(struct store *store, const char *name, bool *allowed)
{
    int result = store->parts.has_sample ? 0 : upload_probe(store, name);

    *allowed = store->parts.sample_suits;
    if (result == 0 && !*allowed)
        log_info("new objects of bucket %s have a cold class, a hold or a retention period, so "
                 "not uploading in parallel parts",
                 store->service.bucket);
    return result;
}

int parts_ask_bucket(struct store *store, bool *allowed)
{
    return store->rights.may_not_examine ? -EACCES : store->operations->suits_parts(store, allowed);
}

static TASK_FN int judge(struct store *store, bool *allowed)
{
    int result = store->operations->learn(store);

    if (result < 0 || !capabilities_of(store).concats)
        return result;
    /* Another file may lie where the caller has more rights. */
    if (!store_can_scratch(store))
        return -EACCES;

    g_autofree char *part = store_scratch_name(store);

    /* A long prefix may leave no room for the name of a part. */
    result = store_check_name(store, part) ?: parts_ask_bucket(store, allowed);
    return result == -EACCES ? judge_by_sample(store, part, allowed) : result;
}

static TASK_FN void look_up(struct store *store)
{
    struct parts_verdict *parts = &store->parts;
    bool allowed = false;
    int result = judge(store, &allowed);

    if (result != -ECANCELED)
        parts->lookups++;
    if (result == 0 && !parts->known) {
        parts->known = true;
        parts->allowed = allowed;
    }
}

bool store_can_concat(struct store *store)
{
    struct parts_verdict *parts = &store->parts;
    unsigned lookups = parts->lookups;

    if (!parts->known && task_semaphore_acquire(&parts->turn) == 0) {
        if (!parts->known && parts->lookups == lookups)
            look_up(store);
        task_semaphore_release(&parts->turn);
    }
    return parts->allowed && capabilities_of(store).concats;
}

void parts_verdict_clear(struct parts_verdict *parts)
{
    task_group_cancel(&parts->cleanup);
    task_group_join(&parts->cleanup);
}

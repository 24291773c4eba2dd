/* Makes a deferred change in the bucket, in a way that may be repeated after a crash. */
#include <errno.h>

#include "store/dirs.h"
#include "write/deferred.h"
#include "write/merge.h"

/* How often another client may change an object's metadata under one upload. */
#define PUT_TRIES 8

/* Finding nothing is a success. */
static TASK_FN int look(struct store *store, const char *name, struct object **object)
{
    int result = store_stat(store, name, object);

    return result == -ENOENT ? 0 : result;
}

static int64_t generation_of(const struct object *object)
{
    return object ? object->generation : 0;
}

/* For when `found` is not what the change expected to replace. */
static int accept_if_ours(const struct deferred *change, const struct object *found,
                          struct object **made)
{
    if (!found || found->size != change->size || !found->has_crc32c ||
        found->crc32c != change->crc32c)
        return -ESTALE;
    *made = object_ref(found);
    return 0;
}

static TASK_FN int upload(struct store *store, const struct delivery *delivery,
                          const struct object *replaced, struct object **made)
{
    const struct deferred *change = delivery->change;
    const struct object *like = change->inherits ? replaced : NULL;
    g_autoptr(GPtrArray) metadata = metadata_merge(like, change->metadata);
    struct store_target target = {change->name, replaced, like, (pairs)metadata->pdata};
    struct chunk chunk = {.fd = delivery->content_fd, .length = change->size};
    struct store_body body = {&chunk, chunk.length > 0, change->crc32c};

    return store_upload(store, &target, &body, made);
}

static TASK_FN int put(struct store *store, const struct delivery *delivery, struct object **made)
{
    const struct deferred *change = delivery->change;
    int result = delivery->in_doubt ? -ESTALE : upload(store, delivery, delivery->replaced, made);

    for (int tries = 0; result == -ESTALE && tries < PUT_TRIES; tries++) {
        AUTO(object) found = NULL;

        result = look(store, change->name, &found);
        if (result < 0)
            return result;
        if (generation_of(found) != change->replaces)
            return accept_if_ours(change, found, made);
        result = upload(store, delivery, found, made);
    }
    return result;
}

static TASK_FN int erase(struct store *store, const struct delivery *delivery)
{
    AUTO(object) found = NULL;

    if (!delivery->in_doubt)
        return store_delete(store, delivery->replaced);

    int result = look(store, delivery->change->name, &found);

    /* Any other generation is taken to have come after the deletion. */
    if (result < 0 || !found || found->generation != delivery->change->replaces)
        return result;
    return store_delete(store, found);
}

/* Two clients that make one directory do not conflict. */
static TASK_FN int make_dir(struct store *store, const struct delivery *delivery,
                            struct object **made)
{
    const struct deferred *change = delivery->change;
    g_autoptr(GPtrArray) metadata = metadata_merge(NULL, change->metadata);
    int result =
        store_make_dir(store, change->name, (pairs)metadata->pdata, change->needs_marker, made);

    if (result != -ESTALE)
        return result;
    result = look(store, change->name, made);
    if (result == 0 && !*made && change->needs_marker)
        result = upload(store, delivery, NULL, made);
    return result == -ESTALE ? 0 : result;
}

static TASK_FN int move(struct store *store, const struct delivery *delivery, struct object **made)
{
    const struct deferred *change = delivery->change;
    AUTO(object) source = NULL;
    AUTO(object) found = NULL;

    if (!delivery->in_doubt)
        return store_move(store, delivery->source, change->name, delivery->replaced, made);

    int result = look(store, change->from, &source) ?: look(store, change->name, &found);

    if (result < 0)
        return result;
    if (!source || source->generation != change->source)
        return accept_if_ours(change, found, made);
    if (generation_of(found) == change->replaces)
        return store_move(store, source, change->name, found, made);
    /* A move by copying may have stopped between its two steps. */
    return accept_if_ours(change, found, made) ?: store_delete(store, source);
}

int deferred_deliver(struct store *store, const struct delivery *delivery, struct object **made)
{
    switch (delivery->change->kind) {
    case DEFERRED_PUT:
        return put(store, delivery, made);
    case DEFERRED_DELETE:
        return erase(store, delivery);
    case DEFERRED_MKDIR:
        return make_dir(store, delivery, made);
    default:
        return move(store, delivery, made);
    }
}

int deferred_confirm(struct store *store, const struct deferred *change, struct object **made)
{
    AUTO(object) found = NULL;
    int result = look(store, change->name, &found) ?: accept_if_ours(change, found, made);

    return result == -ESTALE ? -EBADMSG : result;
}

/* Makes a change in the bucket, in a way that may be repeated after a crash. */
#include <errno.h>

#include "fs/attr/metadata.h"
#include "fs/write_back/change.h"
#include "store/dirs.h"

/* How often another client may change an object's metadata under one upload. */
#define PUT_TRIES 8

/* Finding nothing is a success. */
static TASK_FN int look(struct store *store, const char *name, struct object **object)
{
    int result = store_stat(store, name, object);

    return result == -ENOENT ? 0 : result;
}

static bool might_have_made(const struct attempt *attempt, const struct object *found)
{
    for (const GSList *link = attempt->earlier; link; link = link->next)
        if (((const struct change *)link->data)->size == found->size)
            return true;
    return attempt->change->size == found->size;
}

/* Looks at the change's name. Some servers keep no CRC32C, by which we know our own work. */
static TASK_FN int look_closely(struct store *store, const struct attempt *attempt,
                                struct object **object)
{
    AUTO(object) found = NULL;
    int result = look(store, attempt->change->name, &found);

    if (found && !found->has_crc32c && !found->unfinalized && might_have_made(attempt, found) &&
        !version_equal(found->version, attempt->change->replaces))
        return store_sum(store, found, object);
    *object = g_steal_pointer(&found);
    return result;
}

static bool has_content_of(const struct object *found, const struct change *change)
{
    return found && found->size == change->size && found->has_crc32c &&
           found->crc32c == change->crc32c;
}

static bool may_replace(const struct attempt *attempt, const struct object *found)
{
    for (const GSList *link = attempt->earlier; link; link = link->next)
        if (has_content_of(found, link->data))
            return true;
    return version_equal(object_version(found), attempt->change->replaces);
}

/* For when `found` is not what the change expected to replace. */
static int accept_if_ours(const struct change *change, const struct object *found,
                          struct object **made)
{
    if (!has_content_of(found, change))
        return -ESTALE;
    *made = object_ref(found);
    return 0;
}

static TASK_FN int upload(struct store *store, const struct attempt *attempt,
                          const struct object *replaced, struct object **made)
{
    const struct change *change = attempt->change;
    const struct object *like = change->inherits ? replaced : NULL;
    g_autoptr(GPtrArray) metadata = metadata_merge(like, change->metadata);
    struct store_target target = {change->name, replaced, like, (pairs)metadata->pdata};
    struct chunk chunk = {.fd = attempt->content_fd, .length = change->size};
    struct store_body body = {&chunk, chunk.length > 0, change->crc32c};

    return store_upload(store, &target, &body, made);
}

static TASK_FN int put(struct store *store, const struct attempt *attempt, struct object **made)
{
    const struct change *change = attempt->change;
    int result = attempt->in_doubt ? -ESTALE : upload(store, attempt, attempt->replaced, made);

    for (int tries = 0; result == -ESTALE && tries < PUT_TRIES; tries++) {
        AUTO(object) found = NULL;

        result = look_closely(store, attempt, &found);
        if (result < 0)
            return result;
        if (!may_replace(attempt, found))
            return accept_if_ours(change, found, made);
        result = upload(store, attempt, found, made);
    }
    return result;
}

static TASK_FN int erase(struct store *store, const struct attempt *attempt)
{
    AUTO(object) found = NULL;

    if (!attempt->in_doubt)
        return store_delete(store, attempt->replaced);

    int result = look(store, attempt->change->name, &found);

    /* Any other version is taken to have come after the deletion. */
    if (result < 0 || !found || !version_equal(found->version, attempt->change->replaces))
        return result;
    return store_delete(store, found);
}

/* Two clients that make one directory do not conflict. */
static TASK_FN int make_dir(struct store *store, const struct attempt *attempt,
                            struct object **made)
{
    const struct change *change = attempt->change;
    g_autoptr(GPtrArray) metadata = metadata_merge(NULL, change->metadata);
    int result =
        store_make_dir(store, change->name, (pairs)metadata->pdata, change->needs_marker, made);

    if (result != -ESTALE)
        return result;
    result = look(store, change->name, made);
    if (result == 0 && !*made && change->needs_marker)
        result = upload(store, attempt, NULL, made);
    return result == -ESTALE ? 0 : result;
}

static TASK_FN int move(struct store *store, const struct attempt *attempt, struct object **made)
{
    const struct change *change = attempt->change;
    AUTO(object) source = NULL;
    AUTO(object) found = NULL;

    if (!attempt->in_doubt)
        return store_move(store, attempt->source, change->name, attempt->replaced, made);

    int result = look(store, change->from, &source) ?: look_closely(store, attempt, &found);

    if (result < 0)
        return result;
    if (!source || !version_equal(source->version, change->source))
        return accept_if_ours(change, found, made);
    if (version_equal(object_version(found), change->replaces))
        return store_move(store, source, change->name, found, made);
    /* A move by copying may have stopped between its two steps. */
    return accept_if_ours(change, found, made) ?: store_delete(store, source);
}

int change_send(struct store *store, const struct attempt *attempt, struct object **made)
{
    switch (attempt->change->kind) {
    case CHANGE_PUT:
        return put(store, attempt, made);
    case CHANGE_DELETE:
        return erase(store, attempt);
    case CHANGE_MKDIR:
        return make_dir(store, attempt, made);
    default:
        return move(store, attempt, made);
    }
}

int change_confirm(struct store *store, const struct change *change, struct object **made)
{
    AUTO(object) found = NULL;
    int result = look_closely(store, &(struct attempt){change}, &found)
                     ?: accept_if_ours(change, found, made);

    return result == -ESTALE ? -EBADMSG : result;
}

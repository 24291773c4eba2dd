#include "store/change.h"

#include <errno.h>

#include "store/backend.h"
#include "store/gcs/json/json.h"
#include "store/gcs/json/objects.h"

/* What comes before every change that gives an object `name`. */
static TASK_FN int begin(struct store *store, const char *name)
{
    return store_check_name(store, name) ?: layout_refresh(&store->layout);
}

static bool is_zonal(const struct store *store)
{
    return store->layout.layout.zonal;
}

/* For a change that a Rapid bucket does not offer. */
static TASK_FN int begin_unless_zonal(struct store *store, const char *name)
{
    return begin(store, name) ?: is_zonal(store) ? -EOPNOTSUPP : 0;
}

/* Takes the result of such a change. If it was made in ignorance of the layout and refused, the
 * layout may be the reason. */
static TASK_FN int reconsider(struct store *store, int result)
{
    return result == -EIO && rapid_detect(&store->rapid, &store->layout) ? -EOPNOTSUPP : result;
}

static int stop_composing_if_denied(struct store *store, int result)
{
    if (result == -EACCES) {
        store->composing.known = true;
        store->composing.allowed = false;
    }
    return result;
}

int store_upload(struct store *store, const struct store_target *target,
                 const struct store_body *body, struct object **made)
{
    int result = begin_unless_zonal(store, target->name)
                     ?: reconsider(store, api_upload(&store->api, target, body, made));
    bool is_part = g_str_has_prefix(target->name, STORE_SCRATCH_DIR "/");

    if (result == -EOPNOTSUPP)
        return rapid_upload(&store->rapid, target, body, made);
    return is_part ? stop_composing_if_denied(store, result) : result;
}

int store_stream_open(struct store *store, const struct store_target *target,
                      struct store_stream **stream)
{
    return begin_unless_zonal(store, target->name)
               ?: reconsider(store, api_stream_open(&store->api, target, stream));
}

static TASK_FN void look_up_composing(struct store *store)
{
    struct composing *composing = &store->composing;
    g_autofree char *part = store_scratch_name();
    /* A long prefix may leave no room for the name of a part. */
    int result = begin(store, part);
    bool allowed = result == 0 && !is_zonal(store);

    if (allowed)
        result = api_suits_parts(&store->api, &allowed);
    if (result != -ECANCELED)
        composing->lookups++;
    if (result == 0 && !composing->known) {
        composing->known = true;
        composing->allowed = allowed;
    }
}

bool store_can_compose(struct store *store)
{
    struct composing *composing = &store->composing;
    unsigned lookups = composing->lookups;

    if (!composing->known && task_semaphore_acquire(&composing->turn) == 0) {
        if (!composing->known && composing->lookups == lookups)
            look_up_composing(store);
        task_semaphore_release(&composing->turn);
    }
    return composing->allowed && !is_zonal(store);
}

static bool property_is_plain(const struct object *object, const char *key, const char *plain)
{
    const char *value = pairs_get(object->properties, key);

    return !value || !*value || g_ascii_strcasecmp(value, plain) == 0;
}

bool store_is_composable(const struct store *store, const struct object *object)
{
    return object->has_crc32c && property_is_plain(object, "contentEncoding", "identity") &&
           property_is_plain(object, "storageClass", "STANDARD") &&
           property_is_plain(object, "eventBasedHold", "false") &&
           property_is_plain(object, "temporaryHold", "false");
}

int store_compose(struct store *store, const struct store_target *target,
                  const struct object *const *sources, size_t count, bool consume,
                  struct object **made)
{
    int result =
        begin_unless_zonal(store, target->name)
            ?: reconsider(store, api_compose(&store->api, target, sources, count, consume, made));

    return stop_composing_if_denied(store, result);
}

int store_copy(struct store *store, const struct object *source, const struct store_target *target,
               struct object **made)
{
    return begin_unless_zonal(store, target->name)
               ?: reconsider(store, api_copy(&store->api, source, target, made));
}

/* The source is read afresh, so that the copy keeps someone else's change of its metadata. */
static TASK_FN int copy_and_delete(struct store *store, const struct object *source,
                                   const char *name, const struct object *replaces,
                                   struct object **moved)
{
    AUTO(object) now = NULL;
    AUTO(object) copy = NULL;
    int result = api_stat(&store->api, source->name, &now);

    if (result == -ENOENT || (result == 0 && now->generation != source->generation))
        return -ESTALE;
    if (result < 0)
        return result;

    struct store_target target = {name, replaces, .like = now, .metadata = now->metadata};

    result = api_copy(&store->api, now, &target, &copy);
    if (result < 0)
        return result;
    /* Whatever has replaced the source meanwhile is taken to have come after the move. */
    result = api_delete(&store->api, now);
    if (result < 0 && result != -ESTALE)
        return result;
    *moved = g_steal_pointer(&copy);
    return 0;
}

int store_move(struct store *store, const struct object *source, const char *name,
               const struct object *replaces, struct object **moved)
{
    int result = begin(store, name);

    if (result == 0 && is_zonal(store))
        return rapid_move(&store->rapid, source, name, replaces, false, moved);
    if (result == 0 && store->move_by_copy)
        return copy_and_delete(store, source, name, replaces, moved);
    return result ?: api_move(&store->api, source, name, replaces, moved);
}

int store_patch(struct store *store, const struct object *object, GHashTable *changes,
                struct object **patched)
{
    int result = layout_refresh(&store->layout);

    if (result == 0 && is_zonal(store))
        return rapid_patch(&store->rapid, object, changes, patched);
    return result ?: api_patch(&store->api, object, changes, patched);
}

int store_delete(struct store *store, const struct object *object)
{
    return layout_refresh(&store->layout) ?: api_delete(&store->api, object);
}

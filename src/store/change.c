#include "store/change.h"

#include <errno.h>
#include <string.h>

#include "base/units.h"
#include "store/backend.h"
#include "store/fingerprint.h"
#include "store/retype.h"

/* What comes before every change that gives an object `name`. */
static TASK_FN int begin(struct store *store, const char *name)
{
    return store_check_name(store, name) ?: store->operations->learn(store);
}

int store_upload(struct store *store, const struct store_target *target,
                 const struct store_body *body, struct object **made)
{
    store_expect_writing(store, target->name);

    int result = begin(store, target->name) ?: store->operations->upload(store, target, body, made);

    if (result == 0 && !target->like)
        parts_note_sample(store, *made);
    return store_has_in_scratch(store, target->name) ? parts_forgo_if_denied(store, result)
                                                     : result;
}

bool store_suits_concat(const struct store *store, const struct object *object)
{
    return store->operations->suits_concat && store->operations->suits_concat(object);
}

int store_concat(struct store *store, const struct store_target *target,
                 const struct object *const *sources, size_t count, bool consume,
                 struct object **made)
{
    int result = begin(store, target->name);

    if (result < 0 || !capabilities_of(store).concats)
        return result ?: -EOPNOTSUPP;
    result = store->operations->concat(store, target, sources, count, consume, made);
    return parts_forgo_if_denied(store, result);
}

bool store_can_copy(struct store *store)
{
    store->operations->learn(store);
    return capabilities_of(store).copies;
}

int store_copy(struct store *store, const struct object *source, const struct store_target *target,
               struct object **made)
{
    int result = begin(store, target->name);

    if (result < 0 || !capabilities_of(store).copies)
        return result ?: -EOPNOTSUPP;
    return store->operations->copy(store, source, target, made);
}

/* A server may take two names for one key, as some do with a backslash or Unicode's two forms of a
 * letter. The copy has then landed on its source, which must not be deleted. */
static TASK_FN int remove_unless_copy(struct store *store, const struct object *source,
                                      const struct object *replaced, const struct object *copy)
{
    AUTO(object) now = NULL;
    int result = replaced && version_equal(replaced->version, source->version)
                     ? store->operations->stat(store, source->name, &now)
                     : 0;

    if (result < 0)
        return result == -ENOENT ? 0 : result;
    if (now && g_strcmp0(write_id_of(now), write_id_of(copy)) == 0)
        return 0;
    return store->operations->remove(store, source);
}

/* The source is read afresh, so that the copy keeps someone else's change of its metadata. */
static TASK_FN int copy_and_delete(struct store *store, const struct object *source,
                                   const char *name, const struct object *replaces,
                                   struct object **moved)
{
    AUTO(object) now = NULL;
    AUTO(object) copy = NULL;
    int result = store->operations->stat(store, source->name, &now);

    if (result == -ENOENT || (result == 0 && !object_same_version(now, source)))
        return -ESTALE;
    if (result < 0)
        return result;
    /* That answer may be the first to show what kind of bucket this is. */
    if (!capabilities_of(store).copies)
        return -EOPNOTSUPP;

    struct store_target target = {name, replaces, .like = now, .metadata = now->metadata};

    result = store->operations->copy(store, now, &target, &copy);
    if (result < 0)
        return result;
    /* Whatever has replaced the source meanwhile is taken to have come after the move. */
    result = remove_unless_copy(store, now, replaces, copy);
    if (result < 0 && result != -ESTALE)
        return result;
    *moved = g_steal_pointer(&copy);
    return 0;
}

static TASK_FN int move(struct store *store, const struct object *source, const char *name,
                        const struct object *replaces, struct object **moved)
{
    int result = begin(store, name);

    if (result < 0)
        return result;
    if (!store->operations->move)
        return copy_and_delete(store, source, name, replaces, moved);
    if (store->move_by_copy && capabilities_of(store).copies) {
        result = copy_and_delete(store, source, name, replaces, moved);
        if (result != -EOPNOTSUPP)
            return result;
    }
    return store->operations->move(store, source, name, replaces, moved);
}

int store_move(struct store *store, const struct object *source, const char *name,
               const struct object *replaces, struct object **moved)
{
    g_autofree char *old_name = g_strdup(source->name);
    int result = move(store, source, name, replaces, moved);

    if (result == 0)
        retype_moved(store, old_name, moved);
    return result;
}

int store_patch(struct store *store, const struct object *object, GHashTable *changes,
                struct object **patched)
{
    return store->operations->learn(store)
               ?: store->operations->patch(store, object, changes, patched);
}

int store_delete(struct store *store, const struct object *object)
{
    return store->operations->learn(store) ?: store->operations->remove(store, object);
}

size_t store_metadata_max(const struct store *store)
{
    return capabilities_of(store).metadata_max;
}

size_t store_metadata_size(const struct store *store, const char *key, const char *value)
{
    return store->operations->metadata_size ? store->operations->metadata_size(key, value)
                                            : strlen(key) + strlen(value);
}

bool store_made_before(const struct store *store, const struct object *object, int64_t moment)
{
    int64_t grain = capabilities_of(store).dates_in_seconds ? SECOND : MILLISECOND;

    return object->updated.tv_sec * SECOND + object->updated.tv_nsec / 1000 + grain <= moment;
}

bool store_may_keep_markers(const struct store *store)
{
    return capabilities_of(store).may_keep_markers;
}

bool store_patches_by_copy(const struct store *store)
{
    return capabilities_of(store).patches_by_copy;
}

bool store_honours(struct store *store, unsigned conditions)
{
    return !store->operations->conditions ||
           (store->operations->conditions(store) & conditions) == conditions;
}

const char *store_weakness_without(enum store_condition condition)
{
    switch (condition) {
    case CONDITION_CREATE:
        return "a new file may replace one that another machine makes at the same moment";
    case CONDITION_REPLACE:
        return "a commit may undo another machine's at the same moment";
    case CONDITION_PRESENT:
        return "a commit may bring back a file that another machine deletes at the same moment";
    case CONDITION_FINISH:
        return "a large file may replace what another machine writes at the same moment";
    case CONDITION_COPY:
        return "a rename or a change of attributes may replace what another machine writes at the "
               "same moment";
    case CONDITION_DELETE:
        return "a removal or a rename may delete what another machine writes at the same moment";
    default:
        return "uploads are checked by MD5, and reads may go unchecked";
    }
}

/* Copies on the server, which are also how an object is moved and how its metadata is changed. */

#include <errno.h>
#include <string.h>

#include "base/timestamp.h"
#include "base/units.h"
#include "store/attribute_keys.h"
#include "store/s3/client.h"

#define LARGEST_SINGLE_COPY (5 * GIB)

static TASK_FN int copy_at_once(struct s3 *s3, const struct object *source,
                                const struct store_target *target, struct object **made)
{
    S3_REQUEST(request, s3, "copy to", "PUT", target->name);
    S3_CREATION(creation);

    s3_creation_begin(&creation, s3, target);
    creation.content = fingerprint_of(source);
    s3_describe(&request, &creation);
    s3_add_header(request.headers, "x-amz-metadata-directive", "REPLACE");
    s3_add_copy_source(&request, source, true);
    request.expects = "CopyObjectResult";
    request.copies = source->size;

    int result = s3_create(&creation, &request, CONDITION_COPY, made);

    return result == -EIO && request.call.failure.status == 400 ? -EFBIG : result;
}

static bool was_made_in_parts(const struct object *object)
{
    return strchr(s3_etag_of(object) ?: "", '-') != NULL;
}

/* A plain copy's ETag is the MD5 of its bytes. If the target has that already, a mount that is
 * moving it the other way would delete it, as we delete our source. A copy in parts has another. */
static bool might_go_unnoticed(const struct object *source, const struct store_target *target)
{
    const struct object *old = target->replaces;

    return old && !g_str_equal(source->name, target->name) && old->size == source->size &&
           !was_made_in_parts(old) &&
           (was_made_in_parts(source) || version_equal(source->version, old->version));
}

/* Another tool's headers would not all come through our form of them, nor fit beside ours. With no
 * write id, a copy over equal bytes could not be told from its source. */
static bool is_better_left_as_it_is(const struct object *source, const struct store_target *target)
{
    return target->metadata == source->metadata && source->metadata && *source->metadata &&
           !write_id_of(source) && !target->from_history &&
           !version_equal(object_version(target->replaces), source->version);
}

/* `etag` is NULL if the reply was lost. A copy need not have its source's. */
static bool is_copy_of(const struct object *found, const struct object *source,
                       const struct store_target *target, const char *etag)
{
    if (etag)
        return version_equal(found->version, s3_version_of(etag));
    return !version_equal(found->version, object_version(target->replaces)) &&
           version_equal(found->metadata_version, source->metadata_version) &&
           fingerprint_matches(fingerprint_of(source), found);
}

static TASK_FN int copy_as_it_is(struct s3 *s3, const struct object *source,
                                 const struct store_target *target, struct object **made)
{
    S3_REQUEST(request, s3, "copy to", "PUT", target->name);
    AUTO(object) found = NULL;

    s3_add_storage(request.headers, source);
    s3_add_copy_source(&request, source, true);
    request.expects = "CopyObjectResult";
    request.copies = source->size;

    int result = s3_require(&request, target->replaces, CONDITION_COPY) ?: s3_run(&request);

    if (result == -ECANCELED || (result < 0 && !request.call.in_doubt))
        return result == -EIO && request.call.failure.status == 400 ? -EFBIG : result;

    int looked = s3_stat(&s3->store, target->name, &found);

    if (looked < 0 && looked != -ENOENT)
        return looked;
    if (!found || !is_copy_of(found, source, target, request.etag))
        return result ?: -ESTALE;
    *made = g_steal_pointer(&found);
    return 0;
}

/* -EFBIG asks for a copy in parts. A server may have a lower limit than Amazon's, and says so only
 * as a bad request. */
static TASK_FN int copy_whole(struct s3 *s3, const struct object *source,
                              const struct store_target *target, struct object **made)
{
    if (source->size > LARGEST_SINGLE_COPY || s3_is_special(target) ||
        might_go_unnoticed(source, target))
        return -EFBIG;

    int result = is_better_left_as_it_is(source, target) ? copy_as_it_is(s3, source, target, made)
                                                         : copy_at_once(s3, source, target, made);

    return result == -ESTALE && s3_may_be_misjudged(source) ? -EFBIG : result;
}

static TASK_FN int copy(struct s3 *s3, const struct object *source,
                        const struct store_target *target, struct object **made)
{
    const struct store_body nothing = {0};

    /* Some servers cannot copy a directory's marker, and it has no bytes to lose. */
    if (source->size == 0 && g_str_has_suffix(source->name, "/"))
        return s3_upload(&s3->store, target, &nothing, made);

    int result = copy_whole(s3, source, target, made);

    if (result != -EFBIG)
        return result;
    if (source->size > 0)
        return s3_copy_in_parts(s3, source, target, made);
    return (target->from_history ? 0 : s3_check_unchanged(s3, source->name, source))
               ?: s3_upload_as_one_part(&s3->store, target, &nothing, made);
}

/* An object with no mtime of its own shows its date, and the copy's date is another. */
int s3_copy(struct store *store, const struct object *source, const struct store_target *target,
            struct object **made)
{
    if (pairs_get(target->metadata, KEY_MTIME) || is_better_left_as_it_is(source, target))
        return copy(s3_of(store), source, target, made);

    g_autofree char *mtime = timestamp_format(source->updated);
    g_autoptr(GPtrArray) dated = g_ptr_array_new_with_free_func(g_free);
    struct store_target aim = *target;

    for (pairs pair = target->metadata; pair && *pair; pair += 2)
        s3_add_header(dated, pair[0], pair[1]);
    s3_add_header(dated, KEY_MTIME, mtime);
    g_ptr_array_add(dated, NULL);
    aim.metadata = (pairs)dated->pdata;
    return copy(s3_of(store), source, &aim, made);
}

/* The object is read afresh, so that the copy keeps someone else's change of its metadata. */
int s3_patch(struct store *store, const struct object *object, GHashTable *changes,
             struct object **patched)
{
    g_autoptr(GPtrArray) metadata = g_ptr_array_new_with_free_func(g_free);
    AUTO(object) live = NULL;
    int result = s3_look_first(s3_of(store), object->name, object, &live);
    GHashTableIter each;
    void *key, *value;

    if (result < 0)
        return result;
    for (pairs pair = live->metadata; pair && *pair; pair += 2)
        if (!g_hash_table_contains(changes, pair[0]))
            s3_add_header(metadata, pair[0], pair[1]);
    g_hash_table_iter_init(&each, changes);
    while (g_hash_table_iter_next(&each, &key, &value))
        s3_add_header(metadata, key, value);
    g_ptr_array_add(metadata, NULL);
    return s3_copy(store, live,
                   &(struct store_target){object->name, live, live, (pairs)metadata->pdata},
                   patched);
}

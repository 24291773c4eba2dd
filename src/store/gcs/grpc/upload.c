/* A whole object, on a bucket where every object shows from the moment that it is begun. */
#include <errno.h>
#include <sys/stat.h>

#include "store/gcs/grpc/appender.h"

/* Directory markers, symlinks and special files never grow, and an unfinalized object costs every
 * stat a second request. */
static bool can_grow(const struct store_target *target)
{
    const char *mode = pairs_get(target->metadata, "gcsfuse-c-mode") ?: "0";

    return !g_str_has_suffix(target->name, "/") &&
           !pairs_get(target->metadata, "goog-reserved-file-is-symlink") &&
           !pairs_get(target->metadata, "gcsfuse_symlink_target") &&
           (g_ascii_strtoull(mode, NULL, 8) & S_IFMT) == 0;
}

/* Appends keep the generation, so no condition on the move can protect them. */
static TASK_FN int check_not_grown(struct rapid *rapid, const struct object *object)
{
    AUTO(object) now = NULL;

    if (!object->unfinalized)
        return 0;
    return rapid_measure(rapid, object, &now) ?: now->size == object->size ? 0 : -ESTALE;
}

static TASK_FN int create_scratch(struct rapid *rapid, const struct store_target *target,
                                  struct appender **appender)
{
    g_autofree char *name = store_scratch_name(&rapid->api->store);
    const char *type = target->like ? NULL : rapid_type_of(target->name);
    struct object typed = {.properties = (const char *[]){"contentType", type, NULL}};
    struct store_target scratch = {
        .name = name, .like = target->like ?: &typed, .metadata = target->metadata};

    return rapid_create(rapid, &scratch, appender);
}

static TASK_FN int publish(struct appender *appender, const struct store_target *target,
                           struct object **made)
{
    struct rapid *rapid = appender->stream.rapid;
    AUTO(object) written = appender_object(appender);

    write_stream_close(&appender->stream);
    if (target->replaces)
        return check_not_grown(rapid, target->replaces)
                   ?: rapid_move(rapid, written, target->name, target->replaces, true, made);
    *made = object_ref(written);
    return 0;
}

int rapid_upload(struct rapid *rapid, const struct store_target *target,
                 const struct store_body *body, struct object **made)
{
    struct appender *appender;
    int result = (target->replaces ? create_scratch : rapid_create)(rapid, target, &appender);

    if (result < 0)
        return result;
    result = appender_append(appender, body);
    if (result == 0 && (rapid->finalize || !can_grow(target)))
        result = appender_finalize(appender);
    result = result ?: publish(appender, target, made);
    (result == 0 ? appender_free : appender_discard)(appender);
    return result;
}

/* The changes that take one request, and what every way of making an object shares. */

#include <errno.h>

#include "base/metrics.h"
#include "store/attribute_keys.h"
#include "store/s3/client.h"

#define EMPTY_ETAG "\"d41d8cd98f00b204e9800998ecf8427e\""

int s3_look_first(struct s3 *s3, const char *name, const struct object *expected,
                  struct object **live)
{
    int result = s3_stat(&s3->store, name, live);

    if (result < 0 && result != -ENOENT)
        return result;
    return version_equal(object_version(*live), object_version(expected)) ? 0 : -ESTALE;
}

int s3_check_unchanged(struct s3 *s3, const char *name, const struct object *expected)
{
    AUTO(object) live = NULL;

    return s3_look_first(s3, name, expected, &live);
}

static TASK_FN int look_again(struct call *call)
{
    const struct s3_request *request = call->arg;

    return s3_check_unchanged(s3_of_service(call->service), call->name, request->expected);
}

/* SeaweedFS describes a directory that has no marker as if it had one, and then fails any condition
 * on that. A true marker has the MD5 of no bytes, and neither has any to lose. */
static bool is_implied_marker(const struct object *object)
{
    return object && object->size == 0 && g_str_has_suffix(object->name, "/") &&
           g_strcmp0(s3_etag_of(object), EMPTY_ETAG) != 0;
}

int s3_require(struct s3_request *request, const struct object *expected, unsigned conditions)
{
    struct s3 *s3 = s3_of_service(request->call.service);
    bool is_enough = (s3_conditions(&s3->store) & conditions) == conditions &&
                     (!expected || s3_etag_of(expected)) && !is_implied_marker(expected);
    AUTO(object) live = NULL;
    int result = is_enough ? 0 : s3_look_first(s3, request->call.name, expected, &live);

    if (result == 0 && !(s3->refused & conditions) && !is_implied_marker(live ?: expected))
        s3_add_header(request->headers, expected ? "if-match" : "if-none-match",
                      expected ? s3_etag_of(live ?: expected) : "*");
    if (expected)
        request->call.if_missing = -ESTALE;
    request->expected = expected;
    request->call.before_retry = is_enough ? NULL : look_again;
    return result;
}

void s3_creation_begin(struct s3_creation *creation, struct s3 *s3,
                       const struct store_target *target)
{
    *creation = (struct s3_creation){
        .s3 = s3,
        .name = g_strdup(target->name),
        .replaces = target->replaces ? object_ref(target->replaces) : NULL,
        .description = g_ptr_array_new_with_free_func(g_free),
        .write_id = random_id_new(),
    };
    s3_add_description(creation->description, target, creation->write_id.text);
}

void s3_creation_clear(struct s3_creation *creation)
{
    g_free(creation->name);
    object_unref(creation->replaces);
    g_clear_pointer(&creation->description, g_ptr_array_unref);
}

static TASK_FN int look_for_ours(const struct s3_creation *creation, int failure,
                                 struct object **made)
{
    AUTO(object) found = NULL;
    int result = s3_stat(&creation->s3->store, creation->name, &found);

    if (result < 0)
        return result == -ENOENT ? failure : result;
    if (g_strcmp0(write_id_of(found), creation->write_id.text) != 0 ||
        !fingerprint_matches(creation->content, found))
        return failure;
    *made = g_steal_pointer(&found);
    return 0;
}

/* The reply says little, but it is just what was asked for. */
static struct object *describe_made(const struct s3_creation *creation,
                                    const struct s3_request *request)
{
    g_autoptr(GPtrArray) headers =
        g_ptr_array_copy(creation->description, (GCopyFunc)(void (*)(void))g_strdup, NULL);
    g_autofree char *crc32c =
        creation->content.has_crc32c ? encode_crc32c(creation->content.crc32c) : NULL;

    s3_add_header(headers, "etag", request->etag);
    s3_add_header(headers, "x-amz-checksum-crc32c", crc32c);
    g_ptr_array_add(headers, NULL);
    return s3_object_of(creation->name, creation->content.size, request->date ?: time(NULL),
                        (pairs)headers->pdata);
}

int s3_create(struct s3_creation *creation, struct s3_request *request, unsigned conditions,
              struct object **made)
{
    int result = s3_require(request, creation->replaces, conditions) ?: s3_run(request);

    if (result == 0 && request->etag) {
        *made = describe_made(creation, request);
        return 0;
    }
    if (result == -ECANCELED || (result < 0 && !request->call.in_doubt))
        return result;
    return look_for_ours(creation, result ?: -EIO, made);
}

void s3_describe(struct s3_request *request, const struct s3_creation *creation)
{
    for (unsigned i = 0; i < creation->description->len; i++)
        g_ptr_array_add(request->headers, g_strdup(creation->description->pdata[i]));
}

/* A listing must tell a file's type, and has no metadata. So the rare files that are not regular go
 * up as one part, which shows in their ETags. */
bool s3_is_special(const struct store_target *target)
{
    mode_t extra = g_ascii_strtoull(pairs_get(target->metadata, KEY_EXTRA_MODE) ?: "", NULL, 8);

    return (extra & S_IFMT) || pairs_get(target->metadata, KEY_IS_SYMLINK);
}

int s3_upload_as_one_part(struct store *store, const struct store_target *target,
                          const struct store_body *body, struct object **made)
{
    struct store_target aim = *target;
    int result = -EPIPE;

    /* That has it checked by MD5. Some servers refuse the CRC32C of no bytes. */
    aim.reuses = true;
    for (int tries = 0; result == -EPIPE && tries < RETRY_MOST_BAD_REPLIES; tries++) {
        struct store_stream *stream;

        result = s3_stream_open(store, &aim, &stream);
        if (result < 0)
            return result;
        result = stream->operations->finish(stream, body, NULL, made);
        stream->operations->free(stream);
    }
    return result == -EPIPE ? -EIO : result;
}

int s3_upload(struct store *store, const struct store_target *target, const struct store_body *body,
              struct object **made)
{
    if (s3_is_special(target))
        return s3_upload_as_one_part(store, target, body, made);

    S3_REQUEST(request, s3_of(store), "upload", "PUT", target->name);
    S3_CREATION(creation);
    unsigned conditions =
        target->replaces ? CONDITION_REPLACE | CONDITION_PRESENT : CONDITION_CREATE;

    s3_creation_begin(&creation, s3_of(store), target);
    creation.content = fingerprint_of_body(body);
    s3_describe(&request, &creation);
    request.body = body;

    int result = s3_add_checksum(&request, s3_conditions(store) & CONDITION_CHECKSUM)
                     ?: s3_create(&creation, &request, conditions, made);

    metrics.bytes_uploaded += result == 0 ? creation.content.size : 0;
    return result;
}

int s3_delete(struct store *store, const struct object *object)
{
    S3_REQUEST(request, s3_of(store), "delete", "DELETE", object->name);
    int result = s3_require(&request, object, CONDITION_DELETE) ?: s3_run(&request);

    if (result != -ESTALE)
        return result;
    /* After a lost reply, whatever has the name now may have come after our deletion. */
    if (request.call.failure.status == 404 || request.call.in_doubt)
        return 0;
    return s3_check_unchanged(s3_of(store), object->name, NULL);
}

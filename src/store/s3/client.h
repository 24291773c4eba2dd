/* Private to store/s3/: one bucket's state, and what its operations share. */
#pragma once

#include "base/random_id.h"
#include "base/xml.h"
#include "store/backend.h"
#include "store/call/call.h"
#include "store/fingerprint.h"
#include "store/s3/s3.h"

struct s3 {
    struct store store;
    struct auth *auth;
    char *endpoint; /* NULL for Amazon's */
    char *place;    /* the same, for store_place */
    char *region;
    bool virtual_host;
    time_t clock_offset; /* of the server's clock from ours */
    int64_t doubted_keys_at;
    size_t part_size;
    unsigned parts_at_once;

    struct task_mutex probing;
    unsigned tried;     /* conditions whose trials have shown something */
    int64_t next_probe; /* for the others; 0 before the first */
    int64_t probe_pause;
    unsigned honoured;            /* enum store_condition */
    unsigned refused;             /* those that the server takes for errors, and so is not sent */
    bool refuses_whole_checksums; /* of multipart uploads */
};

static inline struct s3 *s3_of(const void *store)
{
    return (struct s3 *)store;
}

static inline struct s3 *s3_of_service(const struct service *service)
{
    return s3_of((const char *)service - offsetof(struct store, service));
}

/* dialect.c */

extern const struct dialect s3_dialect;

/* The scheme and the host that requests go to now. */
char *s3_origin(const struct s3 *s3);

/* What an error's code means for a try, or 0 if it has no meaning of its own. */
int s3_result_of_code(const char *code);

/* request.c */

/* A call whose headers are the same for each try, and whose reply is kept. */
struct s3_request {
    struct call call;
    GPtrArray *headers;            /* names and values in turn */
    const struct store_body *body; /* may be NULL */
    const char *expects;           /* the root of the XML that it answers with; NULL for none */
    uint64_t copies;               /* bytes, for which the server may be silent a while */

    const struct object *expected; /* to have the name, where that is looked at before each try */

    struct xml *reply;
    char *etag;
    time_t date;
};

/* Declares one that is cleared at the end of the scope. A `name` of NULL is the bucket itself. */
#define S3_REQUEST(variable, s3, action, method, name)                                             \
    __attribute__((cleanup(s3_request_clear))) struct s3_request variable =                        \
        s3_request_new(s3, action, method, name)

struct s3_request s3_request_new(struct s3 *s3, const char *action, const char *method,
                                 const char *name);
void s3_request_clear(struct s3_request *request);

/* A `value` of NULL adds nothing. */
void s3_add_header(GPtrArray *headers, const char *name, const char *value);
void s3_add_parameter(GString *url, const char *name, const char *value);

/* The path of an object, escaped, which the dialect completes for each try. */
GString *s3_path(const struct s3 *s3, const char *name);

/* Names the object to copy from, and if `is_pinned` requires its version. */
void s3_add_copy_source(struct s3_request *request, const struct object *source, bool is_pinned);

/* Has the server check the body, by its CRC32C or by an MD5 that this computes. */
TASK_FN int s3_add_checksum(struct s3_request *request, bool by_crc32c);

TASK_FN int s3_run(struct s3_request *request);

/* objects.c */

/* An object from the pairs of headers that describe it, with names in lower case. NULL if they lack
 * an ETag. */
struct object *s3_object_of(const char *name, uint64_t size, time_t modified, pairs headers);

/* The same from a listing, or NULL. */
struct object *s3_listed_object(const char *name, const struct xml *entry);

/* False unless such headers have one of the whole content. */
bool s3_crc32c_of(pairs headers, uint32_t *crc32c);

/* With its quotes; NULL for an object that was only pieced together. */
const char *s3_etag_of(const struct object *object);
struct version s3_version_of(const char *etag);
/* SeaweedFS refuses to copy an object of one part on the condition of its own ETag. */
bool s3_may_be_misjudged(const struct object *source);

/* Adds those that give an object the properties and the metadata of `target`, and `write_id`. */
TASK_FN void s3_add_description(GPtrArray *headers, const struct store_target *target,
                                const char *write_id);

/* Adds those of the object's properties that a copy would not take from its source. */
void s3_add_storage(GPtrArray *headers, const struct object *object);

/* queries.c */

TASK_FN int s3_stat(struct store *store, const char *name, struct object **object);
TASK_FN int s3_list(struct store *store, const struct store_query *query, struct store_page *page);
TASK_FN int s3_read(struct store *store, const struct store_range *range);

/* The same for the version `id`, or for the live one if that is NULL. */
TASK_FN int s3_stat_version(struct store *store, const char *name, const char *id,
                            struct object **object);

/* history.c */

/* NULL unless the object comes from a listing of versions. */
const char *s3_version_id_of(const struct object *object);
TASK_FN int s3_list_versions(struct store *store, const struct store_query *query,
                             bool soft_deleted, struct history_page *page);
TASK_FN int s3_describe_version(struct store *store, const struct past_version *version,
                                struct object **object);
TASK_FN int s3_restore(struct store *store, const struct past_version *version,
                       const struct object *replaces, struct object **made);
TASK_FN enum versioning s3_versioning(struct store *store);

/* changes.c */

/* -ESTALE unless the name is as `expected`, which is NULL for a free one. */
TASK_FN int s3_check_unchanged(struct s3 *s3, const char *name, const struct object *expected);
/* The same, and `*live` is what has it. */
TASK_FN int s3_look_first(struct s3 *s3, const char *name, const struct object *expected,
                          struct object **live);

/* Has the request depend on that, and looks first unless the server honours `conditions`. */
TASK_FN int s3_require(struct s3_request *request, const struct object *expected,
                       unsigned conditions);

/* An object on its way into the bucket. */
struct s3_creation {
    struct s3 *s3;
    char *name;
    struct object *replaces;
    GPtrArray *description; /* headers */
    struct random_id write_id;
    struct fingerprint content;
};

#define S3_CREATION(variable)                                                                      \
    __attribute__((cleanup(s3_creation_clear))) struct s3_creation variable = {0}

TASK_FN void s3_creation_begin(struct s3_creation *creation, struct s3 *s3,
                               const struct store_target *target);
void s3_creation_clear(struct s3_creation *creation);

/* Runs the request that makes the object, under the conditions of its target. `conditions` are
 * those that the server must honour for that to be enough. Knows its own work after a lost reply.
 */
TASK_FN int s3_create(struct s3_creation *creation, struct s3_request *request, unsigned conditions,
                      struct object **made);

TASK_FN int s3_upload(struct store *store, const struct store_target *target,
                      const struct store_body *body, struct object **made);
TASK_FN int s3_delete(struct store *store, const struct object *object);

void s3_describe(struct s3_request *request, const struct s3_creation *creation);
/* Whether it is no regular file, and so must go up as one part. */
bool s3_is_special(const struct store_target *target);
TASK_FN int s3_upload_as_one_part(struct store *store, const struct store_target *target,
                                  const struct store_body *body, struct object **made);

/* copies.c */

TASK_FN int s3_copy(struct store *store, const struct object *source,
                    const struct store_target *target, struct object **made);
TASK_FN int s3_patch(struct store *store, const struct object *object, GHashTable *changes,
                     struct object **patched);

/* multipart.c */

TASK_FN int s3_stream_open(struct store *store, const struct store_target *target,
                           struct store_stream **stream);
TASK_FN int s3_copy_in_parts(struct s3 *s3, const struct object *source,
                             const struct store_target *target, struct object **made);
TASK_FN int s3_abort(struct s3 *s3, const char *name, const char *upload_id);
TASK_FN int s3_collect(struct store *store, const struct object *object);

/* trials.c */

TASK_FN unsigned s3_conditions(struct store *store);
TASK_FN int s3_try_right(struct store *store, enum store_right right, const char *name,
                         struct call_failure *failure);

/* explain.c */

TASK_FN bool s3_verify(struct store *store, int64_t patience, GError **error);

/* The seam between store/ and a back end, such as gcs/: what a back end supplies, and what it is
 * given. Only they include this.
 *
 * store/ checks names, chooses among the ways that a bucket offers, and meters downloads. A back
 * end makes its requests through call/, which signs, retries, races and counts them. */
#pragma once

#include "base/sync.h"
#include "store/append.h"
#include "store/call/call.h"
#include "store/history.h"
#include "store/parts_verdict.h"
#include "store/rights.h"
#include "store/stream.h"

/* What a bucket offers. Operations are not called for what it lacks. */
struct store_capabilities {
    bool appends;        /* objects are written by appending, and grow within a version */
    bool streams;        /* an upload may take several requests */
    bool copies;         /* on the server */
    bool concats;        /* several objects into one, on the server */
    bool checks_ranges;  /* every range that is read comes with a checksum */
    bool has_folders;    /* directories exist in their own right */
    size_t metadata_max; /* leaving room for the back end's own keys */
    bool lists_bare_names;
    bool dates_in_seconds;
    bool has_one_right;    /* who may create an object may replace one */
    bool may_keep_markers; /* of directories that hold anything, though their deletion succeeds */
    bool patches_by_copy;  /* which rewrites the object, and may change its version */
};

/* Unless a comment says otherwise, each does what the store_ function of its name promises. By
 * then its names have been checked, and before a change `learn` has been called. */
struct store_operations {
    /* Releases all but the memory of the store itself. */
    TASK_FN void (*clear)(struct store *store);
    TASK_FN bool (*verify)(struct store *store, int64_t patience, GError **error);

    /* As far as they are known. An operation that finds one to be wrong gives -EOPNOTSUPP. */
    struct store_capabilities (*capabilities)(const struct store *store);
    /* Asks for them if they are unknown. Returns 0, also if it learns nothing, or -ECANCELED. */
    TASK_FN int (*learn)(struct store *store);
    /* The same for a reader, who must not wait for the answer. */
    void (*learn_in_background)(struct store *store);

    int (*check_name)(const struct store *store, const char *name);
    bool (*can_begin_name)(const struct store *store, const char *text);
    /* May be NULL, for the lengths of the two. */
    size_t (*metadata_size)(const char *key, const char *value);

    TASK_FN int (*stat)(struct store *store, const char *name, struct object **object);
    TASK_FN int (*list)(struct store *store, const struct store_query *query,
                        struct store_page *page);
    TASK_FN int (*read)(struct store *store, const struct store_range *range);

    TASK_FN int (*upload)(struct store *store, const struct store_target *target,
                          const struct store_body *body, struct object **made);
    /* NULL if there is none, which has store_move copy and delete. */
    TASK_FN int (*move)(struct store *store, const struct object *source, const char *name,
                        const struct object *replaces, struct object **moved);
    TASK_FN int (*patch)(struct store *store, const struct object *object, GHashTable *changes,
                         struct object **patched);
    /* Changes the content type, or gives -ESTALE if the metadata has changed. May be NULL. */
    TASK_FN int (*set_type)(struct store *store, const struct object *object, const char *type,
                            struct object **retyped);
    TASK_FN int (*remove)(struct store *store, const struct object *object); /* store_delete */

    /* For rights.h. A trial changes nothing, and gives 0, -EACCES, or -EIO for no answer. */
    TASK_FN int (*survey_rights)(struct store *store, struct rights_survey *found);
    TASK_FN int (*try_right)(struct store *store, enum store_right right, const char *name,
                             struct call_failure *failure);

    /* As store_conditions; NULL if the service honours them all. */
    TASK_FN unsigned (*conditions)(struct store *store);

    /* Undoes what a scratch object stands for, before it is collected. May be NULL. */
    TASK_FN int (*collect)(struct store *store, const struct object *object);

    /* For history.h. `describe_version` is only for a back end that `lists_bare_names`. */
    TASK_FN int (*list_versions)(struct store *store, const struct store_query *query,
                                 bool soft_deleted, struct history_page *page);
    TASK_FN int (*describe_version)(struct store *store, const struct past_version *version,
                                    struct object **object);
    TASK_FN int (*restore)(struct store *store, const struct past_version *version,
                           const struct object *replaces, struct object **made);
    TASK_FN enum versioning (*versioning)(struct store *store);

    /* With `streams`. */
    TASK_FN int (*stream_open)(struct store *store, const struct store_target *target,
                               struct store_stream **stream);

    /* With `copies`. */
    TASK_FN int (*copy)(struct store *store, const struct object *source,
                        const struct store_target *target, struct object **made);

    /* With `concats`. `suits` is whether short-lived objects can be deleted at once, and for free.
     * -EACCES if the bucket may not be examined. */
    TASK_FN int (*suits_parts)(struct store *store, bool *suits);
    bool (*suits_concat)(const struct object *object);
    TASK_FN int (*concat)(struct store *store, const struct store_target *target,
                          const struct object *const *sources, size_t count, bool consume,
                          struct object **made);

    /* With `appends`; `measure` is called for any object that is `unfinalized`. */
    TASK_FN int (*appender_create)(struct store *store, const struct store_target *target,
                                   struct store_appender **appender);
    TASK_FN int (*appender_resume)(struct store *store, const struct object *object,
                                   struct store_appender **appender);
    TASK_FN int (*measure)(struct store *store, const struct object *object,
                           struct object **measured);

    /* With `has_folders`. */
    const struct folder_operations *folders;

    /* For store_place, describe.h and diagnostics.h. */
    const char *(*endpoint)(const struct store *store);
    TASK_FN char *(*location)(struct store *store);
    TASK_FN const char *(*kind)(struct store *store);
    TASK_FN char *(*reach_data)(struct store *store);
    TASK_FN int (*test_permissions)(struct store *store, const char *const *permissions,
                                    char ***held);
};

/* Names end in "/". */
struct folder_operations {
    /* Whether `name` is within the limits on a folder, which may be tighter than an object's. */
    bool (*fits)(const struct store *store, const char *name);
    /* As store_find_dir. */
    TASK_FN int (*find)(struct store *store, const char *name, struct object **marker);
    /* Makes any missing parents too. -ESTALE if it exists. */
    TASK_FN int (*create)(struct store *store, const char *name);
    /* -ENOENT if it is missing, and -ENOTEMPTY. */
    TASK_FN int (*remove)(struct store *store, const char *name);
    /* -EEXIST if `to` exists, and -ESTALE if `from` does not. */
    TASK_FN int (*rename)(struct store *store, const char *from, const char *to);
};

struct stream_operations {
    /* The length of `body` has been checked against the shape. */
    TASK_FN int (*send)(struct store_stream *stream, struct stream_place place,
                        const struct store_body *body);
    /* With a shape that `copies`. */
    TASK_FN int (*copy)(struct store_stream *stream, struct stream_place place,
                        const struct object *source, uint64_t offset, uint64_t length);
    /* `changes` are to the target's metadata, as store_patch takes them. Any that `made` lacks are
     * then patched. */
    TASK_FN int (*finish)(struct store_stream *stream, const struct store_body *last,
                          GHashTable *changes, struct object **made);
    TASK_FN void (*free)(struct store_stream *stream);
};

struct appender_operations {
    TASK_FN int (*append)(struct store_appender *appender, const struct store_body *body);
    struct object *(*object)(const struct store_appender *appender);
    TASK_FN int (*finalize)(struct store_appender *appender);
    TASK_FN void (*free)(struct store_appender *appender);
};

/* A back end's own stream, appender and store each begin with one of these three. */

struct store_stream {
    const struct stream_operations *operations;
    struct stream_shape shape;

    /* Filled in by store/. */
    struct store *store;
    char **metadata; /* the target's, as `pairs` */
};

struct store_appender {
    const struct appender_operations *operations;
};

struct store {
    const struct store_operations *operations;
    struct service service;
    struct rate downloads;
    bool move_by_copy;
    struct scratch_lease scratch;
    struct parts_verdict parts;
    struct rights rights;
    bool shows_past; /* see store_turn_back */
    struct timespec instant;
};

/* For a back end's constructor. store_free undoes it. */
void store_init(struct store *store, const struct store_operations *operations,
                const struct dialect *dialect, const struct store_config *config,
                struct http_client *http);

static inline struct store_capabilities capabilities_of(const struct store *store)
{
    return store->operations->capabilities(store);
}

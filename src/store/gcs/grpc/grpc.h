/* The calls that differ on a Rapid bucket, whose data goes over gRPC. They return as their
 * namesakes in store.h, change.h and append.h do. */
#pragma once

#include "base/sync.h"
#include "store/append.h"
#include "store/gcs/api/api.h"
#include "store/gcs/api/layout.h"
#include "store/object_size.h"

struct appender;

struct rapid_config {
    const char *endpoint; /* NULL for the origin of the JSON API */
    const char *user_agent;
    const char *local_address;
    unsigned connections;
    bool finalize;
};

struct rapid {
    struct api *api; /* for what the JSON API does there too */
    struct grpc_channel *channel;
    char *bucket; /* as gRPC names it */
    struct read_streams *reads;
    struct latency latency; /* of the first bytes of a range */
    bool finalize;

    /* Write streams: places for those in a try, and the open ones between tries, oldest first. */
    struct task_semaphore busy_writes;
    GQueue idle_writes;
    unsigned idle_writes_max;

    /* What the server has been seen to do. */
    bool drops_first_metadata;
    bool keeps_first_metadata;
    bool refuses_json_patches;
    bool refuses_json_folders;
    bool gave_layout;

    struct task_group cleanups; /* after uploads whose callers were cancelled */
};

/* client.c. Sends nothing. */
void rapid_init(struct rapid *rapid, struct api *api, const struct rapid_config *config);
TASK_FN void rapid_clear(struct rapid *rapid);
/* The scheme, host and port of `url`. */
char *rapid_origin_of(const char *url);

/* layout.c. For a bucket that has behaved like a Rapid one: whether it is. Asks again if the layout
 * is unknown, and over gRPC if the JSON API will not tell. */
TASK_FN bool rapid_detect(struct rapid *rapid, struct layout_cache *cache);
/* See store_reach_data. */
TASK_FN char *rapid_reach(struct rapid *rapid);

/* read.c */
TASK_FN int rapid_read(struct rapid *rapid, const struct store_range *range);
TASK_FN int rapid_measure(struct rapid *rapid, const struct object *object,
                          struct object **measured);
TASK_FN int rapid_stat(struct rapid *rapid, const char *name, struct object **object);

/* create.c */
/* The content type of a new object, which gRPC gives no default. */
TASK_FN const char *rapid_type_of(const char *name);
TASK_FN int rapid_create(struct rapid *rapid, const struct store_target *target,
                         struct appender **appender);

/* appender.c, which has the other calls on an appender too */
TASK_FN int rapid_resume(struct rapid *rapid, const struct object *object,
                         struct appender **appender);

/* upload.c */
TASK_FN int rapid_upload(struct rapid *rapid, const struct store_target *target,
                         const struct store_body *body, struct object **made);

/* move_patch.c. `strict` makes the metageneration of `replaces` a condition too. */
TASK_FN int rapid_move(struct rapid *rapid, const struct object *source, const char *name,
                       const struct object *replaces, bool strict, struct object **moved);
TASK_FN int rapid_patch(struct rapid *rapid, const struct object *object, GHashTable *changes,
                        struct object **patched);
TASK_FN int rapid_set_type(struct rapid *rapid, const struct object *object, const char *type,
                           struct object **retyped);

/* folders.c, as the calls of json/folders.h */
TASK_FN int rapid_get_folder(struct rapid *rapid, const char *name);
TASK_FN int rapid_get_settled_folder(struct rapid *rapid, const char *name);
TASK_FN int rapid_create_folder(struct rapid *rapid, const char *name);
TASK_FN int rapid_delete_folder(struct rapid *rapid, const char *name);
TASK_FN int rapid_rename_folder(struct rapid *rapid, const char *from, const char *to);

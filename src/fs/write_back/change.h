/* A change that has been acknowledged and is yet to be made in the bucket. */
#pragma once

#include "base/json.h"
#include "base/random_id.h"
#include "store/change.h"

/* The most bytes that one may upload, which takes one request. */
#define CHANGE_SIZE_MAX (16 * MIB)

enum change_kind {
    CHANGE_PUT,
    CHANGE_DELETE,
    CHANGE_MKDIR,
    CHANGE_MOVE
};

struct change {
    int64_t id;
    enum change_kind kind;
    char *name;
    struct version replaces; /* of what has `name`, if anything */
    char *from;              /* a move's source; otherwise NULL */
    struct version source;   /* its version */
    GHashTable *metadata;    /* keys to values, or to NULL to remove them */
    bool inherits;           /* a put keeps the other metadata of what it replaces */
    bool needs_marker;       /* a directory has attributes, which a folder cannot hold */

    struct random_id content; /* names a put's bytes in the journal; otherwise empty */
    uint64_t size;            /* of those bytes, or of what is moved */
    uint32_t crc32c;
};

/* Copies `model`, whose `metadata` may be NULL, and all that it points to. */
struct change *change_new(const struct change *model);
void change_free(struct change *change);
DEFINE_AUTO(change, change_free)

/* Whether either of its names starts with `prefix`. */
bool change_is_under(const struct change *change, const char *prefix);

/* Each gives NULL for what the other form cannot hold. */
json_t *change_encode(const struct change *change);
struct change *change_decode(json_t *json);

struct attempt {
    const struct change *change;
    int content_fd;
    bool in_doubt; /* it may have been made already, and the next two are unknown */
    const struct object *replaced;
    const struct object *source;
    const GSList *earlier; /* struct change: puts that it supersedes, which may have been made */
};

/* Makes the change, unless it turns out to have been made. Gives -ESTALE if someone else's came
 * first. `made` is what has the name afterwards, if anything. */
TASK_FN int change_send(struct store *store, const struct attempt *attempt, struct object **made);

/* For a put whose content is gone: -EBADMSG unless the bucket already has it. */
TASK_FN int change_confirm(struct store *store, const struct change *change, struct object **made);

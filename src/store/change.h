/* Changing a bucket. What store.h says of names, retries and errors holds here too.
 *
 * Every change is conditional, and fails with -ESTALE if someone else got there first. A lost
 * reply never makes a change fail or happen twice. A cancelled change may yet have been made.
 * -EINVAL, -ENAMETOOLONG: the bucket cannot hold the name. -EPERM: a hold or retention bars it. */
#pragma once

#include "base/chunk.h"
#include "store/scratch.h"

#define STORE_SIZE_MAX (5 * 1024 * GIB)

#define STORE_CONCAT_MAX 32

/* 0 if an object could have this name. */
int store_check_name(const struct store *store, const char *name);

/* The bytes of keys and values that an object's metadata has room for. */
size_t store_metadata_max(const struct store *store);

/* What a pair takes of that. */
size_t store_metadata_size(const struct store *store, const char *key, const char *value);

/* Whether the object's date, coarse as it may be, is surely before `moment` on the real-time clock.
 */
bool store_made_before(const struct store *store, const struct object *object, int64_t moment);

/* Whether deleting a directory's marker may do nothing while the directory holds anything. */
bool store_may_keep_markers(const struct store *store);

/* Whether store_patch rewrites the object, which takes time and may change its version. */
bool store_patches_by_copy(const struct store *store);

/* What a server may ignore. Where it does, a change looks first, which leaves a short race. */
enum store_condition {
    CONDITION_CREATE = 1 << 0,  /* an upload requires a free name */
    CONDITION_REPLACE = 1 << 1, /* or a version */
    CONDITION_PRESENT = 1 << 2, /* and fails if that was deleted */
    CONDITION_FINISH = 1 << 3,  /* a stream's end has such conditions too */
    CONDITION_COPY = 1 << 4,    /* and so has a copy */
    CONDITION_DELETE = 1 << 5,
    CONDITION_CHECKSUM = 1 << 6, /* a wrong CRC32C is refused */
    EVERY_CONDITION = (1 << 7) - 1
};

#define CONDITIONS_FOR_LOCKS                                                                       \
    (CONDITION_CREATE | CONDITION_REPLACE | CONDITION_PRESENT | CONDITION_DELETE)

/* Whether the server honours all of `conditions`. The first call may try it out. */
TASK_FN bool store_honours(struct store *store, unsigned conditions);

/* The promise that is weaker for want of one condition. */
const char *store_weakness_without(enum store_condition condition);

/* An object to be made. */
struct store_target {
    const char *name;
    /* What must have the name now, at this version and with this metadata; NULL for nothing. */
    const struct object *replaces;
    /* Whose content type and like properties carry over; NULL to choose by the extension. */
    const struct object *like;
    pairs metadata;
    bool reuses; /* for a stream: much of the content lies in objects, and is worth copying there */
    bool from_history; /* for a copy: its source need not be live */
};

struct store_body {
    const struct chunk *chunks;
    size_t count;
    uint32_t crc32c; /* of these chunks alone, also in a stream */
};

/* In one request. */
TASK_FN int store_upload(struct store *store, const struct store_target *target,
                         const struct store_body *body, struct object **made);

/* Whether objects may be built from parts here. Asks the bucket once; false from the moment that
 * store_concat or the upload of a part is denied. */
TASK_FN bool store_can_concat(struct store *store);
/* Whether `object` could be a source of store_concat as it is. */
bool store_suits_concat(const struct store *store, const struct object *object);

/* Concatenates `sources` in order, and checks the result's checksum against theirs. `consume`
 * deletes them for good, and is only for sources that are all parts. */
TASK_FN int store_concat(struct store *store, const struct store_target *target,
                         const struct object *const *sources, size_t count, bool consume,
                         struct object **made);

/* Copies on the server, or fails with -EOPNOTSUPP where the bucket cannot. */
TASK_FN bool store_can_copy(struct store *store);
TASK_FN int store_copy(struct store *store, const struct object *source,
                       const struct store_target *target, struct object **made);

/* Gives `source` another name in one step; `moved` may have a new version. Here and below, only
 * versions are conditions: someone else's change of metadata is kept. With `move_by_copy` it
 * takes two steps, and a failure may leave both names. A guessed content type follows the name. */
TASK_FN int store_move(struct store *store, const struct object *source, const char *name,
                       const struct object *replaces, struct object **moved);

/* `changes` maps metadata keys to values, or to NULL to remove them. A denial is not logged. */
TASK_FN int store_patch(struct store *store, const struct object *object, GHashTable *changes,
                        struct object **patched);

/* Succeeds too if nothing has the name any more. After a lost reply, another object under the name
 * is taken to have come after the deletion. */
TASK_FN int store_delete(struct store *store, const struct object *object);

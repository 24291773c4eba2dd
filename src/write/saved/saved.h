/* The room for content that could not be uploaded and was left on this machine for the user.
 *
 * A saved draft is a file that has its bytes at their own offsets, with holes for those that lie
 * elsewhere, and a description beside it that says which are where. docs/recovery.md has the
 * format. ../save.c makes one, and ../restore.h turns it into a draft again. */
#pragma once

#include "read/extent.h"
#include "store/change.h"

#define SAVED_PREFIX "gcsfuse-unsaved-"
#define KEPT_PREFIX "kept-"

enum whereabouts {
    IN_FILE,
    IN_SPILL,  /* the spill file of the mount that saved it */
    IN_OBJECT, /* the base, or another file in the bucket */
    IN_PART,   /* a scratch object, which nothing else needs */
    IN_HOLE,   /* never written; this and the rest read as zeros */
    IN_GAP,    /* the program's write failed */
    IN_LOSS,   /* written, but could not be saved */
    WHEREABOUTS_COUNT
};

struct saved_range {
    struct extent extent;
    enum whereabouts where;
    uint64_t offset;       /* of its first byte in the file, the spill file or the object */
    struct object *object; /* counted; only its name and version are kept */
};

/* Owns its strings. One that has no description has only `path`, `time`, `size` and one range. */
struct saved {
    char *path;
    char *spill_path; /* NULL if no range is there */
    struct timespec time;
    uint64_t size;
    GArray *ranges; /* struct saved_range, in order, from 0 to `size` */

    char *endpoint; /* NULL for the default */
    char *bucket;   /* NULL if it has no description */
    char *prefix;
    char *name;
    char *reason;
    struct version replaces;
    uint64_t replaces_size;
    char **metadata;   /* as `pairs` */
    char **properties; /* likewise; NULL to choose by the extension */
};

/* With no path and no ranges. */
struct saved *saved_new(struct store *store, const struct store_target *target, const char *reason);
struct saved *saved_new_blank(void);
void saved_free(struct saved *saved);
DEFINE_AUTO(saved, saved_free)

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared. */
#define SAVED_FOREACH(name, saved)                                                                 \
    for (struct saved_range *name = (struct saved_range *)(saved)->ranges->data;                   \
         name && name < (struct saved_range *)(saved)->ranges->data + (saved)->ranges->len;        \
         name++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Adds a range at the end, and takes a reference of its own. */
void saved_add(struct saved *saved, struct saved_range range);
void saved_clear_ranges(struct saved *saved);

/* How many of its bytes are where. */
struct saved_totals {
    uint64_t local;
    uint64_t in_bucket;
    uint64_t missing;
};

struct saved_totals saved_totals(const struct saved *saved);

/* Logs why it was not uploaded, what there is of it, and the command that gets it back. */
void saved_report(const struct saved *saved);

/* Describes and reports the journal's file `path`, which has all that `target` was to hold. One
 * that `is_damaged` gets no description, so that it is not taken for sound. */
TASK_FN void saved_report_kept(const char *path, struct store *store,
                               const struct store_target *target, const char *reason,
                               bool is_damaged);

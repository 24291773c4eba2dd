/* One bucket, or the part of it under a prefix, as operations on objects. A back end such as gcs/
 * makes a store (backend.h), and callers cannot tell which. This header has what reads a bucket;
 * change.h, dirs.h and append.h have what changes it. Names leave the prefix out; the name of a
 * directory is empty or ends in "/".
 *
 * Every call retries what another try may cure, for as long as `retry` allows, and can be
 * cancelled. It returns 0 or a negative errno: -ENOENT, -EACCES, -ECANCELED, -EIO, or what its
 * comment adds. The cause of an unexpected failure has been logged. */
#pragma once

#include <sys/uio.h>

#include "base/landing.h"
#include "base/task.h"
#include "store/call/retry.h"
#include "store/object.h"

/* The most entries that the server puts on a page of a listing. */
#define STORE_FULL_PAGE 1000

struct store_config {
    const char *endpoint; /* NULL for the back end's default */
    const char *bucket;
    const char *prefix; /* empty or ending in "/" */

    /* Optional. */
    struct retry_rules retry;
    double requests_per_second;
    double bytes_per_second; /* of store_read */
    bool move_by_copy;       /* store_move copies and deletes, where the bucket can copy */
};

struct store;

/* No call may be in progress. */
TASK_FN void store_free(struct store *store);

/* What another process needs to find the same objects. The strings are the store's. */
struct store_place {
    const char *endpoint;
    const char *bucket;
    const char *prefix;
};

struct store_place store_place(const struct store *store);

/* Makes sure that the bucket exists and may be listed, giving up after `patience`. `error` is one
 * line that names the cause and what to do; its code is the errno. */
TASK_FN bool store_verify(struct store *store, int64_t patience, GError **error);

/* A name that the bucket cannot hold gives -ENOENT, with no request. */
TASK_FN int store_stat(struct store *store, const char *name, struct object **object);

/* Whether `dir` is a directory: -ENOENT if it has no folder, no marker and nothing under it.
 * `marker` is the object named `dir`, or NULL if there is none. */
TASK_FN int store_find_dir(struct store *store, const char *dir, struct object **marker);

struct store_query {
    const char *prefix;
    bool recursive;    /* otherwise deeper names fold into `dirs` */
    const char *start; /* first name wanted, or NULL */
    const char *end;   /* first name not wanted, or NULL */
    unsigned limit;    /* most entries on a page; 0 for STORE_FULL_PAGE */
    const char *token; /* of the page before, or NULL */
    bool bare_dirs;    /* leave out the markers of `dirs`; only for a bucket with folders */
};

struct store_page {
    /* struct object *, by name. Holds any marker of `prefix` and, unless `bare_dirs`, of each of
     * `dirs`. */
    GPtrArray *objects;
    GPtrArray *dirs; /* char *, by name */
    char *token;     /* NULL on the last page; any other page may be short or empty */
    bool bare_dirs;
};

/* Fills `page`, which needs store_page_clear only on success. */
TASK_FN int store_list(struct store *store, const struct store_query *query,
                       struct store_page *page);
/* Takes a page of zeros too. */
void store_page_clear(struct store_page *page);

struct store_range {
    const struct object *object;
    uint64_t offset;
    const struct iovec *iov; /* filled completely; must not reach past the object's end */
    size_t count;
    /* Called in the caller's task with the number of bytes now in place, which only grows; they
     * will not be touched again. Must not yield. May be NULL. */
    void (*progress)(void *arg, size_t filled);
    void *arg;
    /* If not NULL, `iov` need have only lengths until this returns 0, which lets the request go
     * out before there is memory for its reply. It may be called again, and fail as cancelled. */
    TASK_FN int (*await_memory)(void *memory_arg);
    void *memory_arg;
    struct landing *landing; /* may be NULL; with one, progress is reported only as it asks */
    bool random;             /* for the metrics: a reader jumped here */
};

/* Reads stored bytes of that version, or fails with -ESTALE once it is gone. A range that is
 * cut resumes and one that stalls is raced. A range that is the whole object has its checksum
 * verified, and is fetched again if need be, before any progress is reported. */
TASK_FN int store_read(struct store *store, const struct store_range *range);

/* Reads all of an object that came with no CRC32C, and gives it with one. */
TASK_FN int store_sum(struct store *store, const struct object *object, struct object **summed);

/* Whether listings give objects that are `undescribed`, and no markers of directories. */
bool store_lists_bare_names(const struct store *store);

/* Whether store_read verifies every range, and not just one that is the whole object. */
TASK_FN bool store_checks_ranges(struct store *store);

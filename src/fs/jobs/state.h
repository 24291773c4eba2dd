/* Private to fs/jobs/. */
#pragma once

#include "base/sync.h"
#include "fs/jobs/jobs.h"

#define JOB_FIGURES(X)                                                                             \
    X(files)                                                                                       \
    X(bytes)                                                                                       \
    X(cached_files) X(cached_bytes) X(pinned_bytes) X(footprint) X(under_cap) X(on_disk) X(names)

struct job {
    struct node *base;
    struct caller caller;
    GArray *groups; /* gid_t */
    json_t *order;
    struct task *task; /* NULL once it is done */

    json_t *items;
    unsigned failures;
    bool has_met_denial;
    struct waitq news;
#define AS_FIELD(name) uint64_t name;
    JOB_FIGURES(AS_FIELD)
};

/* Takes `item`. Waits while the caller is far behind. */
TASK_FN void job_add_item(struct job *job, json_t *item);
TASK_FN void job_fail(struct job *job, const char *path, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Where a path leads. */
struct place {
    const char *path;  /* as it was given */
    struct node *node; /* the last on the way that exists */
    char *rest;        /* what comes after it; NULL if the path exists */
};

#define PLACE(name) __attribute__((cleanup(place_clear))) struct place name = {0}
void place_clear(struct place *place);

/* Follows no symlink. -EACCES unless the caller has `on_the_way` (X_OK, and perhaps R_OK) in each
 * directory that it looks into. */
TASK_FN int place_find(const struct job *job, struct node *from, const char *path, int on_the_way,
                       struct place *place);

/* The name that its object would have; that of a directory which exists is empty or ends in "/". */
char *place_name(const struct place *place);
/* The path of an object at or under it. */
char *place_path_of(const struct place *place, const char *name);

/* `wanted` is as for access(2). */
bool job_may_use(const struct job *job, struct node *node, int wanted);
bool job_may_use_object(const struct job *job, struct fs *fs, const struct object *object,
                        int wanted);

/* Each does its job for one place, and returns 0 or an errno that is yet to be reported. */
typedef TASK_FN int job_step_fn(struct job *job, const struct place *place);
job_step_fn job_status, job_room, job_warm, job_evict, job_refresh, job_versions, job_restore;

/* The work of job_refresh, which restoring needs too. */
TASK_FN void refresh_place(struct job *job, const struct place *place);

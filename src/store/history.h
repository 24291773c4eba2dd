/* The versions that a bucket has kept, and a view of it as it was. What store.h says of names,
 * retries and errors holds here too. */
#pragma once

#include "store/store.h"

struct past_version {
    struct object *object; /* which store_read takes, unless it is soft-deleted */
    char *id;              /* as the service names it */
    struct timespec created;
    struct timespec ended; /* when it was replaced or deleted; zero while it is live */
    bool soft_deleted;     /* it can only be restored */
    char *restore_token;   /* the back end's own */
};

struct past_version *past_version_copy(const struct past_version *version);
void past_version_free(struct past_version *version);
DEFINE_AUTO(past_version, past_version_free)

bool past_version_was_live(const struct past_version *version, struct timespec instant);

struct history_page {
    GPtrArray *versions; /* struct past_version *, by name */
    GPtrArray *dirs;     /* char *: those that have had anything in them, at any time */
    char *token;
    time_t server_time; /* 0 if the server does not say */
};

struct history_page history_page_new(void);
/* Takes a page of zeros too. */
void history_page_clear(struct history_page *page);

/* Following a listing of versions from page to page, as scan.h does one of objects. The query's
 * `start` is only a hint, and its `end` is ignored. A bucket with no soft deletion lists none. */
struct history {
    struct store *store;
    struct store_query query;
    bool soft_deleted; /* those alone, in place of the others */
    struct history_page page;
    int result;
};

#define HISTORY(name, of_store, soft, ...)                                                         \
    __attribute__((cleanup(history_end))) struct history name = {of_store, {__VA_ARGS__}, soft}

void history_end(struct history *history);
/* Pages after the first are full ones, whatever the query's limit. */
TASK_FN bool history_next(struct history *history);

/* The object of a version that is not soft-deleted, with its metadata. */
TASK_FN int store_describe_version(struct store *store, const struct past_version *version,
                                   struct object **object);

/* Makes a new version like that one, on condition that `replaces` has the name. As change.h says.
 */
TASK_FN int store_restore(struct store *store, const struct past_version *version,
                          const struct object *replaces, struct object **made);

enum versioning {
    VERSIONING_UNKNOWN,
    VERSIONING_OFF,
    VERSIONING_ON
};

TASK_FN enum versioning store_versioning(struct store *store);

/* Takes a moment as timestamp_parse_moment does, by the server's clock. Refuses the future, and
 * returns only once the moment is past. */
TASK_FN bool store_resolve_moment(struct store *store, const char *text, struct timespec *instant,
                                  GError **error);

/* From now on store_stat and store_list give the objects that were live then. */
void store_turn_back(struct store *store, struct timespec instant);

/* For store.c. */
TASK_FN int past_stat(struct store *store, const char *name, struct object **object);
TASK_FN int past_list(struct store *store, const struct store_query *query,
                      struct store_page *page);

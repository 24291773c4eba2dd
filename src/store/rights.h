/* What the caller may change, found out before there are bytes to lose.
 *
 * The bucket is asked once, while it is verified, what holds throughout it. Where that is not
 * everything, or a change has been denied since, the server is tried with a request that can
 * change nothing, once for each directory. Whatever is not known to be denied counts as
 * allowed. */
#pragma once

#include "base/sync.h"
#include "store/store.h"

enum store_right {
    STORE_CREATE,
    STORE_DELETE, /* which replacing needs too */
    STORE_RIGHTS
};

/* -EACCES if the server denies it now, which is logged; otherwise 0 or -ECANCELED. */
TASK_FN int store_permit(struct store *store, enum store_right right, const char *name);

/* For choosing a way: logs nothing, and believes a denial in that directory for a minute. */
TASK_FN bool store_may(struct store *store, enum store_right right, const char *name);

/* Tells how the making of `name` went. */
void store_note_creation(struct store *store, const char *name, int result);

/* What a back end finds to hold throughout the bucket. */
struct rights_survey {
    bool held[STORE_RIGHTS];
    bool may_examine;
};

/* For store/: its state in a store. All zeros to begin with. */
struct rights {
    bool doubted[STORE_RIGHTS];         /* it may not hold throughout the bucket */
    GHashTable *verdicts[STORE_RIGHTS]; /* by directory; NULL if there are none */
    bool may_not_examine;               /* the bucket itself */
    int64_t survey_due;                 /* 0 until one has begun */
    struct task_group survey;
    struct waitq survey_ended;
};

/* Asks in the background, unless that is under way. The second begins the first survey too. */
void rights_begin_survey(struct store *store);
TASK_FN void rights_await_survey(struct store *store);

/* Whether nothing suggests that a right is lacking anywhere. */
TASK_FN bool rights_hold_throughout(struct store *store);

/* As store_may, but 0 only if that is known, and -EACCES only if the opposite is. */
TASK_FN int rights_ask(struct store *store, enum store_right right, const char *name);

TASK_FN void rights_clear(struct rights *rights);

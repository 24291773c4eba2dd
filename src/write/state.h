/* Private to write/: what a draft is made of.
 *
 * Bytes are never changed where they lie; a write goes to a buffer and the map is pointed at it.
 * So whatever has to wait works on a slice of the map, which nothing can disturb. Once it has put
 * those bytes somewhere better, it relocates them: what the draft still keeps in the old place is
 * pointed at the new one, and what was written meanwhile is left alone. */
#pragma once

#include "write/caching.h"
#include "write/content/remote.h"
#include "write/draft.h"
#include "write/gaps.h"
#include "write/outflow.h"
#include "write/runs.h"

/* An object that is appended to; see upload/append_target.h. All zeros is none. */
struct append_target {
    struct remote *remote;           /* counted */
    struct store_appender *appender; /* NULL until it is needed */
    char **metadata;                 /* what a scratch object has been given, as `pairs` */
    char **properties;               /* likewise */
};

TASK_FN void append_target_close(struct append_target *into);

struct draft {
    struct staging *staging;
    struct store *store;
    struct map *content;
    struct map *committing; /* the content as it was when the running commit began, or NULL */
    bool gives_way;         /* see draft_give_way */
    struct buffer *tail;
    struct gaps gaps;
    bool edited;    /* written other than at its end since the last commit began */
    GQueue crowded; /* uint64_t: a position in each block that is to be coalesced */

    /* Parts that are sent while the program writes. */
    struct runs runs;
    struct task_group background;
    unsigned unmerged_parts;
    bool merging;
    bool keeps_local; /* no more of them are started before the next commit */

    bool cut_short; /* `keeps_local` comes of draft_wind_down */

    struct caching caching;

    /* Where parts are not used. */
    struct outflow outflow;

    /* Where objects are written by appending. */
    struct append_target append_target;
    bool holds_back; /* until the next commit, since sending early has failed */

    /* Requests of ours that take away an object which a read may be using. */
    unsigned switching;
    uint64_t switches;
    struct waitq switched;
};

void draft_relocate(struct draft *draft, const struct map *before, const struct map *after);

/* Relocates `before` into `object`, which holds just those bytes. */
void draft_relocate_into(struct draft *draft, const struct map *before, const struct object *object,
                         enum remote_role role);

/* Points what is in `from` at `to`, a copy of it. */
void draft_retarget(struct draft *draft, const struct object *from, const struct object *to,
                    enum remote_role role);

/* A remote of the content that is `object`, or NULL. */
struct remote *draft_find(const struct draft *draft, const struct object *object);

/* Go around such a request and the relocating that follows it. */
void draft_begin_switch(struct draft *draft);
void draft_end_switch(struct draft *draft);

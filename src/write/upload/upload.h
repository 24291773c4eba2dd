/* The room for how a draft travels: in one request, in parts, as a stream or by appending. What
 * draft.h says of "exclusive" holds here too. */
#pragma once

#include "write/draft.h"

/* Call it after each write, before acknowledging it: waits until the uploads have caught up and
 * there is room for another like it. */
TASK_FN void draft_throttle(struct draft *draft);

/* Exclusive. Publishes the content. If only the metadata of `target->replaces` has changed, that
 * is -ESTALE too, and the caller may try again at little cost. A failure loses nothing
 * that had not been shed (outflow.h).
 * If it only had to append, `made` has the version and the metadata that it had before. */
TASK_FN int draft_commit(struct draft *draft, const struct store_target *target,
                         struct object **made);

/* While `wanted`, sending stops with -ERESTART before its next step. A step is never cut short, so
 * there is no doubt whether the content was published. */
void draft_give_way(struct draft *draft, bool wanted);

/* Exclusive. Stops depending on the base, which is about to lose its name, by fetching what is
 * needed of it or keeping it under a scratch name on the server. With `remove`, the name is gone on
 * success. */
TASK_FN int draft_keep_unlinked(struct draft *draft, const struct object *base, bool remove);

/* Where parts are not used, a large file that is written in order goes up as a stream. */

/* Whether it is time to begin one. */
TASK_FN bool draft_wants_stream(struct draft *draft);

/* Exclusive. A failure, or a `target` of NULL, leaves the sending to the commit. */
TASK_FN void draft_begin_stream(struct draft *draft, const struct store_target *target);

/* Whether it has one; and whether that holds the only copy of some bytes, so that the draft can
 * become no other object. */
bool draft_has_stream(const struct draft *draft);
bool draft_is_bound(const struct draft *draft);

/* Unless it is bound. A later write may call for a new one. */
void draft_abandon_stream(struct draft *draft);

/* Where objects are written by appending. `base` is what a commit would replace, or NULL. */

/* Whether enough has been written to be worth sending before the commit; and whether so much has
 * that the writer should wait for that. */
bool draft_can_send_early(const struct draft *draft, const struct object *base);
bool draft_is_behind(const struct draft *draft, const struct object *base);

/* Exclusive. Appends some of it to the base or to a scratch object. A failure is left for the
 * commit to meet. */
TASK_FN void draft_send_early(struct draft *draft, const struct store_target *target);

/* The size of `base` with all that the draft has appended to it. */
uint64_t draft_base_size(const struct draft *draft, const struct object *base);

/* Exclusive. Each gives up being the writer of the base. */
TASK_FN void draft_stop_appending(struct draft *draft);
TASK_FN int draft_finalize(struct draft *draft, const struct object *base,
                           struct object **finalized);

/* Exclusive, for a draft with no changes. `grown` is its base, which another has appended to. */
void draft_grow(struct draft *draft, const struct object *grown);

/* Sends a draft as one upload in several requests, beginning while the program writes if it does so
 * in order. outflow.h says what becomes of the bytes that have gone. */
#pragma once

#include "write/state.h"

/* Sends what is ready, and holds the writer to the pace of that. */
TASK_FN void stream_keep_pace(struct draft *draft);

/* For when neither the pool nor the disk has room: sheds a copy, or waits until some chunk has
 * arrived. False if no stream can help. */
TASK_FN bool streams_make_room(struct staging *staging);

/* Whether the draft has a stream that can become `target`. One that cannot is abandoned. */
bool stream_leads_to(struct draft *draft, const struct store_target *target);

/* Publishes `draft->committing` and relocates it, going on with the draft's stream if it has one.
 */
TASK_FN int commit_by_stream(struct draft *draft, const struct store_target *target,
                             struct object **made);

/* Ends the waits of callers that a signal has reached. */

#include <errno.h>

#include "base/process.h"
#include "kernel/dispatcher/state.h"

#define PATROL_MS 500

/* The handler's own reply, later, fails with ENOENT. A change carries on if it has begun, and
 * so does a commit that has yet to. */
static void abandon(struct call *call)
{
    uint32_t opcode = call->request->opcode;
    bool is_moot =
        call_is_harmless(call) || (!call->task && opcode != FUSE_RELEASE && opcode != FUSE_FSYNC);

    call->abandoned = true;
    if (dispatcher_fail_call(call, EINTR) && is_moot)
        dispatcher_cancel_call(call);
}

/* A process cannot die while it waits for our reply, and retries have no end. The kernel reports
 * only a caller's first signal, and none for direct I/O, so callers are looked at instead. */
static void release_dying_callers(uv_timer_t *patrol)
{
    struct dispatcher *dispatcher = patrol->data;

    for (GList *link = dispatcher->calls.head, *next; link; link = next) {
        struct call *call = link->data;
        bool is_slow = call->waited && !call->abandoned;

        next = link->next;
        call->waited = true;
        if (is_slow && call->request->pid > 0 && process_is_dying(call->request->pid))
            abandon(call);
    }
    if (g_queue_is_empty(&dispatcher->calls))
        uv_timer_stop(patrol);
}

/* A change is not interrupted, since its caller could not tell whether it had been made. */
void patrol_interrupt(struct dispatcher *dispatcher, const struct fuse_interrupt_in *request)
{
    struct call *call = dispatcher_find_call(dispatcher, request->unique);

    if (!call || (!dispatcher->interruptible && call->request->opcode != FUSE_SETLKW))
        return;
    if (!call->abandoned && (call_is_harmless(call) || call->request->opcode == FUSE_FSYNC))
        abandon(call);
}

void patrol_begin(struct dispatcher *dispatcher)
{
    if (!uv_is_active((uv_handle_t *)&dispatcher->patrol))
        uv_timer_start(&dispatcher->patrol, release_dying_callers, PATROL_MS, PATROL_MS);
}

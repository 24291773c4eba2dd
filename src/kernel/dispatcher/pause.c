#include "kernel/dispatcher/pause.h"

#include <errno.h>
#include <unistd.h>

#include "kernel/dispatcher/op_metrics.h"
#include "kernel/dispatcher/state.h"

/* A write that has a place has stored its data, and only holds its caller back. */
static bool can_be_recalled(const struct call *call)
{
    return call->state == CALL_PLACED && call->task && call->task != task_self() &&
           (call_is_harmless(call) || call->request->opcode == FUSE_WRITE);
}

void dispatcher_pause(struct dispatcher *dispatcher)
{
    dispatcher->paused = true;
    dispatcher_carry_on(dispatcher);
    for (GList *link = dispatcher->calls.head; link; link = link->next) {
        struct call *call = link->data;

        if (can_be_recalled(call)) {
            call->recalled = true;
            task_cancel(call->task);
        }
    }
}

void dispatcher_resume(struct dispatcher *dispatcher)
{
    dispatcher->paused = false;
    dispatcher_carry_on(dispatcher);
}

bool dispatcher_is_at_rest(const struct dispatcher *dispatcher)
{
    for (const GList *link = dispatcher->calls.head; link; link = link->next) {
        const struct call *call = link->data;

        if (call->task && call->task != task_self())
            return false;
    }
    return couriers_are_idle(dispatcher->couriers) && !dispatcher_is_notifying();
}

GBytes *dispatcher_handshake(const struct dispatcher *dispatcher)
{
    return g_bytes_ref(dispatcher->handshake);
}

void dispatcher_bequeath(const struct dispatcher *dispatcher, struct estate_writer *writer)
{
    for (const GList *link = dispatcher->calls.head; link; link = link->next) {
        struct call *call = link->data;

        pack_number(&writer->entry, in_flight_number(dispatcher->in_flight, call->slot));
        pack_bytes(&writer->entry, call->request, &call->length);
        estate_add(writer, ENTRY_CALL, call->request->unique);
    }
}

/* A write comes with no data, since that has been stored. */
static void inherit(struct dispatcher *dispatcher, const void *bytes, size_t size,
                    struct fuse_in_header *slot)
{
    g_autofree struct fuse_in_header *request = g_memdup2(bytes, size);
    struct call *call = dispatcher_add_call(dispatcher, request, slot);

    call->write = NULL;
    dispatcher_park(call);
    dispatcher_carry_on(dispatcher);
}

void dispatcher_inherit_handshake(struct dispatcher *dispatcher, GBytes *handshake)
{
    inherit(dispatcher, g_bytes_get_data(handshake, NULL), g_bytes_get_size(handshake), NULL);
}

void dispatcher_inherit_call(struct dispatcher *dispatcher, struct pack *pack)
{
    struct fuse_in_header *slot = in_flight_slot(dispatcher->in_flight, pack_number(pack, 0));
    size_t size = 0;
    const void *request = pack_bytes(pack, NULL, &size);

    inherit(dispatcher, request, size, slot);
}

/* ESTALE has the kernel itself repeat a lookup that was too long for its slot. */
static void refuse(struct dispatcher *dispatcher, struct fuse_in_header *slot)
{
    struct fuse_out_header reply = {sizeof reply, slot->opcode == FUSE_LOOKUP ? -ESTALE : -EIO,
                                    slot->unique};

    /* It may have been answered already, or be of a kind that never is. */
    if (write(fuse_session_fd(dispatcher->fuse), &reply, sizeof reply) > 0)
        metrics_count_op_error(fs_op_of(slot->opcode), -reply.error);
    in_flight_release(dispatcher->in_flight, slot);
}

void dispatcher_inherit_slots(struct dispatcher *dispatcher)
{
    struct fuse_in_header *slot;

    for (unsigned number = 1; (slot = in_flight_slot(dispatcher->in_flight, number)); number++) {
        if (slot->len == 0)
            continue;
        if (slot->len <= SLOT_SIZE && request_survives_a_crash(slot))
            inherit(dispatcher, slot, slot->len, slot);
        else
            refuse(dispatcher, slot);
    }
}

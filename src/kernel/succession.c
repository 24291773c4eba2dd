#include "kernel/succession.h"

#include <errno.h>
#include <fcntl.h>

#include "base/error.h"
#include "kernel/dispatcher/pause.h"
#include "kernel/ids/record.h"
#include "kernel/session_state.h"

/* The rest of a second is for starting the next program. */
#define LONGEST_WIND_DOWN (600 * MILLISECOND)
#define HURRY_AFTER (200 * MILLISECOND)
#define LOOK_INTERVAL (2 * MILLISECOND)

void session_hold_stop_signals(bool hold)
{
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        sigaddset(&signals, stop_signals[i]);
    task_mask_signals(hold ? SIG_BLOCK : SIG_UNBLOCK, &signals);
}

bool session_is_ending(const struct session *session)
{
    return session->signals_seen > 0 || dispatcher_has_ended(session->context.dispatcher);
}

static const char *what_is_awaited(struct session *session, bool hurry)
{
    if (session_is_ending(session))
        return "it is being unmounted";
    if (!dispatcher_is_at_rest(session->context.dispatcher))
        return "a change is on its way to the bucket";
    return fs_wind_down(session->context.fs, hurry);
}

const char *session_wind_down(struct session *session)
{
    const char *awaited = fs_obstacle(session->context.fs);
    int64_t began = g_get_monotonic_time();
    int64_t waited = 0;

    if (awaited)
        return awaited;
    dispatcher_pause(session->context.dispatcher);
    while ((awaited = what_is_awaited(session, waited > HURRY_AFTER)) &&
           waited < LONGEST_WIND_DOWN && task_sleep(LOOK_INTERVAL) == 0)
        waited = g_get_monotonic_time() - began;
    if (awaited)
        session_wind_up(session);
    return awaited;
}

void session_wind_up(struct session *session)
{
    fs_wind_up(session->context.fs);
    dispatcher_resume(session->context.dispatcher);
}

int session_bequeath(struct session *session, int fd, GArray *descriptors)
{
    __attribute__((cleanup(estate_writer_clear))) struct estate_writer writer;

    /* A crash of the next program is mended from this. */
    record_flush(session->context.ids.record);
    estate_begin(&writer, fd, true, &session->connection, &session->context.ids);
    fs_pack_rest(session->context.fs, &writer.entry);
    estate_add(&writer, ENTRY_REST, 0);
    dispatcher_bequeath(session->context.dispatcher, &writer);
    g_array_append_vals(descriptors, writer.entry.descriptors->data, writer.entry.descriptors->len);
    return estate_seal(&writer);
}

static TASK_FN void revive_node(struct ids *ids, struct heir *heir, uint64_t id, struct pack *pack)
{
    uint64_t lookups = pack_number(pack, 0);
    struct node *node = heir_revive_node(heir, id, pack);

    if (lookups > 0 && id != FUSE_ROOT_ID)
        id_table_restore(ids->nodes, id, node_ref(node), lookups);
}

static void revive_file(struct ids *ids, struct heir *heir, uint64_t id, struct pack *pack)
{
    struct handle *handle = heir_revive_file(heir, id, pack);

    if (handle)
        ids_add_file(ids, handle);
}

static void revive_dir(struct ids *ids, struct heir *heir, uint64_t id, struct pack *pack)
{
    struct dir_handle *handle = heir_revive_dir(heir, id, pack);

    if (handle)
        ids_add_dir(ids, handle);
}

/* Takes up the entries of one kind, which are the next. */
static TASK_FN void take_up(struct session *session, struct heir *heir, const struct estate *estate,
                            enum entry_kind kind, unsigned *next)
{
    const struct estate_entry *entries = (const struct estate_entry *)estate->entries->data;
    struct ids *ids = &session->context.ids;

    for (; *next < estate->entries->len && entries[*next].kind == kind; ++*next) {
        struct pack pack = pack_reading(entries[*next].content, entries[*next].size);
        uint64_t id = entries[*next].id;

        if (kind == ENTRY_CONNECTION)
            pack_connection(&pack, &session->connection);
        else if (kind == ENTRY_NODE)
            revive_node(ids, heir, id, &pack);
        else if (kind == ENTRY_FILE)
            revive_file(ids, heir, id, &pack);
        else if (kind == ENTRY_DIR)
            revive_dir(ids, heir, id, &pack);
        else if (kind == ENTRY_REST)
            heir_revive_rest(heir, &pack);
        else
            dispatcher_inherit_call(session->context.dispatcher, &pack);
        if (pack.torn)
            g_error("an entry of kind %d that the last daemon left is damaged", kind);
    }
}

static void lose_cut_writes(struct session *session, struct heir *heir)
{
    const struct fuse_in_header *slot;

    for (unsigned number = 1; (slot = in_flight_slot(session->in_flight, number)); number++) {
        struct node *node = id_table_find(session->context.ids.nodes, slot->nodeid);

        if (slot->len > 0 && slot->opcode == FUSE_WRITE && node)
            heir_lose(heir, node);
    }
}

/* Returns the casualties. */
static TASK_FN GPtrArray *inherit(struct session *session, const struct estate *estate, bool whole)
{
    struct heir *heir = heir_new(session->context.fs, whole);
    unsigned next = 0;

    for (enum entry_kind kind = ENTRY_CONNECTION; kind < ENTRY_CALL; kind++) {
        if (kind == ENTRY_FILE)
            heir_link_nodes(heir);
        take_up(session, heir, estate, kind, &next);
    }
    if (!whole)
        lose_cut_writes(session, heir);

    GPtrArray *casualties = heir_finish(heir);

    session_start_record(session);
    session_start_dispatcher(session);
    dispatcher_inherit_handshake(session->context.dispatcher, session->connection.handshake);
    take_up(session, NULL, estate, ENTRY_CALL, &next);
    if (!whole)
        dispatcher_inherit_slots(session->context.dispatcher);
    return casualties;
}

static TASK_FN void bury(struct dispatcher *dispatcher, const GPtrArray *casualties)
{
    for (unsigned i = 0; i < casualties->len; i++) {
        const struct casualty *casualty = casualties->pdata[i];

        dispatcher_drop_pages(dispatcher, casualty->serial);
        if (casualty->dir)
            dispatcher_drop_name(dispatcher, casualty->dir, casualty->name);
    }
}

static int latest_estate(const struct session_descriptors *descriptors)
{
    const int *records = descriptors->records;

    if (descriptors->estate >= 0)
        return descriptors->estate;
    return records[estate_sealed_at(records[1]) > estate_sealed_at(records[0])];
}

bool session_take_over(struct session *session, GError **error)
{
    const struct session_descriptors *descriptors = session->config->descriptors;
    g_autofree char *source = g_strdup_printf("/dev/fd/%d", descriptors->fuse);
    __attribute__((cleanup(estate_clear))) struct estate estate = {0};

    if (estate_sealed_at(latest_estate(descriptors)) == 0)
        return fail_with(error, ENODATA, "the last daemon left no record that this one can read");
    if (!estate_read(&estate, latest_estate(descriptors), error) ||
        !session_connect(session, source, error))
        return false;

    g_autoptr(GPtrArray) casualties = inherit(session, &estate, descriptors->estate >= 0);

    estate_clear(&estate);
    session_await_handshake(session);
    session_hold_stop_signals(false);
    bury(session->context.dispatcher, casualties);
    session_choose_window(session);
    return true;
}

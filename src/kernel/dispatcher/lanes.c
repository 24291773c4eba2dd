#include "kernel/dispatcher/lanes.h"

#include <fcntl.h>

struct lane {
    unsigned taken;
    GHashTable *files; /* to how many places each has */
    GQueue waiting;
    bool may_admit;
};

struct lanes {
    unsigned places;
    unsigned crowd;
    enum lane_kind last_admitted;
    struct lane of[LANE_NONE];
};

static enum lane_kind lane_of(const struct fuse_in_header *request)
{
    const struct fuse_release_in *release = (const void *)(request + 1);

    switch (request->opcode) {
    case FUSE_LOOKUP:
    case FUSE_GETATTR:
    case FUSE_READLINK:
    case FUSE_GETXATTR:
    case FUSE_LISTXATTR:
        return LANE_LOOKUP;
    case FUSE_READDIR:
    case FUSE_READDIRPLUS:
        return LANE_LIST;
    case FUSE_OPEN:
        return LANE_OPEN;
    case FUSE_RELEASE:
        return (release->flags & O_ACCMODE) == O_RDONLY ? LANE_OPEN : LANE_COMMIT;
    case FUSE_READ:
        return LANE_READ;
    case FUSE_WRITE:
        return LANE_WRITE;
    case FUSE_FLUSH:
    case FUSE_FSYNC:
    case FUSE_FSYNCDIR:
    case FUSE_COPY_FILE_RANGE:
        return LANE_COMMIT;
    case FUSE_CREATE:
    case FUSE_MKNOD:
    case FUSE_MKDIR:
    case FUSE_SYMLINK:
    case FUSE_LINK:
    case FUSE_UNLINK:
    case FUSE_RMDIR:
    case FUSE_RENAME:
    case FUSE_RENAME2:
    case FUSE_SETATTR:
    case FUSE_SETXATTR:
    case FUSE_REMOVEXATTR:
        return LANE_CHANGE;
    default:
        return LANE_NONE;
    }
}

struct ticket ticket_for(const struct fuse_in_header *request)
{
    uint64_t name = request->opcode == FUSE_LOOKUP ? g_str_hash(request + 1) : 0;

    return (struct ticket){
        .lane = lane_of(request),
        /* It answers for the commits of the releases that came before it. */
        .keeps_order = request->opcode == FUSE_FSYNCDIR,
        .file = request->nodeid ^ name,
    };
}

struct lanes *lanes_new(unsigned places, unsigned crowd)
{
    struct lanes *lanes = g_new(struct lanes, 1);

    *lanes = (struct lanes){.places = places, .crowd = crowd};
    for (enum lane_kind kind = 0; kind < LANE_NONE; kind++)
        lanes->of[kind].files = g_hash_table_new(NULL, NULL);
    return lanes;
}

void lanes_free(struct lanes *lanes)
{
    for (enum lane_kind kind = 0; kind < LANE_NONE; kind++)
        g_hash_table_unref(lanes->of[kind].files);
    g_free(lanes);
}

static unsigned places_of_file(const struct lane *lane, const struct ticket *ticket)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(lane->files, GSIZE_TO_POINTER(ticket->file)));
}

static void count_place(struct lane *lane, const struct ticket *ticket, int change)
{
    unsigned places = places_of_file(lane, ticket) + change;

    lane->taken += change;
    if (places > 0)
        g_hash_table_insert(lane->files, GSIZE_TO_POINTER(ticket->file), GUINT_TO_POINTER(places));
    else
        g_hash_table_remove(lane->files, GSIZE_TO_POINTER(ticket->file));
}

static bool has_place_for(const struct lanes *lanes, const struct ticket *ticket)
{
    const struct lane *lane = &lanes->of[ticket->lane];

    if (ticket->keeps_order && lane->waiting.head && lane->waiting.head != &ticket->link)
        return false;
    return lane->taken < lanes->crowd ||
           (lane->taken < lanes->places && places_of_file(lane, ticket) == 0);
}

bool lanes_try_enter(struct lanes *lanes, const struct ticket *ticket)
{
    if (ticket->lane == LANE_NONE)
        return true;
    if (lanes->of[ticket->lane].may_admit || !has_place_for(lanes, ticket))
        return false;
    count_place(&lanes->of[ticket->lane], ticket, 1);
    return true;
}

void lanes_leave(struct lanes *lanes, const struct ticket *ticket)
{
    if (ticket->lane == LANE_NONE)
        return;

    struct lane *lane = &lanes->of[ticket->lane];

    count_place(lane, ticket, -1);
    lane->may_admit = lane->waiting.length > 0;
}

void lanes_enqueue(struct lanes *lanes, struct ticket *ticket)
{
    struct lane *lane = &lanes->of[ticket->lane];

    g_queue_push_tail_link(&lane->waiting, &ticket->link);
    lane->may_admit |= has_place_for(lanes, ticket);
}

void lanes_withdraw(struct lanes *lanes, struct ticket *ticket)
{
    struct lane *lane = &lanes->of[ticket->lane];

    g_queue_unlink(&lane->waiting, &ticket->link);
    lane->may_admit = lane->waiting.length > 0;
}

static struct ticket *admit_to(struct lanes *lanes, struct lane *lane)
{
    for (GList *link = lane->waiting.head; link && lane->taken < lanes->places; link = link->next) {
        struct ticket *ticket = (void *)((char *)link - offsetof(struct ticket, link));

        if (has_place_for(lanes, ticket)) {
            lanes_withdraw(lanes, ticket);
            count_place(lane, ticket, 1);
            return ticket;
        }
    }
    lane->may_admit = false;
    return NULL;
}

struct ticket *lanes_admit(struct lanes *lanes)
{
    struct ticket *ticket = NULL;

    for (unsigned tries = 0; !ticket && tries < LANE_NONE; tries++) {
        lanes->last_admitted = (lanes->last_admitted + 1) % LANE_NONE;
        if (lanes->of[lanes->last_admitted].may_admit)
            ticket = admit_to(lanes, &lanes->of[lanes->last_admitted]);
    }
    return ticket;
}

bool lanes_may_admit(const struct lanes *lanes)
{
    for (enum lane_kind kind = 0; kind < LANE_NONE; kind++)
        if (lanes->of[kind].may_admit)
            return true;
    return false;
}

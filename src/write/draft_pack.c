#include "write/draft_pack.h"

#include <errno.h>

#include "store/object_pack.h"
#include "write/state.h"

/* A backing is described where it is first named, and goes by its place in this order after that.
 */
struct packing {
    struct draft *draft;
    struct pack *pack;
    GHashTable *places;  /* for writing: from 1 */
    GPtrArray *backings; /* for reading: counted */
};

const char *draft_obstacle(const struct draft *draft)
{
    if (draft->outflow.has_shed)
        return "a file is being uploaded with no local copy, as --temp-dir had no room for one";
    return NULL;
}

const char *draft_wind_down(struct draft *draft, bool hurry)
{
    if (draft->committing || draft->switching > 0)
        return "a file is being committed";
    outflow_end(draft);
    /* A merge that is cut off may have consumed parts that the draft still names. */
    if (hurry && !draft->merging && draft->background.children.length > 0) {
        draft->cut_short |= !draft->keeps_local;
        draft->keeps_local = true;
        task_group_cancel(&draft->background);
    }
    return draft->background.children.length > 0 ? "parts of a file are being sent" : NULL;
}

void draft_wind_up(struct draft *draft)
{
    draft->keeps_local &= !draft->cut_short;
    draft->cut_short = false;
}

const char *staging_wind_down(struct staging *staging, bool hurry)
{
    int result = shelf_empty(staging->shelf);

    if (result < 0)
        return result == -EAGAIN ? "written bytes are being moved to --temp-dir"
                                 : "--temp-dir will not take the bytes that are being written";
    return staging->deletions.children.length > 0 && !hurry ? "parts are being deleted" : NULL;
}

void staging_pack(struct staging *staging, struct pack *pack)
{
    shelf_pack(staging->shelf, pack);
}

static struct remote *remote_pack(struct draft *draft, struct remote *remote, struct pack *pack)
{
    AUTO(object) object = remote ? object_ref(remote->object) : NULL;
    enum remote_role role = pack_number(pack, remote ? remote->role : 0);

    pack_object(pack, &object);
    remote = remote ?: remote_new(draft->staging, draft->store, object, role);
    PACK(pack, remote->owned);
    return remote;
}

static struct backing *describe_backing(struct packing *packing, struct backing *backing)
{
    struct draft *draft = packing->draft;
    struct pack *pack = packing->pack;

    if (pack_number(pack, backing ? backing->kind : 0) == BACKING_BUFFER)
        return &buffer_pack(draft->staging->shelf, (struct buffer *)backing, pack)->backing;
    return &remote_pack(draft, (struct remote *)backing, pack)->backing;
}

/* Takes and gives NULL for a hole. Gives no reference. */
static struct backing *pack_backing(struct packing *packing, struct backing *backing)
{
    unsigned known = MAX(g_hash_table_size(packing->places), packing->backings->len);
    unsigned place = GPOINTER_TO_UINT(g_hash_table_lookup(packing->places, backing));

    place = pack_number(packing->pack, backing ? place ?: known + 1 : 0);
    if (place <= known)
        return backing || place == 0 ? backing : packing->backings->pdata[place - 1];
    backing = describe_backing(packing, backing);
    if (pack_reads(packing->pack))
        g_ptr_array_add(packing->backings, backing);
    else
        g_hash_table_insert(packing->places, backing, GUINT_TO_POINTER(place));
    return backing;
}

static void pack_content(struct packing *packing, struct map *map)
{
    struct pack *pack = packing->pack;

    map_resize(map, pack_number(pack, map->extent.end));
    for (uint64_t at = 0; at < map->extent.end && !pack->torn;) {
        struct span span = map_at(map, at);

        PACK(pack, span.extent.end);
        PACK(pack, span.offset);
        span.backing = pack_backing(packing, span.backing);
        if (pack_reads(pack) && span.backing)
            map_set(map, span);
        at = span.extent.end;
    }
}

static void pack_append_target(struct packing *packing, struct append_target *into)
{
    struct backing *backing = pack_backing(packing, (struct backing *)into->remote);

    if (backing && pack_reads(packing->pack))
        backing_ref(backing);
    into->remote = (struct remote *)backing;
    pack_texts(packing->pack, &into->metadata);
    pack_texts(packing->pack, &into->properties);
}

static void pack_gaps(struct gaps *gaps, struct pack *pack)
{
    g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(struct extent));
    int error = gaps->error;

    if (gaps->map)
        MAP_FOREACH (span, gaps->map)
            g_array_append_vals(extents, &span.extent, span.backing != NULL);
    PACK(pack, error);
    pack_array(pack, extents);
    for (unsigned i = 0; pack_reads(pack) && i < extents->len; i++)
        gaps_add(gaps, g_array_index(extents, struct extent, i), error);
}

static void pack_runs(struct runs *runs, struct pack *pack)
{
    unsigned count = pack_number(pack, runs->count);

    for (unsigned i = 0; i < count; i++) {
        struct extent run = pack_reads(pack) ? (struct extent){0} : runs->items[i];

        PACK(pack, run.start);
        PACK(pack, run.end);
        if (pack_reads(pack))
            runs_add(runs, run);
    }
}

static void drop_backing(void *backing)
{
    backing_unref(backing);
}

void draft_pack(struct draft *draft, struct pack *pack)
{
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) backings = g_ptr_array_new_with_free_func(drop_backing);
    struct packing packing = {draft, pack, places, backings};

    pack_content(&packing, draft->content);
    pack_append_target(&packing, &draft->append_target);
    pack_gaps(&draft->gaps, pack);
    pack_runs(&draft->runs, pack);
    PACK(pack, draft->edited);
    PACK(pack, draft->unmerged_parts);
    PACK(pack, draft->holds_back);
    PACK(pack, draft->outflow.ready);
    PACK(pack, draft->outflow.written);
    PACK(pack, draft->outflow.holds_back);
}

struct object *draft_sole_object(const struct draft *draft)
{
    const struct remote *remote = span_whole_remote(map_at(draft->content, 0));

    return remote && remote->object->size == draft_size(draft) ? remote->object : NULL;
}

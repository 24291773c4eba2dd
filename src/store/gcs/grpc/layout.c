/* Asking over gRPC what kind of bucket this is. */
#include <errno.h>

#include "store/gcs/grpc/rpc.h"

#define LAYOUT_TRIES 2

static void decode_layout_message(const Pb__Layout *reply, struct layout *layout)
{
    const Pb__Placement *placement = reply->placement;

    layout->has_folders = reply->hierarchical && reply->hierarchical->enabled;
    layout_locate(layout, reply->location_type, reply->location,
                  placement && placement->n_places == 1 ? placement->places[0] : NULL);
}

static TASK_FN int try_asking(struct rpc *rpc)
{
    struct rapid *rapid = rpc->rapid;
    g_autofree char *name = g_strconcat(rapid->bucket, "/storageLayout", NULL);
    Pb__LayoutRequest request = PB__LAYOUT_REQUEST__INIT;
    AUTO_MESSAGE(Pb__Layout) reply = NULL;

    request.name = name;
    request.prefix = *rapid->api->service->prefix ? rapid->api->service->prefix : NULL;

    int result = rpc_unary(rpc, CONTROL_SERVICE "GetStorageLayout", &request.base,
                           &pb__layout__descriptor, &reply);

    if (result < 0)
        return result == -EAGAIN && rpc->retry.failures + 1 >= LAYOUT_TRIES ? -EIO : result;
    decode_layout_message(reply, rpc->arg);
    return 0;
}

bool rapid_detect(struct rapid *rapid, struct layout_cache *cache)
{
    struct layout layout;
    struct rpc rpc = {rapid, "layout", "", try_asking, &layout, .quiet = true};

    if (layout_get(cache, &layout) < 0)
        return false;

    /* Every Rapid bucket has folders. */
    bool possible = !cache->known || (layout.has_folders && !layout.zonal);

    if (possible && !rapid->gave_layout && rpc_run(&rpc) == 0) {
        rapid->gave_layout = true;
        rapid->api->is_rapid |= layout.zonal;
        cache->layout = layout;
        cache->known = true;
    }
    return cache->layout.zonal;
}

/* A refusal shows as well as an answer that the server is there. */
static TASK_FN int try_reaching(struct rpc *rpc)
{
    return try_asking(rpc) == 0 || rpc->code == GRPC_PERMISSION_DENIED ? 0 : -EIO;
}

char *rapid_reach(struct rapid *rapid)
{
    struct layout layout;
    struct rpc rpc = {rapid, "layout", "", try_reaching, &layout, .quiet = true};

    return rpc_run(&rpc) == 0 ? NULL : g_strdup(rpc.cause);
}

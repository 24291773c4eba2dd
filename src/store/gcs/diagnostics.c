/* What a person wants to know of a bucket: whether it can be mounted, where it is and its kind. */
#include "store/gcs/json/explain.h"
#include "store/gcs/json/json.h"
#include "store/gcs/state.h"
#include "store/probe.h"

/* A mount starts without the layout rather than wait longer for it. */
#define LAYOUT_PATIENCE (2 * SECOND)

static TASK_FN int list_one_entry(struct store *store, struct call_failure *failure)
{
    return api_probe(api_of(store), failure);
}

static char *explain(struct store *store, int result, const struct call_failure *failure)
{
    return explain_failure(api_of(store), result, failure);
}

bool gcs_verify(struct store *store, int64_t patience, GError **error)
{
    struct layout_cache *layout = &gcs_of(store)->layout;

    layout_prefetch(layout);
    if (!probe_bucket(store, &(struct probe){list_one_entry, explain}, patience, error))
        return false;
    layout_await(layout, LAYOUT_PATIENCE);
    return true;
}

char *gcs_location(struct store *store)
{
    struct layout_cache *cache = &gcs_of(store)->layout;
    const char *location = cache->layout.location;

    return layout_refresh(cache) == 0 && *location ? g_strdup(location) : NULL;
}

const char *gcs_kind(struct store *store)
{
    struct layout_cache *cache = &gcs_of(store)->layout;
    struct layout layout;

    if (layout_get(cache, &layout) < 0 || !cache->known)
        return NULL;
    return layout.zonal ? "Rapid" : layout.has_folders ? "hierarchical" : "flat";
}

char *gcs_reach_data(struct store *store)
{
    struct gcs *gcs = gcs_of(store);

    return layout_peek(&gcs->layout).zonal ? rapid_reach(&gcs->rapid) : NULL;
}

int gcs_test_permissions(struct store *store, const char *const *permissions, char ***held)
{
    return api_test_permissions(api_of(store), permissions, held);
}

#include "store/gcs/gcs.h"

#include <errno.h>

#include "store/gcs/grpc/appender.h"
#include "store/gcs/json/json.h"
#include "store/gcs/state.h"

static struct store_capabilities gcs_capabilities(const struct store *store)
{
    const struct layout *layout = &((const struct gcs *)store)->layout.layout;

    return (struct store_capabilities){
        .appends = layout->zonal,
        .streams = !layout->zonal,
        .copies = !layout->zonal,
        .concats = !layout->zonal,
        .checks_ranges = layout->zonal,
        .has_folders = layout->has_folders,
        .metadata_max = 8 * KIB - 128,
    };
}

static TASK_FN int gcs_learn(struct store *store)
{
    return layout_refresh(&gcs_of(store)->layout);
}

static void gcs_learn_in_background(struct store *store)
{
    layout_peek(&gcs_of(store)->layout);
}

static TASK_FN int gcs_stat(struct store *store, const char *name, struct object **object)
{
    struct gcs *gcs = gcs_of(store);

    if (!layout_peek(&gcs->layout).zonal) {
        int result = api_stat(&gcs->api, name, object);

        if (result < 0 || !(*object)->unfinalized || !rapid_detect(&gcs->rapid, &gcs->layout))
            return result;
        g_clear_pointer(object, object_unref);
    }
    return rapid_stat(&gcs->rapid, name, object);
}

static TASK_FN int gcs_list(struct store *store, const struct store_query *query,
                            struct store_page *page)
{
    struct gcs *gcs = gcs_of(store);
    bool with_folders = layout_peek(&gcs->layout).has_folders || gcs->managed_folders;

    return api_list(&gcs->api, query, with_folders, page);
}

static TASK_FN int gcs_read(struct store *store, const struct store_range *range)
{
    struct gcs *gcs = gcs_of(store);

    if (!layout_peek(&gcs->layout).zonal)
        return api_read(&gcs->api, range);

    /* A reply that waited for memory would hold up the other ranges on its stream. */
    int result = range->await_memory ? range->await_memory(range->memory_arg) : 0;

    return result ?: rapid_read(&gcs->rapid, range);
}

static bool is_zonal(const struct gcs *gcs)
{
    return gcs->layout.layout.zonal;
}

/* Takes the result of a change that a Rapid bucket does not offer. If it was made in ignorance of
 * the layout and refused, the layout may be the reason. */
static TASK_FN int reconsider(struct store *store, int result)
{
    struct gcs *gcs = gcs_of(store);

    return result == -EIO && rapid_detect(&gcs->rapid, &gcs->layout) ? -EOPNOTSUPP : result;
}

static TASK_FN int gcs_upload(struct store *store, const struct store_target *target,
                              const struct store_body *body, struct object **made)
{
    struct gcs *gcs = gcs_of(store);
    int result =
        is_zonal(gcs) ? -EOPNOTSUPP : reconsider(store, api_upload(&gcs->api, target, body, made));

    return result == -EOPNOTSUPP ? rapid_upload(&gcs->rapid, target, body, made) : result;
}

static TASK_FN int gcs_move(struct store *store, const struct object *source, const char *name,
                            const struct object *replaces, struct object **moved)
{
    struct gcs *gcs = gcs_of(store);

    return is_zonal(gcs) ? rapid_move(&gcs->rapid, source, name, replaces, false, moved)
                         : api_move(&gcs->api, source, name, replaces, moved);
}

static TASK_FN int gcs_patch(struct store *store, const struct object *object, GHashTable *changes,
                             struct object **patched)
{
    struct gcs *gcs = gcs_of(store);

    return is_zonal(gcs) ? rapid_patch(&gcs->rapid, object, changes, patched)
                         : api_patch(&gcs->api, object, changes, patched);
}

static TASK_FN int gcs_set_type(struct store *store, const struct object *object, const char *type,
                                struct object **retyped)
{
    struct gcs *gcs = gcs_of(store);

    return is_zonal(gcs) ? rapid_set_type(&gcs->rapid, object, type, retyped)
                         : api_set_type(&gcs->api, object, type, retyped);
}

static TASK_FN int gcs_delete(struct store *store, const struct object *object)
{
    return api_delete(api_of(store), object);
}

static TASK_FN int gcs_survey_rights(struct store *store, struct rights_survey *found)
{
    return api_survey_rights(api_of(store), found);
}

static TASK_FN int gcs_try_right(struct store *store, enum store_right right, const char *name,
                                 struct call_failure *failure)
{
    return api_try_right(api_of(store), right, name, failure);
}

static TASK_FN int gcs_stream_open(struct store *store, const struct store_target *target,
                                   struct store_stream **stream)
{
    return reconsider(store, api_stream_open(api_of(store), target, stream));
}

static TASK_FN int gcs_copy(struct store *store, const struct object *source,
                            const struct store_target *target, struct object **made)
{
    return reconsider(store, api_copy(api_of(store), source, target, made));
}

static TASK_FN int gcs_suits_parts(struct store *store, bool *suits)
{
    return api_suits_parts(api_of(store), suits);
}

static TASK_FN int gcs_concat(struct store *store, const struct store_target *target,
                              const struct object *const *sources, size_t count, bool consume,
                              struct object **made)
{
    return reconsider(store, api_compose(api_of(store), target, sources, count, consume, made));
}

static TASK_FN int gcs_appender_create(struct store *store, const struct store_target *target,
                                       struct store_appender **appender)
{
    struct appender *created;
    int result = rapid_create(&gcs_of(store)->rapid, target, &created);

    if (result == 0)
        *appender = &created->base;
    return result;
}

static TASK_FN int gcs_appender_resume(struct store *store, const struct object *object,
                                       struct store_appender **appender)
{
    struct appender *resumed;
    int result = rapid_resume(&gcs_of(store)->rapid, object, &resumed);

    if (result == 0)
        *appender = &resumed->base;
    return result;
}

static TASK_FN int gcs_measure(struct store *store, const struct object *object,
                               struct object **measured)
{
    struct gcs *gcs = gcs_of(store);

    return rapid_detect(&gcs->rapid, &gcs->layout) ? rapid_measure(&gcs->rapid, object, measured)
                                                   : -EOPNOTSUPP;
}

static TASK_FN void gcs_clear(struct store *store)
{
    struct gcs *gcs = gcs_of(store);

    layout_cache_clear(&gcs->layout);
    rapid_clear(&gcs->rapid);
    api_clear(&gcs->api);
}

static const char *endpoint_of(const struct store *store)
{
    return ((const struct api *)store)->origin;
}

static const struct store_operations operations = {
    .clear = gcs_clear,
    .verify = gcs_verify,
    .capabilities = gcs_capabilities,
    .learn = gcs_learn,
    .learn_in_background = gcs_learn_in_background,
    .check_name = gcs_check_name,
    .can_begin_name = gcs_can_begin_name,
    .stat = gcs_stat,
    .list = gcs_list,
    .read = gcs_read,
    .upload = gcs_upload,
    .move = gcs_move,
    .patch = gcs_patch,
    .set_type = gcs_set_type,
    .remove = gcs_delete,
    .survey_rights = gcs_survey_rights,
    .try_right = gcs_try_right,
    .list_versions = api_list_versions,
    .restore = api_restore,
    .versioning = api_versioning,
    .stream_open = gcs_stream_open,
    .copy = gcs_copy,
    .suits_parts = gcs_suits_parts,
    .suits_concat = is_composable,
    .concat = gcs_concat,
    .appender_create = gcs_appender_create,
    .appender_resume = gcs_appender_resume,
    .measure = gcs_measure,
    .folders = &gcs_folder_operations,
    .endpoint = endpoint_of,
    .location = gcs_location,
    .kind = gcs_kind,
    .reach_data = gcs_reach_data,
    .test_permissions = gcs_test_permissions,
};

static TASK_FN int fetch_layout(void *api, struct layout *layout)
{
    return api_get_layout(api, layout);
}

struct store *gcs_store_new(const struct store_config *config, const struct gcs_config *gcs_config,
                            struct http_client *http, struct auth *auth)
{
    struct gcs *gcs = g_new0(struct gcs, 1);
    struct store *store = &gcs->api.store;

    store_init(store, &operations, &json_dialect, config, http);
    api_init(&gcs->api, config->endpoint, gcs_config->billing_project, auth);
    rapid_init(&gcs->rapid, &gcs->api,
               &(struct rapid_config){.endpoint = gcs_config->grpc_endpoint,
                                      .user_agent = gcs_config->user_agent,
                                      .local_address = gcs_config->local_address,
                                      .connections = gcs_config->connections,
                                      .finalize = gcs_config->finalize});
    gcs->layout = (struct layout_cache){
        .fetch = fetch_layout, .arg = &gcs->api, .known = gcs_config->assume_flat};
    gcs->managed_folders = gcs_config->managed_folders;
    return store;
}

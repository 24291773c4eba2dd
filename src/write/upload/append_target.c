#include "write/outlet.h"

#include <errno.h>

#include "store/append.h"
#include "store/object_size.h"
#include "write/body.h"
#include "write/state.h"

#define EXTENSION_MAX 16

void outlet_close(struct outlet *outlet)
{
    struct outlet old = *outlet;

    *outlet = (struct outlet){0};
    if (old.appender)
        store_appender_free(old.appender);
    if (old.remote)
        backing_unref(&old.remote->backing);
    g_strfreev(old.metadata);
    g_strfreev(old.properties);
}

void outlet_select(struct outlet *outlet, struct remote *remote)
{
    if (outlet->remote == remote)
        return;
    backing_ref(&remote->backing);
    outlet_close(outlet);
    outlet->remote = remote;
}

static TASK_FN int create(struct draft *draft, struct outlet *outlet,
                          const struct store_target *target, enum remote_role role)
{
    outlet_close(outlet);

    int result = store_appender_create(draft->store, target, &outlet->appender);

    if (result < 0)
        return result;

    AUTO(object) empty = store_appender_object(outlet->appender);

    outlet->remote = remote_new(draft->staging, draft->store, empty, role);
    return 0;
}

/* The content type is chosen by the extension, and a move keeps it. */
static char *scratch_name_for(const char *name)
{
    g_autofree char *scratch = store_scratch_name();
    const char *extension = strrchr(name, '.');
    bool usable = extension && !strchr(extension, '/') && strlen(extension) <= EXTENSION_MAX;

    return g_strconcat(scratch, usable ? extension : "", NULL);
}

static pairs properties_of(const struct store_target *target)
{
    static const char *const none[] = {NULL};

    return target->like && target->like->properties ? target->like->properties : none;
}

bool outlet_suits(const struct outlet *outlet, const struct store_target *target)
{
    return g_strv_equal((pairs)outlet->properties, properties_of(target));
}

int outlet_open_scratch(struct draft *draft, struct outlet *outlet,
                        const struct store_target *target)
{
    g_autofree char *name = scratch_name_for(target->name);
    struct store_target scratch = {
        .name = name, .like = target->like, .metadata = target->metadata};
    int result = create(draft, outlet, &scratch, REMOTE_PART);

    if (result < 0)
        return result;
    outlet->metadata = g_strdupv((char **)target->metadata);
    outlet->properties = g_strdupv((char **)properties_of(target));
    return 0;
}

static TASK_FN int take_over(struct outlet *outlet)
{
    if (outlet->appender)
        return 0;
    return store_appender_resume(outlet->remote->store, outlet->remote->object, &outlet->appender);
}

static TASK_FN int append(struct outlet *outlet, const struct map *step)
{
    AUTO(map) local = NULL;
    AUTO(body) body = NULL;

    if (extent_length(step->extent) == 0)
        return 0;
    return map_fetch(step, &local)
               ?: body_new(local, &body) ?: store_append(outlet->appender, &body->bytes);
}

static void settle_durable(struct draft *draft, struct outlet *outlet, const struct map *step)
{
    AUTO(object) object = store_appender_object(outlet->appender);
    struct extent durable = {step->extent.start,
                             CLAMP(object->size, step->extent.start, step->extent.end)};
    AUTO(object) grown = object_at_size(outlet->remote->object, durable.end);
    AUTO(map) before = map_slice(step, durable);
    AUTO(map) after = map_new(durable);

    remote_grow(outlet->remote, grown);
    map_set(after, (struct span){durable, &outlet->remote->backing, durable.start});
    draft_settle(draft, before, after);
}

int outlet_create(struct draft *draft, struct outlet *outlet, const struct store_target *target,
                  const struct map *content)
{
    int result = create(draft, outlet, target, REMOTE_FILE);

    if (result < 0)
        return result;
    result = append(outlet, content);
    if (result == 0) {
        settle_durable(draft, outlet, content);
        return 0;
    }
    /* The name is left free for another try, unless another writer has made it theirs. */
    if (result != -ESTALE)
        store_delete(draft->store, outlet->remote->object);
    outlet_close(outlet);
    return result;
}

int outlet_send(struct draft *draft, struct outlet *outlet, const struct map *content)
{
    int result = 0;

    while (result == 0 && outlet->remote->object->size < content->extent.end) {
        uint64_t start = outlet->remote->object->size;
        struct extent extent = {start,
                                MIN(start + draft->staging->single_max, content->extent.end)};
        AUTO(map) step = map_slice(content, extent);

        if ((result = take_over(outlet)) < 0)
            break;
        result = append(outlet, step);
        settle_durable(draft, outlet, step);
    }
    return result;
}

int outlet_label(struct outlet *outlet, pairs metadata)
{
    g_autoptr(GHashTable) changes = g_hash_table_new(g_str_hash, g_str_equal);
    pairs given = (pairs)outlet->metadata;
    AUTO(object) patched = NULL;

    for (pairs pair = given; pair && *pair; pair += 2)
        if (!pairs_get(metadata, pair[0]))
            g_hash_table_insert(changes, (void *)pair[0], NULL);
    for (pairs pair = metadata; pair && *pair; pair += 2)
        if (g_strcmp0(pairs_get(given, pair[0]), pair[1]) != 0)
            g_hash_table_insert(changes, (void *)pair[0], (void *)pair[1]);
    if (g_hash_table_size(changes) == 0)
        return 0;

    int result = store_patch(outlet->remote->store, outlet->remote->object, changes, &patched);

    if (result == 0) {
        g_strfreev(outlet->metadata);
        outlet->metadata = g_strdupv((char **)metadata);
    }
    return result;
}

int outlet_finalize(struct outlet *outlet)
{
    return take_over(outlet) ?: store_appender_finalize(outlet->appender);
}

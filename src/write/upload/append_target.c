#include "write/upload/append_target.h"

#include <errno.h>

#include "store/append.h"
#include "store/object_size.h"
#include "write/upload/body.h"

#define EXTENSION_MAX 16

void append_target_select(struct append_target *into, struct remote *remote)
{
    if (into->remote == remote)
        return;
    backing_ref(&remote->backing);
    append_target_close(into);
    into->remote = remote;
}

static TASK_FN int create(struct draft *draft, struct append_target *into,
                          const struct store_target *target, enum remote_role role)
{
    append_target_close(into);

    int result = store_appender_create(draft->store, target, &into->appender);

    if (result < 0)
        return result;

    AUTO(object) empty = store_appender_object(into->appender);

    into->remote = remote_new(draft->staging, draft->store, empty, role);
    return 0;
}

/* The content type is chosen by the extension, and a move keeps it. */
static TASK_FN char *scratch_name_for(struct store *store, const char *name)
{
    g_autofree char *scratch = store_scratch_name(store);
    const char *extension = strrchr(name, '.');
    bool usable = extension && !strchr(extension, '/') && strlen(extension) <= EXTENSION_MAX;

    return g_strconcat(scratch, usable ? extension : "", NULL);
}

static pairs properties_of(const struct store_target *target)
{
    static const char *const none[] = {NULL};

    return target->like && target->like->properties ? target->like->properties : none;
}

bool append_target_suits(const struct append_target *into, const struct store_target *target)
{
    return g_strv_equal((pairs)into->properties, properties_of(target));
}

int append_target_open_scratch(struct draft *draft, struct append_target *into,
                               const struct store_target *target)
{
    g_autofree char *name = scratch_name_for(draft->store, target->name);
    struct store_target scratch = {
        .name = name, .like = target->like, .metadata = target->metadata};
    int result = create(draft, into, &scratch, REMOTE_PART);

    if (result < 0)
        return result;
    into->metadata = g_strdupv((char **)target->metadata);
    into->properties = g_strdupv((char **)properties_of(target));
    return 0;
}

static TASK_FN int take_over(struct append_target *into)
{
    if (into->appender)
        return 0;
    return store_appender_resume(into->remote->store, into->remote->object, &into->appender);
}

static TASK_FN int append(struct append_target *into, const struct map *step)
{
    AUTO(map) local = NULL;
    AUTO(body) body = NULL;

    if (extent_length(step->extent) == 0)
        return 0;
    return map_fetch(step, &local)
               ?: body_new(local, &body) ?: store_append(into->appender, &body->bytes);
}

static void relocate_durable(struct draft *draft, struct append_target *into,
                             const struct map *step)
{
    AUTO(object) object = store_appender_object(into->appender);
    struct extent durable = {step->extent.start,
                             CLAMP(object->size, step->extent.start, step->extent.end)};
    AUTO(object) grown = object_at_size(into->remote->object, durable.end);
    AUTO(map) before = map_slice(step, durable);
    AUTO(map) after = map_new(durable);

    remote_grow(into->remote, grown);
    map_set(after, (struct span){durable, &into->remote->backing, durable.start});
    draft_relocate(draft, before, after);
}

int append_target_create(struct draft *draft, struct append_target *into,
                         const struct store_target *target, const struct map *content)
{
    int result = create(draft, into, target, REMOTE_FILE);

    if (result < 0)
        return result;
    result = append(into, content);
    if (result == 0) {
        relocate_durable(draft, into, content);
        return 0;
    }
    /* The name is left free for another try, unless another writer has made it theirs. */
    if (result != -ESTALE)
        store_delete(draft->store, into->remote->object);
    append_target_close(into);
    return result;
}

int append_target_send(struct draft *draft, struct append_target *into, const struct map *content)
{
    int result = 0;

    while (result == 0 && into->remote->object->size < content->extent.end) {
        uint64_t start = into->remote->object->size;
        struct extent extent = {start,
                                MIN(start + draft->staging->single_max, content->extent.end)};
        AUTO(map) step = map_slice(content, extent);

        if ((result = draft->gives_way ? -ERESTART : take_over(into)) < 0)
            break;
        result = append(into, step);
        relocate_durable(draft, into, step);
    }
    return result;
}

int append_target_label(struct append_target *into, pairs metadata)
{
    g_autoptr(GHashTable) changes = g_hash_table_new(g_str_hash, g_str_equal);
    pairs given = (pairs)into->metadata;
    AUTO(object) patched = NULL;

    for (pairs pair = given; pair && *pair; pair += 2)
        if (!pairs_get(metadata, pair[0]))
            g_hash_table_insert(changes, (void *)pair[0], NULL);
    for (pairs pair = metadata; pair && *pair; pair += 2)
        if (g_strcmp0(pairs_get(given, pair[0]), pair[1]) != 0)
            g_hash_table_insert(changes, (void *)pair[0], (void *)pair[1]);
    if (g_hash_table_size(changes) == 0)
        return 0;

    int result = store_patch(into->remote->store, into->remote->object, changes, &patched);

    if (result == 0) {
        g_strfreev(into->metadata);
        into->metadata = g_strdupv((char **)metadata);
    }
    return result;
}

int append_target_finalize(struct append_target *into)
{
    return take_over(into) ?: store_appender_finalize(into->appender);
}

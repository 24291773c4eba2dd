#include "store/stream.h"

#include <errno.h>

#include "base/log.h"
#include "store/backend.h"

#define MOST_DOUBLINGS 9

int store_stream_open(struct store *store, const struct store_target *target,
                      struct store_stream **stream)
{
    int result = store_check_name(store, target->name) ?: store->operations->learn(store);

    if (result < 0 || !capabilities_of(store).streams)
        return result ?: -EOPNOTSUPP;
    result = store->operations->stream_open(store, target, stream);
    if (result == 0) {
        (*stream)->store = store;
        (*stream)->metadata = g_strdupv((char **)target->metadata);
    }
    return result;
}

struct stream_shape store_stream_shape(const struct store_stream *stream, unsigned index)
{
    struct stream_shape shape = stream->shape;
    unsigned doublings = shape.doubles_every ? MIN(index / shape.doubles_every, MOST_DOUBLINGS) : 0;

    shape.grain <<= doublings;
    shape.longest = MAX(shape.longest, shape.grain);
    return shape;
}

int store_stream_send(struct store_stream *stream, struct stream_place place,
                      const struct store_body *body)
{
    struct stream_shape shape = store_stream_shape(stream, place.index);
    uint64_t length = chunks_length(body->chunks, body->count);

    if ((length % shape.grain != 0 && !place.is_last) || length > shape.longest)
        return -EINVAL;
    return stream->operations->send(stream, place, body);
}

int store_stream_copy(struct store_stream *stream, struct stream_place place,
                      const struct object *source, uint64_t offset, uint64_t length)
{
    return stream->operations->copy(stream, place, source, offset, length);
}

/* As store_patch takes them. The strings are borrowed. */
static GHashTable *changes_between(pairs before, pairs after)
{
    GHashTable *changes = g_hash_table_new(g_str_hash, g_str_equal);

    for (pairs pair = before; pair && *pair; pair += 2)
        if (!pairs_get(after, pair[0]))
            g_hash_table_insert(changes, (char *)pair[0], NULL);
    for (pairs pair = after; pair && *pair; pair += 2)
        if (g_strcmp0(pairs_get(before, pair[0]), pair[1]) != 0)
            g_hash_table_insert(changes, (char *)pair[0], (char *)pair[1]);
    return changes;
}

static gboolean is_made(void *key, void *value, void *object)
{
    return g_strcmp0(pairs_get(((struct object *)object)->metadata, key), value) == 0;
}

/* The bytes are stored by now, so that an error would be untrue. */
static TASK_FN void make_remaining(struct store *store, GHashTable *changes, struct object **made)
{
    struct object *patched;

    g_hash_table_foreach_remove(changes, is_made, *made);
    if (g_hash_table_size(changes) == 0)
        return;

    int result = store_patch(store, *made, changes, &patched);

    if (result < 0) {
        log_warning("%s is stored, but without the attributes that changed during its upload: %s.",
                    (*made)->name, g_strerror(-result));
        return;
    }
    object_unref(*made);
    *made = patched;
}

int store_stream_finish(struct store_stream *stream, const struct store_body *last, pairs metadata,
                        struct object **made)
{
    g_autoptr(GHashTable) changes = changes_between((pairs)stream->metadata, metadata);
    int result = stream->operations->finish(stream, last, changes, made);

    if (result == 0)
        make_remaining(stream->store, changes, made);
    return result;
}

void store_stream_free(struct store_stream *stream)
{
    g_strfreev(stream->metadata);
    stream->operations->free(stream);
}

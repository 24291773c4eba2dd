#include "store/gcs/grpc/read_streams.h"

#include <errno.h>
#include <inttypes.h>

/* One stream's speed is capped, so a long read is spread over several. */
#define STREAMS_PER_SOURCE 8
/* With less than this to come, sharing a stream is quicker than opening one. */
#define BUSY_BYTES MIB

struct read_streams {
    GHashTable *sources;
    GQueue streams; /* the least recently used first */
    unsigned limit;
    struct waitq closed;
    struct task_group receivers;
};

struct read_streams *read_streams_new(unsigned limit)
{
    struct read_streams *all = g_new0(struct read_streams, 1);

    all->sources = g_hash_table_new(g_str_hash, g_str_equal);
    all->limit = limit;
    return all;
}

void read_streams_free(struct read_streams *all)
{
    task_group_cancel(&all->receivers);
    task_group_join(&all->receivers);
    g_hash_table_unref(all->sources);
    g_free(all);
}

struct read_source *read_source_hold(struct read_streams *all, const struct object *object)
{
    g_autofree char *key = g_strdup_printf("%" PRId64 " %s", generation_of(object), object->name);
    struct read_source *source = g_hash_table_lookup(all->sources, key);

    if (!source) {
        source = g_new(struct read_source, 1);
        *source = (struct read_source){.all = all,
                                       .key = g_steal_pointer(&key),
                                       .name = g_strdup(object->name),
                                       .generation = generation_of(object),
                                       .size = object->size};
        g_hash_table_insert(all->sources, source->key, source);
    }
    source->holders++;
    return source;
}

void read_source_release(struct read_source *source)
{
    if (--source->holders > 0)
        return;
    g_hash_table_remove(source->all->sources, source->key);
    route_clear(&source->route);
    g_free(source->key);
    g_free(source->name);
    g_free(source);
}

void read_source_renew(struct read_source *source, uint64_t size, const struct read_stream *keep)
{
    source->size = MAX(source->size, size);
    if (!keep)
        g_clear_pointer(&source->route.handle, g_bytes_unref);
    for (GList *link = source->streams.head, *next; link; link = next) {
        next = link->next;
        if (link->data != keep)
            read_stream_retire(link->data);
    }
}

static TASK_FN int serve(void *arg)
{
    struct read_stream *stream = arg;
    struct read_source *source = stream->source;

    read_stream_receive(stream);
    g_queue_unlink(&source->all->streams, &stream->in_all);
    waitq_wake_all(&source->all->closed);
    read_stream_free(stream);
    read_source_release(source);
    return 0;
}

static struct read_stream *open_stream(struct read_source *source, const struct rpc *rpc,
                                       bool fresh)
{
    struct read_stream *stream = read_stream_new(source, rpc, fresh);

    source->holders++;
    g_queue_push_tail_link(&source->all->streams, &stream->in_all);
    task_group_spawn(&source->all->receivers, serve, stream);
    return stream;
}

/* NULL if a new stream would be better. */
static struct read_stream *choose_open(struct read_source *source)
{
    struct read_streams *all = source->all;
    struct read_stream *best = NULL;
    uint64_t least = UINT64_MAX;

    for (GList *link = source->streams.head; link; link = link->next) {
        uint64_t load = read_stream_load(link->data);

        if (load < least) {
            least = load;
            best = link->data;
        }
    }
    if (!best || (least >= BUSY_BYTES && source->streams.length < STREAMS_PER_SOURCE &&
                  all->streams.length < all->limit))
        return NULL;
    g_queue_unlink(&all->streams, &best->in_all);
    g_queue_push_tail_link(&all->streams, &best->in_all);
    return best;
}

/* A busy stream goes too if none is idle, or its readers could keep others out for ever. */
static void make_room(struct read_streams *all)
{
    struct read_stream *victim = NULL;

    for (GList *link = all->streams.tail; link; link = link->prev) {
        struct read_stream *stream = link->data;

        if (!stream->retired && (!victim || stream->wants.length <= victim->wants.length))
            victim = stream;
    }
    if (victim)
        read_stream_retire(victim);
}

int read_source_stream(struct read_source *source, const struct rpc *rpc, bool fresh,
                       struct read_stream **stream)
{
    struct read_streams *all = source->all;

    for (;;) {
        *stream = fresh ? NULL : choose_open(source);
        if (!*stream && all->streams.length < all->limit)
            *stream = open_stream(source, rpc, fresh);
        if (*stream)
            return 0;
        make_room(all);
        if (waitq_wait(&all->closed, FOREVER) < 0)
            return -ECANCELED;
    }
}

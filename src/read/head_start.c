#include "read/head_start.h"

#include "read/prefetcher.h"

/* Of a file that is too large for one request. */
#define LARGE_FILE_START (1 * MIB)

/* One that is evicted stays on the books, so that it is not fetched over and over. */
struct head_start {
    struct store *store;
    struct object *object;
    struct buffers *buffers;
    uint64_t length;
    int64_t wanted_at;
    GList link;
};

struct head_starts {
    struct fetcher *fetcher;
    GHashTable *set;
    GQueue queue; /* by `wanted_at` */
    size_t bytes;
    struct task_group expiry;
    bool expiring;
};

static guint hash(const void *start)
{
    return g_str_hash(((const struct head_start *)start)->object->name);
}

static gboolean is_same(const void *a, const void *b)
{
    const struct head_start *left = a;
    const struct head_start *right = b;

    return left->store == right->store && object_same_version(left->object, right->object) &&
           left->object->size == right->object->size &&
           g_str_equal(left->object->name, right->object->name);
}

static struct head_start *find(const struct head_starts *starts, struct store *store,
                               const struct object *object)
{
    struct head_start key = {.store = store, .object = (struct object *)object};

    return g_hash_table_lookup(starts->set, &key);
}

static uint64_t usual_length(const struct object *object)
{
    return object->size <= BUFFERS_MAX_DEMAND ? object->size : LARGE_FILE_START;
}

static size_t bytes_for(uint64_t length)
{
    return pool_blocks_for(length) * POOL_BLOCK;
}

/* Frees all of it but its buffers. */
static struct buffers *dissolve(struct head_starts *starts, struct head_start *start)
{
    struct buffers *buffers = start->buffers;

    g_hash_table_remove(starts->set, start);
    g_queue_unlink(&starts->queue, &start->link);
    starts->bytes -= bytes_for(start->length);
    object_unref(start->object);
    g_free(start);
    return buffers;
}

/* Runs for as long as there are any. Once cancelled, it drops them all. */
static TASK_FN int expire(void *arg)
{
    struct head_starts *starts = arg;
    struct head_start *oldest;

    while ((oldest = g_queue_peek_head(&starts->queue))) {
        int64_t left = oldest->wanted_at + HEAD_START_LIFETIME - g_get_monotonic_time();

        if (left > 0 && !task_cancelled())
            task_sleep(left);
        else
            buffers_free(dissolve(starts, oldest));
    }
    starts->expiring = false;
    return 0;
}

struct head_starts *head_starts_new(struct fetcher *fetcher)
{
    struct head_starts *starts = g_new(struct head_starts, 1);

    *starts = (struct head_starts){.fetcher = fetcher, .set = g_hash_table_new(hash, is_same)};
    return starts;
}

void head_starts_free(struct head_starts *starts)
{
    task_group_cancel(&starts->expiry);
    task_group_join(&starts->expiry);
    g_hash_table_unref(starts->set);
    g_free(starts);
}

/* NULL if read-ahead is out of memory or connections. */
static struct head_start *begin(struct head_starts *starts, struct store *store,
                                const struct object *object, uint64_t length)
{
    struct buffers *buffers = buffers_new(starts->fetcher, store, object);

    if (!buffers_fetch_ahead(buffers, (struct extent){0, length})) {
        buffers_free(buffers);
        return NULL;
    }

    struct head_start *start = g_new(struct head_start, 1);

    *start = (struct head_start){.store = store,
                                 .object = object_ref(object),
                                 .buffers = buffers,
                                 .length = length,
                                 .link.data = start};
    g_hash_table_add(starts->set, start);
    starts->bytes += bytes_for(length);
    return start;
}

/* Readers have stopped skimming since it began. */
static void lengthen(struct head_starts *starts, struct head_start *start, uint64_t length,
                     size_t share)
{
    size_t total = starts->bytes + bytes_for(length) - bytes_for(start->length);

    if (total > share || !buffers_fetch_ahead(start->buffers, (struct extent){0, length}))
        return;
    start->length = length;
    starts->bytes = total;
}

bool head_starts_add(struct head_starts *starts, struct store *store, const struct object *object,
                     uint64_t skimmed, size_t share)
{
    struct head_start *start = find(starts, store, object);
    uint64_t length = skimmed ?: usual_length(object);

    if (start && start->length < length)
        lengthen(starts, start, length, share);
    if (start)
        g_queue_unlink(&starts->queue, &start->link);
    else if (starts->bytes + bytes_for(length) <= share)
        start = begin(starts, store, object, length);
    if (!start)
        return false;
    start->wanted_at = g_get_monotonic_time();
    g_queue_push_tail_link(&starts->queue, &start->link);
    if (!starts->expiring)
        task_group_spawn(&starts->expiry, expire, starts);
    starts->expiring = true;
    return true;
}

struct buffers *head_starts_take(struct head_starts *starts, struct store *store,
                                 const struct object *object)
{
    struct head_start *start = find(starts, store, object);

    return start ? dissolve(starts, start) : NULL;
}

bool head_starts_evict(struct head_starts *starts, size_t target)
{
    for (GList *link = starts->queue.tail; link; link = link->prev)
        if (buffers_evict(((struct head_start *)link->data)->buffers, target))
            return true;
    return false;
}

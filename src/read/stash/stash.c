/* Which objects are in the stash, and for how long. */
#include "base/log.h"
#include "read/stash/state.h"

#define IDLE_LIFETIME (60 * SECOND)
/* After it had to give way, the stash takes nothing for so long. */
#define CLOSED_TIME (60 * SECOND)
#define TENDING_INTERVAL (250 * MILLISECOND)
/* Entries come out of the budget's slack, so their number goes by the size of the pool. */
#define POOL_BYTES_PER_ENTRY (2 * KIB)
#define BYTES_PER_POOL_BYTE (POOL_BLOCK / 64)
#define FIRST_WINDOW (32 * MIB)

static guint hash(const void *entry)
{
    return g_str_hash(((const struct stash_entry *)entry)->object->name);
}

static gboolean is_same(const void *a, const void *b)
{
    const struct stash_entry *left = a;
    const struct stash_entry *right = b;

    return left->store == right->store && object_same_version(left->object, right->object) &&
           left->object->size == right->object->size &&
           g_str_equal(left->object->name, right->object->name);
}

struct stash *stash_new(const struct stash_config *config)
{
    struct stash *stash = g_new(struct stash, 1);

    *stash = (struct stash){
        .config = *config,
        .scratch = temp_file_new(config->cache ? cache_path(config->cache) : config->temp_dir),
        .entries = g_hash_table_new(hash, is_same),
        .window = MIN(FIRST_WINDOW, config->memory),
    };
    stash->config.temp_dir = NULL;
    return stash;
}

/* What an object takes of a disk. */
static uint64_t footprint(const struct object *object)
{
    return (object->size + CACHE_BLOCK - 1) / CACHE_BLOCK * CACHE_BLOCK;
}

static void entry_clear(void *arg)
{
    struct stash_entry *entry = arg;

    temp_file_release(entry->stash->scratch, entry->position, entry->object->size);
    object_unref(entry->object);
}

void stash_entry_unref(struct stash_entry *entry)
{
    if (entry)
        g_rc_box_release_full(entry, entry_clear);
}

void stash_enqueue(struct stash_entry *entry, GQueue *queue)
{
    struct stash *stash = entry->stash;

    g_assert(stash);
    if (entry->queue == &stash->spent)
        stash->spent_bytes -= footprint(entry->object);
    if (entry->queue)
        g_queue_unlink(entry->queue, &entry->link);
    entry->queue = queue;
    if (queue)
        g_queue_push_tail_link(queue, &entry->link);
    if (queue == &stash->spent)
        stash->spent_bytes += footprint(entry->object);
}

void stash_withdraw(struct stash_entry *entry)
{
    if (entry && !entry->dropped)
        stash_enqueue(entry, &entry->stash->spent);
}

void stash_drop(struct stash_entry *entry)
{
    if (!entry)
        return;
    stash_enqueue(entry, NULL);
    g_hash_table_remove(entry->stash->entries, entry);
    entry->stash->bytes -= footprint(entry->object);
    entry->dropped = true;
    waitq_wake_all(&entry->changed);
    stash_entry_unref(entry);
}

static TASK_FN void drop_all(struct stash *stash)
{
    g_list_free_full(g_hash_table_get_keys(stash->entries), (GDestroyNotify)stash_drop);
    temp_file_empty(stash->scratch);
}

void stash_free(struct stash *stash)
{
    task_group_cancel(&stash->keeper);
    task_group_cancel(&stash->fillers);
    drop_all(stash);
    task_group_join(&stash->keeper);
    task_group_join(&stash->fillers);
    temp_file_free(stash->scratch);
    g_hash_table_unref(stash->entries);
    g_free(stash);
}

void stash_give_way(struct stash *stash)
{
    if (stash->config.cache)
        return;
    stash->closed_until = g_get_monotonic_time() + CLOSED_TIME;
    drop_all(stash);
}

/* Others have taken a third of the room that was left when the stash was full. The disk cache
 * minds its own disk. */
static bool is_in_the_way(const struct stash *stash)
{
    return !stash->config.cache && stash->bytes > temp_file_allowance(stash->scratch) / 5 * 6;
}

/* Measures once, and goes on for as long as there are entries. */
static TASK_FN int keep(void *arg)
{
    struct stash *stash = arg;

    do {
        temp_file_tend(stash->scratch);
        stash->measured_at = g_get_monotonic_time();
        if (is_in_the_way(stash)) {
            log_info("the temp directory is filling up: dropping what was fetched on a guess");
            stash_give_way(stash);
        } else if (stash->bytes == 0 || stash->measured_at - stash->last_used > IDLE_LIFETIME) {
            drop_all(stash);
        }
    } while (stash->bytes > 0 && task_sleep(TENDING_INTERVAL) == 0);
    stash->keeping = false;
    return 0;
}

static void start_keeping(struct stash *stash)
{
    if (!stash->keeping)
        task_group_spawn(&stash->keeper, keep, stash);
    stash->keeping = true;
}

static uint64_t capacity(const struct stash *stash)
{
    uint64_t most = pool_capacity(stash->config.pool, POOL_AHEAD) * BYTES_PER_POOL_BYTE;

    if (g_get_monotonic_time() < stash->closed_until)
        return 0;
    if (stash->config.cache)
        most = MIN(most, cache_capacity(stash->config.cache) / 2);
    return MIN(most, temp_file_allowance(stash->scratch));
}

uint64_t stash_room(struct stash *stash)
{
    uint64_t total = capacity(stash);
    uint64_t taken = stash->bytes - stash->spent_bytes;

    if (g_get_monotonic_time() - stash->measured_at > TENDING_INTERVAL)
        start_keeping(stash);
    return total - MIN(total, taken);
}

struct stash_entry *stash_find(const struct stash *stash, struct store *store,
                               const struct object *object)
{
    struct stash_entry key = {.store = store, .object = (struct object *)object};

    return stash && stash->bytes > 0 ? g_hash_table_lookup(stash->entries, &key) : NULL;
}

bool stash_admits(const struct stash *stash, struct store *store, const struct object *object)
{
    struct cache_entry *cached = cache_entry_new(stash->config.cache, store, object);
    bool has_a_place = cached || !stash->config.cache;

    cache_entry_unref(cached);
    return has_a_place && object->size > 0 && !object->unfinalized;
}

static bool make_room(struct stash *stash, uint64_t bytes)
{
    size_t most_entries = pool_capacity(stash->config.pool, POOL_DEMAND) / POOL_BYTES_PER_ENTRY;

    if (bytes > stash_room(stash))
        return false;
    while (stash->bytes + bytes > capacity(stash) ||
           g_hash_table_size(stash->entries) >= most_entries) {
        if (g_queue_is_empty(&stash->spent))
            return false;
        stash_drop(g_queue_peek_head(&stash->spent));
    }
    return true;
}

static struct stash_entry *entry_new(struct stash *stash, struct store *store,
                                     const struct object *object)
{
    struct stash_entry *entry = g_rc_box_alloc0(sizeof *entry + pool_blocks_for(object->size));

    entry->stash = stash;
    entry->store = store;
    entry->object = object_ref(object);
    entry->position = temp_file_reserve(stash->scratch, object->size);
    entry->link.data = entry;
    g_hash_table_add(stash->entries, entry);
    stash->bytes += footprint(object);
    return entry;
}

bool stash_add(struct stash *stash, struct store *store, const struct object *object)
{
    struct stash_entry *entry = stash_find(stash, store, object);

    if (!entry && !make_room(stash, footprint(object)))
        return false;
    entry = entry ?: entry_new(stash, store, object);
    if (entry->queue != &stash->to_fill && entry->cursor < pool_blocks_for(object->size))
        stash_enqueue(entry, &stash->to_fill);
    stash->last_used = g_get_monotonic_time();
    start_keeping(stash);
    stash_fill(stash);
    return true;
}

#include "base/error.h"
#include "base/iov.h"
#include "base/metrics.h"
#include "base/random_id.h"
#include "read/cache/state.h"

/* A reader that misses this far past all that it has asked for is not reading in order. */
#define JUMP (8 * MIB)

struct origin {
    char *endpoint;
    char *bucket;
    char *prefix;
};

static void origin_free(void *arg)
{
    struct origin *origin = arg;

    g_free(origin->endpoint);
    g_free(origin->bucket);
    g_free(origin->prefix);
    g_free(origin);
}

static int try_directory(void *path)
{
    g_auto(descriptor) root = cache_directory_make(path);

    return MIN(root, 0);
}

static TASK_FN bool check_directory(char *path, GError **error)
{
    int cause = -task_offload(try_directory, path);
    const char *reason = g_strerror(cause);

    if (cause == EPERM)
        reason = "it belongs to another user";
    if (cause == ENOTDIR)
        reason = "it is a symlink, or not a directory";
    return cause == 0 ||
           fail_with(error, cause,
                     "cannot keep the cache in %s: %s; give --cache-dir a directory of your own",
                     path, reason);
}

static GRegex *compile(const char *pattern)
{
    return pattern ? g_regex_new(pattern, 0, 0, NULL) : NULL;
}

struct cache *cache_new(const struct cache_config *config, struct pool *pool, GError **error)
{
    g_autofree char *path = g_build_filename(config->dir, CACHE_DIRECTORY, NULL);
    int64_t cap = config->max_bytes < 0 ? SPACE_UNLIMITED : config->max_bytes;

    if (!check_directory(path, error))
        return NULL;

    struct cache *cache = g_new(struct cache, 1);

    *cache = (struct cache){
        .path = g_strdup(path),
        .cap = cap,
        .include = compile(config->include_regex),
        .exclude = compile(config->exclude_regex),
        .origins = g_hash_table_new_full(NULL, NULL, NULL, origin_free),
        .pool = pool,
        .space = space_new(path, cap),
        .completion_turns.available = config->whole_downloads,
        .completes = config->whole_downloads > 0,
    };
    cache_trim(cache);
    return cache;
}

void cache_free(struct cache *cache)
{
    task_group_cancel(&cache->completions);
    task_group_join(&cache->completions);
    task_group_cancel(&cache->writer);
    task_group_join(&cache->writer);
    space_free(cache->space);
    g_hash_table_unref(cache->origins);
    g_clear_pointer(&cache->include, g_regex_unref);
    g_clear_pointer(&cache->exclude, g_regex_unref);
    g_free(cache->path);
    g_free(cache);
}

const char *cache_path(const struct cache *cache)
{
    return cache->path;
}

uint64_t cache_capacity(const struct cache *cache)
{
    return cache->cap;
}

void cache_add_store(struct cache *cache, struct store *store, const struct store_config *config)
{
    struct origin *origin = g_new(struct origin, 1);

    *origin = (struct origin){g_strdup(config->endpoint ?: ""), g_strdup(config->bucket),
                              g_strdup(config->prefix ?: "")};
    g_hash_table_insert(cache->origins, store, origin);
}

static bool is_admitted(const struct cache *cache, const char *bucket, const char *name)
{
    g_autofree char *path = g_strconcat(bucket, "/", name, NULL);

    return (!cache->include || g_regex_match(cache->include, path, 0, NULL)) &&
           !(cache->exclude && g_regex_match(cache->exclude, path, 0, NULL));
}

struct cache_entry *cache_entry_new(struct cache *cache, struct store *store,
                                    const struct object *object)
{
    const struct origin *origin = cache ? g_hash_table_lookup(cache->origins, store) : NULL;
    g_autofree char *name = origin ? g_strconcat(origin->prefix, object->name, NULL) : NULL;

    if (!origin || !is_admitted(cache, origin->bucket, name))
        return NULL;

    struct cache_entry *entry = g_rc_box_new(struct cache_entry);

    *entry = (struct cache_entry){
        .cache = cache,
        .store = store,
        .object = object_ref(object),
        .key = cache_key_of(origin->endpoint, origin->bucket, name, object->version, object->size),
    };
    return entry;
}

struct cache_entry *cache_entry_provisional(struct cache *cache)
{
    struct cache_entry *entry = g_rc_box_new(struct cache_entry);

    *entry = (struct cache_entry){
        .cache = cache, .key = cache_key_of("", "", random_id_new().text, (struct version){0}, 0)};
    return entry;
}

char *cache_origin_digest(const struct cache *cache, struct store *store, const char *view)
{
    const struct origin *origin = g_hash_table_lookup(cache->origins, store);
    g_autofree char *text =
        g_strjoin("\n", origin->endpoint, origin->bucket, view, origin->prefix, NULL);

    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

struct cache_entry *cache_entry_ref(struct cache_entry *entry)
{
    return entry ? g_rc_box_acquire(entry) : NULL;
}

static void entry_clear(void *entry)
{
    object_unref(((struct cache_entry *)entry)->object);
}

void cache_entry_unref(struct cache_entry *entry)
{
    if (entry)
        g_rc_box_release_full(entry, entry_clear);
}

struct reading {
    const struct cache_entry *entry;
    const struct store_range *range;
    struct stretch whole;
    struct stretch part; /* being read now */
    size_t *cached;
};

static int read_part(void *arg)
{
    const struct reading *reading = arg;
    g_auto(descriptor) root = cache_directory_open(reading->entry->cache->path);

    return root < 0 ? 0 : (int)segment_read(root, &reading->entry->key, &reading->part);
}

static void report(void *arg, size_t downloaded)
{
    const struct reading *reading = arg;

    if (reading->range->progress)
        reading->range->progress(reading->range->arg, *reading->cached + downloaded);
}

static TASK_FN void read_front(struct reading *reading)
{
    for (bool hit = true; hit && *reading->cached < reading->whole.length && !task_cancelled();) {
        reading->part = stretch_in_segment(&reading->whole, *reading->cached);

        size_t length = task_offload(read_part, reading);

        hit = length == reading->part.length;
        stretch_clear(&reading->part);
        *reading->cached += length;
        if (length > 0)
            report(reading, 0);
    }
}

/* One request costs less than several around whatever else is cached. */
static TASK_FN int download_rest(struct reading *reading)
{
    struct stretch rest = stretch_slice(&reading->whole, *reading->cached, SIZE_MAX);
    struct store_range range = *reading->range;

    range.offset = rest.offset;
    range.iov = rest.iov;
    range.count = rest.count;
    range.progress = report;
    range.arg = reading;

    int result = store_read(reading->entry->store, &range);

    stretch_clear(&rest);
    return result;
}

int cache_read(struct cache_entry *entry, const struct store_range *range, size_t *cached)
{
    struct reading reading = {
        .entry = entry,
        .range = range,
        .whole = {.offset = range->offset,
                  .length = iov_length(range->iov, range->count),
                  .iov = (struct iovec *)range->iov,
                  .count = range->count},
        .cached = cached,
    };
    bool jumped = range->random && (entry->reached == 0 || range->offset > entry->reached + JUMP);
    int64_t start = g_get_monotonic_time();

    entry->reached = MAX(entry->reached, range->offset + reading.whole.length);
    *cached = 0;
    read_front(&reading);

    bool hit = *cached == reading.whole.length;

    if (!hit && task_cancelled())
        return -ECANCELED;
    if (!hit && jumped)
        cache_complete(entry);

    int result = hit ? 0 : download_rest(&reading);

    if (result == 0)
        metrics_count_file_cache_read(hit, range->random ? READ_TYPE_Random : READ_TYPE_Sequential,
                                      reading.whole.length, g_get_monotonic_time() - start);
    return result;
}

#include "base/traffic.h"

#include "base/metrics.h"
#include "base/unread.h"

/* A range takes about 110 bytes, so all of them take 1/150 of the memory limit. */
#define LIMIT_PER_RANGE (16 * KIB)
#define LEAST_RANGES 1024

static struct {
    struct traffic_file files[TRAFFIC_FILES];
    size_t count;
    GHashTable *by_name; /* a set of `files` */
    struct unread unread;
    uint64_t delivered;
} traffic;

static unsigned hash_file(const void *key)
{
    return g_str_hash(((const struct traffic_file *)key)->name);
}

static gboolean same_file(const void *left, const void *right)
{
    const struct traffic_file *a = left, *b = right;

    return g_str_equal(a->name, b->name) && g_str_equal(a->bucket, b->bucket);
}

static uint64_t counted(const struct traffic_file *file)
{
    return file->read + file->downloaded;
}

static uint64_t weight(const struct traffic_file *file)
{
    return counted(file) + file->uncounted;
}

/* The Space-Saving algorithm: a newcomer inherits the weight of the lightest file. A file that has
 * more than 1/TRAFFIC_FILES of all bytes is then sure to be there, however late it came. */
static struct traffic_file *vacate(void)
{
    struct traffic_file *lightest = traffic.files;

    if (traffic.count < TRAFFIC_FILES)
        return &traffic.files[traffic.count++];
    for (size_t i = 1; i < TRAFFIC_FILES; i++)
        if (weight(&traffic.files[i]) < weight(lightest))
            lightest = &traffic.files[i];
    g_hash_table_remove(traffic.by_name, lightest);
    g_free(lightest->bucket);
    g_free(lightest->name);
    *lightest = (struct traffic_file){.uncounted = weight(lightest)};
    return lightest;
}

static struct traffic_file *file_of(struct traffic_range range)
{
    struct traffic_file key = {.bucket = (char *)range.bucket, .name = (char *)range.name};

    if (!traffic.by_name)
        traffic.by_name = g_hash_table_new(hash_file, same_file);

    struct traffic_file *file = g_hash_table_lookup(traffic.by_name, &key);

    if (file)
        return file;
    file = vacate();
    file->bucket = g_strdup(range.bucket);
    file->name = g_strdup(range.name);
    g_hash_table_add(traffic.by_name, file);
    return file;
}

static struct unread_range unread_range_of(struct traffic_range range)
{
    uint64_t hash = (uint64_t)g_str_hash(range.bucket) << 32 | g_str_hash(range.name);

    return (struct unread_range){hash, range.version, range.offset, range.offset + range.length};
}

static size_t most_ranges(void)
{
    return MAX(metrics.memory_limit / LIMIT_PER_RANGE, LEAST_RANGES);
}

void traffic_count_download(struct traffic_range range)
{
    file_of(range)->downloaded += range.length;
    unread_add(&traffic.unread, unread_range_of(range), most_ranges());
}

void traffic_count_read(struct traffic_range range)
{
    file_of(range)->read += range.length;
    traffic.delivered += unread_take(&traffic.unread, unread_range_of(range), most_ranges());
}

uint64_t traffic_download_delivered(void)
{
    return traffic.delivered;
}

uint64_t traffic_download_untracked(void)
{
    return traffic.unread.forgotten;
}

static int busier_first(const void *left, const void *right)
{
    uint64_t a = counted(*(struct traffic_file *const *)left);
    uint64_t b = counted(*(struct traffic_file *const *)right);

    return (a < b) - (a > b);
}

GPtrArray *traffic_busiest(unsigned count)
{
    GPtrArray *files = g_ptr_array_new();

    for (size_t i = 0; i < traffic.count; i++)
        g_ptr_array_add(files, &traffic.files[i]);
    g_ptr_array_sort(files, busier_first);
    g_ptr_array_set_size(files, (int)MIN(files->len, count));
    return files;
}

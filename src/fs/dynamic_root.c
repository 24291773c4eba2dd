#include "fs/hub.h"

#include <errno.h>

#include "fs/attributes.h"

struct hub {
    open_bucket_fn *open;
    void *arg;
    GHashTable *buckets; /* name to fs */
};

struct fs *fs_new_dynamic(const struct fs_config *config, struct staging *staging,
                          open_bucket_fn *open, void *arg)
{
    struct fs *fs = fs_new(config, NULL, staging);

    fs->hub = g_new(struct hub, 1);
    *fs->hub = (struct hub){
        .open = open,
        .arg = arg,
        .buckets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)fs_free),
    };
    return fs;
}

static void share_cache(const struct fs *fs)
{
    g_autoptr(GList) buckets = g_hash_table_get_values(fs->hub->buckets);
    size_t share = fs->config.cache_bytes / g_hash_table_size(fs->hub->buckets);

    for (GList *link = buckets; link; link = link->next) {
        struct fs *bucket = link->data;

        bucket->config.cache_bytes = share;
        node_trim_cache(bucket);
    }
}

static TASK_FN int open_bucket(struct fs *fs, const char *bucket)
{
    struct hub *hub = fs->hub;
    struct store *store;
    int result = hub->open(hub->arg, bucket, &store);

    if (result < 0 || g_hash_table_contains(hub->buckets, bucket))
        return result;
    g_hash_table_insert(hub->buckets, g_strdup(bucket), fs_new(&fs->config, store, fs->staging));
    share_cache(fs);
    return 0;
}

int hub_lookup(struct fs *fs, const char *bucket, struct fs_entry *entry)
{
    int result = g_hash_table_contains(fs->hub->buckets, bucket) ? 0 : open_bucket(fs, bucket);

    if (result == 0)
        *entry = node_entry(node_ref(fs_root(g_hash_table_lookup(fs->hub->buckets, bucket))));
    else
        *entry = (struct fs_entry){.ttl = fs->config.negative_ttl};
    return result == -ENOENT ? 0 : result;
}

static TASK_FN int for_every_bucket(struct hub *hub, int (*fn)(void *))
{
    g_autoptr(GList) buckets = g_hash_table_get_values(hub->buckets);
    struct task_group group = {0};

    for (GList *link = buckets; link; link = link->next)
        task_group_spawn(&group, fn, link->data);
    return task_group_join(&group);
}

static TASK_FN int commit_open_files(void *fs)
{
    fs_commit_open_files(fs);
    return 0;
}

void hub_commit_open_files(struct hub *hub)
{
    for_every_bucket(hub, commit_open_files);
}

void hub_cancel_chores(struct hub *hub)
{
    g_autoptr(GList) buckets = g_hash_table_get_values(hub->buckets);

    for (GList *link = buckets; link; link = link->next)
        fs_cancel_chores(link->data);
}

static TASK_FN int finish(void *fs)
{
    return fs_finish(fs) ? 0 : -EIO;
}

bool hub_finish(struct hub *hub)
{
    return for_every_bucket(hub, finish) == 0;
}

void hub_free(struct hub *hub)
{
    g_hash_table_unref(hub->buckets);
    g_free(hub);
}

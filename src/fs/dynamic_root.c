#include "fs/dynamic_root.h"

#include <errno.h>

#include "fs/attr/attributes.h"
#include "fs/fs.h"
#include "fs/node/node_links.h"
#include "write/content/staging.h"

struct dynamic_root {
    open_bucket_fn *open;
    void *arg;
    GHashTable *buckets; /* name to fs */
};

struct fs *fs_new_dynamic(const struct fs_config *config, struct staging *staging,
                          open_bucket_fn *open, void *arg)
{
    struct fs *fs = fs_new(config, NULL, staging);

    fs->dynamic_root = g_new(struct dynamic_root, 1);
    *fs->dynamic_root = (struct dynamic_root){
        .open = open,
        .arg = arg,
        .buckets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return fs;
}

static void share_cache(const struct fs *fs)
{
    g_autoptr(GList) buckets = g_hash_table_get_values(fs->dynamic_root->buckets);
    size_t share = fs->config.cache_bytes / g_hash_table_size(fs->dynamic_root->buckets);

    for (GList *link = buckets; link; link = link->next) {
        struct fs *bucket = link->data;

        bucket->config.cache_bytes = share;
        node_trim_cache(bucket);
    }
}

static TASK_FN int open_bucket(struct fs *fs, const char *bucket, bool was_open)
{
    struct dynamic_root *dynamic_root = fs->dynamic_root;
    struct store *store;
    int result = dynamic_root->open(dynamic_root->arg, bucket, was_open, &store);

    if (result < 0)
        return result;

    struct fs *opened = fs_new(&fs->config, store, fs->staging);

    if (g_hash_table_contains(dynamic_root->buckets, bucket)) {
        fs_free(opened);
        return 0;
    }

    /* A root's name is in no object's, but fs_path_of shows it. */
    node_set_name(opened->root, bucket);
    g_hash_table_insert(dynamic_root->buckets, g_strdup(bucket), opened);
    share_cache(fs);
    return 0;
}

int dynamic_root_lookup(struct fs *fs, const char *bucket, struct fs_entry *entry)
{
    int result = g_hash_table_contains(fs->dynamic_root->buckets, bucket)
                     ? 0
                     : open_bucket(fs, bucket, false);

    if (result == 0)
        *entry =
            node_entry(node_ref(fs_root(g_hash_table_lookup(fs->dynamic_root->buckets, bucket))));
    else
        *entry = (struct fs_entry){.ttl = fs->config.negative_ttl};
    return result == -ENOENT ? 0 : result;
}

struct fs *dynamic_root_reopen(struct fs *fs, const char *bucket)
{
    if (!g_hash_table_contains(fs->dynamic_root->buckets, bucket))
        open_bucket(fs, bucket, true);
    return g_hash_table_lookup(fs->dynamic_root->buckets, bucket);
}

GList *filesystems_of(struct fs *fs)
{
    GList *buckets = fs->dynamic_root ? g_hash_table_get_values(fs->dynamic_root->buckets) : NULL;

    return g_list_prepend(buckets, fs);
}

static TASK_FN int for_every_bucket(struct dynamic_root *dynamic_root, TASK_FN int (*fn)(void *))
{
    g_autoptr(GList) buckets = g_hash_table_get_values(dynamic_root->buckets);
    struct task_group group = {0};

    for (GList *link = buckets; link; link = link->next)
        task_group_spawn(&group, fn, link->data);
    return task_group_join(&group);
}

static TASK_FN int commit_bucket(void *fs)
{
    fs_commit_open_files(fs);
    return 0;
}

void dynamic_root_commit_open_files(struct dynamic_root *dynamic_root)
{
    for_every_bucket(dynamic_root, commit_bucket);
}

static TASK_FN int sync_bucket(void *fs)
{
    return fs_syncdir(fs_root(fs));
}

int dynamic_root_sync(struct dynamic_root *dynamic_root)
{
    return for_every_bucket(dynamic_root, sync_bucket);
}

void dynamic_root_note_heard(struct dynamic_root *dynamic_root)
{
    g_autoptr(GList) buckets = g_hash_table_get_values(dynamic_root->buckets);

    for (GList *link = buckets; link; link = link->next)
        unreported_errors_forget(fs_root(link->data));
}

void dynamic_root_cancel_chores(struct dynamic_root *dynamic_root)
{
    g_autoptr(GList) buckets = g_hash_table_get_values(dynamic_root->buckets);

    for (GList *link = buckets; link; link = link->next)
        fs_cancel_chores(link->data);
}

static TASK_FN int finish(void *fs)
{
    return fs_finish(fs) ? 0 : -EIO;
}

bool dynamic_root_finish(struct dynamic_root *dynamic_root)
{
    return for_every_bucket(dynamic_root, finish) == 0;
}

void dynamic_root_free(struct dynamic_root *dynamic_root)
{
    g_autoptr(GList) buckets = g_hash_table_get_values(dynamic_root->buckets);

    for (GList *link = buckets; link; link = link->next)
        fs_free(link->data);
    g_hash_table_unref(dynamic_root->buckets);
    g_free(dynamic_root);
}

void dynamic_root_note_hang_up(struct dynamic_root *dynamic_root, bool in_use)
{
    g_autoptr(GList) buckets = g_hash_table_get_values(dynamic_root->buckets);

    for (GList *link = buckets; link; link = link->next)
        fs_note_hang_up(link->data, in_use);
}

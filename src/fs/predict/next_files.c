#include "fs/predict/next_files.h"

#include "base/compare.h"
#include "fs/predict/file_sets.h"
#include "fs/predict/read_order.h"

#define MAX_WATCHES 8
#define HISTORY 256
/* A file's part of a snapshot, with a name of ordinary length. */
#define BYTES_PER_FILE 128
#define FEWEST_FILES 1024
#define MOST_FILES 32768
/* Sorting holds up the loop, so it gets one part in so many of the time, after a first burst. */
#define SORTING_SHARE 20
#define SORTING_BURST (10 * MILLISECOND)
/* After so many files in a row, the next directory is expected to be read in order too. */
#define TRUSTED_STREAK 8

/* The files that a directory was known to have, by inode number. It holds no nodes. */
struct snapshot {
    GArray *inos;
    GPtrArray *names;
    unsigned children; /* of every kind */
    struct read_order *order;
};

struct watch {
    uint64_t dir_ino;
    int64_t last_read;
    uint64_t reads;
    uint64_t history[HISTORY]; /* a ring of inode numbers, for a new snapshot to catch up on */
    struct snapshot snapshot;  /* all zeros until it is needed */
};

struct next_files {
    struct watch watches[MAX_WATCHES];
    int64_t may_sort_at;
    uint64_t streak;
};

static void snapshot_clear(struct snapshot *snapshot)
{
    g_clear_pointer(&snapshot->inos, g_array_unref);
    g_clear_pointer(&snapshot->names, g_ptr_array_unref);
    g_clear_pointer(&snapshot->order, read_order_free);
}

void next_files_free(struct next_files *next)
{
    for (size_t i = 0; next && i < MAX_WATCHES; i++)
        snapshot_clear(&next->watches[i].snapshot);
    g_free(next);
}

static int compare_nodes(const void *a, const void *b)
{
    return compare_uint64s(&(*(struct node *const *)a)->ino, &(*(struct node *const *)b)->ino);
}

static bool snapshot_find(const struct snapshot *snapshot, uint64_t ino, unsigned *file)
{
    return snapshot->inos && g_array_binary_search(snapshot->inos, &ino, compare_uint64s, file);
}

static bool has_content(const struct node *node)
{
    return node->kind == NODE_FILE && node->object && node->object->size > 0;
}

/* Of a huge directory, only those numbered near `node`, which a listing gave near it. */
static GPtrArray *files_around(const struct node *node)
{
    GHashTable *children = node->parent->dir->children;
    size_t most = CLAMP(node->fs->config.cache_bytes / MAX_WATCHES / BYTES_PER_FILE, FEWEST_FILES,
                        MOST_FILES);
    bool all = g_hash_table_size(children) <= most;
    uint64_t first = node->ino - MIN(node->ino, most / 4);
    GPtrArray *files = g_ptr_array_new();
    GHashTableIter each;
    void *value;

    g_hash_table_iter_init(&each, children);
    while (g_hash_table_iter_next(&each, NULL, &value)) {
        struct node *child = value;

        if (has_content(child) && (all || (child->ino >= first && child->ino < first + most)))
            g_ptr_array_add(files, child);
    }
    g_ptr_array_sort(files, compare_nodes);
    return files;
}

static void take_snapshot(struct watch *watch, const struct node *node)
{
    g_autoptr(GPtrArray) files = files_around(node);
    struct snapshot *snapshot = &watch->snapshot;
    unsigned file;

    snapshot_clear(snapshot);
    snapshot->children = g_hash_table_size(node->parent->dir->children);
    snapshot->inos = g_array_sized_new(FALSE, FALSE, sizeof(uint64_t), files->len);
    snapshot->names = g_ptr_array_new_full(files->len, g_free);
    for (unsigned i = 0; i < files->len; i++) {
        const struct node *child = files->pdata[i];

        g_array_append_val(snapshot->inos, child->ino);
        g_ptr_array_add(snapshot->names, g_strdup(child->name));
    }
    snapshot->order = read_order_new((const char *const *)snapshot->names->pdata, files->len,
                                     node->parent->dir->listed_at != NEVER_KNOWN);
    for (uint64_t i = watch->reads - MIN(watch->reads, HISTORY); i < watch->reads; i++)
        if (snapshot_find(snapshot, watch->history[i % HISTORY], &file))
            read_order_observe(snapshot->order, file, false);
}

static void refresh_snapshot(struct next_files *next, struct watch *watch, const struct node *node)
{
    int64_t began = g_get_monotonic_time();
    unsigned children = g_hash_table_size(node->parent->dir->children);
    unsigned file;

    /* A few new names are more likely the program's output than its input. */
    if (began < next->may_sort_at || (snapshot_find(&watch->snapshot, node->ino, &file) &&
                                      children <= watch->snapshot.children * 5 / 4))
        return;
    take_snapshot(watch, node);
    next->may_sort_at = MAX(next->may_sort_at, began - SORTING_BURST * SORTING_SHARE) +
                        (g_get_monotonic_time() - began) * SORTING_SHARE;
}

/* A reader that pauses for longer than its next files are kept has to earn them again. */
static struct watch *watch_of(struct next_files *next, const struct node *dir)
{
    int64_t now = g_get_monotonic_time();
    struct watch *watch = next->watches;

    for (size_t i = 1; i < MAX_WATCHES && watch->dir_ino != dir->ino; i++)
        if (next->watches[i].dir_ino == dir->ino || next->watches[i].last_read < watch->last_read)
            watch = &next->watches[i];
    if (watch->dir_ino != dir->ino || now - watch->last_read > HEAD_START_LIFETIME) {
        snapshot_clear(&watch->snapshot);
        watch->dir_ino = dir->ino;
        watch->reads = 0;
    }
    watch->last_read = now;
    return watch;
}

/* Each is taken as it is known now, whatever had the name when the snapshot was made. */
static void fetch(const struct node *dir, const struct snapshot *snapshot,
                  const struct guess *guess)
{
    const struct fs *fs = dir->fs;

    for (unsigned i = 0; i < guess->count; i++) {
        struct node *node =
            g_hash_table_lookup(dir->dir->children, snapshot->names->pdata[guess->files[i]]);

        if (!node || !has_content(node) || node->local || node->file)
            continue;
        if (!read_ahead_start_file(fs->config.read_ahead, fs->store, node->object))
            return;
        file_sets_exempt(node);
    }
}

static bool observe(struct next_files *next, struct watch *watch, const struct node *node)
{
    unsigned file;

    refresh_snapshot(next, watch, node);
    if (!snapshot_find(&watch->snapshot, node->ino, &file))
        return false;

    struct guess guess =
        read_order_observe(watch->snapshot.order, file, next->streak >= TRUSTED_STREAK);

    /* Without a listing, the only names known may be those read, which proves no order. */
    next->streak = guess.follows && node->parent->dir->listed_at ? next->streak + 1 : 0;
    fetch(node->parent, &watch->snapshot, &guess);
    return guess.count > 0;
}

bool next_files_note_read(struct node *node)
{
    struct fs *fs = node->fs;

    if (!node->parent || node->local || !has_content(node))
        return false;
    if (!fs->next_files)
        fs->next_files = g_new0(struct next_files, 1);

    struct watch *watch = watch_of(fs->next_files, node->parent);

    bool in_order = watch->reads > 0 && observe(fs->next_files, watch, node);

    watch->history[watch->reads++ % HISTORY] = node->ino;
    return in_order;
}

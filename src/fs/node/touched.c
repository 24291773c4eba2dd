#include "fs/node/touched.h"

#include "fs/node/node.h"
#include "fs/node/state.h"

/* Of the metadata share, for each path. */
#define BYTES_PER_PATH 2048

void touched_start(struct touched *touched)
{
    if (touched->when)
        return;
    touched->when = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    touched->forgot_up_to = node_clock();
}

void touched_clear(struct touched *touched)
{
    g_clear_pointer(&touched->when, g_hash_table_unref);
}

void touched_note(const struct node *node)
{
    struct touched *touched = &node->fs->touched;

    if (!touched->when || !node->parent)
        return;

    int64_t now = node_clock();

    if (g_hash_table_size(touched->when) > node->fs->config.cache_bytes / BYTES_PER_PATH) {
        g_hash_table_remove_all(touched->when);
        touched->forgot_up_to = now;
    }
    g_hash_table_insert(touched->when, node_path(node->parent, node->name),
                        g_memdup2(&now, sizeof now));
    g_hash_table_insert(touched->when, node_path(node->parent, ""), g_memdup2(&now, sizeof now));
}

static bool is_noted_after(const struct touched *touched, const char *path, int64_t time)
{
    const int64_t *when = g_hash_table_lookup(touched->when, path);

    return when && *when > time;
}

bool touched_since(const struct touched *touched, const char *path, int64_t time)
{
    g_autofree char *above = g_strdup(path);
    bool has_changed = touched->forgot_up_to > time || is_noted_after(touched, path, time);

    for (char *slash; !has_changed && (slash = strrchr(above, '/'));) {
        *slash = '\0';
        has_changed = is_noted_after(touched, above, time);
    }
    return has_changed;
}

#include "fs/predict/descriptions.h"

#include <errno.h>

#include "fs/node/claim.h"
#include "fs/node/state.h"
#include "read/guess.h"

/* One look at a file pays for at most so many guesses. */
#define GUESSES_PER_USE 16
#define FEWEST_USES 3
#define MOST_PER_ROUND 2048
#define REQUESTS_AT_ONCE 64

struct appetite {
    uint64_t uses;
    uint64_t guesses;
    uint64_t latest; /* the serial of the node that was last looked at */
    bool is_running;
    bool has_run_dry;
};

static G_DEFINE_QUARK(appetite, appetite);

int descriptions_fetch(struct node *node)
{
    AUTO(node) dir = node_ref(node->parent);
    g_autofree char *name = g_strdup(node->name);
    g_autofree char *path =
        node->kind == NODE_DIR ? node_path(node, "") : g_strdup(node->object->name);
    AUTO(object) found = NULL;
    int64_t began = node_clock();

    node->asking = true;

    int result = store_stat(node->fs->store, path, &found);

    node->asking = false;
    waitq_wake_all(&node->fs->news);
    if (!node_is_at(node, dir, name) || !node_is_undescribed(node) || result == -ECANCELED)
        return 0;
    /* Keys may be allowed what lies in a directory, and not its marker. */
    if (result == 0 || ((result == -ENOENT || result == -EACCES) && node->kind == NODE_DIR)) {
        node_unref(node_learn(dir, name, node->kind, found, MAX(began, node->known_at)));
        return 0;
    }
    node_expire(node);
    return result == -ENOENT ? 0 : result;
}

static bool is_wanted(const struct node *node)
{
    return node_is_undescribed(node) && !node->asking && node_ttl(node) > 0;
}

static TASK_FN int describe(void *arg)
{
    AUTO(node) node = arg;
    CLAIM(claim);

    claim_paths(&claim, node, NULL);
    if (node_is_linked(node) && is_wanted(node) && !task_cancelled())
        descriptions_fetch(node);
    return 0;
}

/* Serials follow the order of the listing. Those after the latest come first, by wrapping round. */
static int compare_nearness(const void *a, const void *b, void *arg)
{
    uint64_t latest = ((const struct appetite *)arg)->latest;
    uint64_t left = (*(struct node *const *)a)->ino - latest;
    uint64_t right = (*(struct node *const *)b)->ino - latest;

    return (left > right) - (left < right);
}

static GPtrArray *choose(const struct node *dir, struct appetite *appetite)
{
    GPtrArray *nodes = g_ptr_array_new();
    GHashTableIter each;
    void *child;

    g_hash_table_iter_init(&each, dir->dir->children);
    while (g_hash_table_iter_next(&each, NULL, &child))
        if (is_wanted(child))
            g_ptr_array_add(nodes, child);
    g_ptr_array_sort_with_data(nodes, compare_nearness, appetite);

    uint64_t credit = appetite->uses * GUESSES_PER_USE - appetite->guesses;

    appetite->has_run_dry = nodes->len <= MIN(credit, MOST_PER_ROUND);
    g_ptr_array_set_size(nodes, (int)MIN(nodes->len, MIN(credit, MOST_PER_ROUND)));
    appetite->guesses += nodes->len;
    for (unsigned i = 0; i < nodes->len; i++)
        node_ref(nodes->pdata[i]);
    return nodes;
}

static bool has_credit(const struct appetite *appetite)
{
    return appetite->uses >= FEWEST_USES && !appetite->has_run_dry &&
           appetite->guesses + (uint64_t)2 * GUESSES_PER_USE <= appetite->uses * GUESSES_PER_USE;
}

static TASK_FN int describe_ahead(void *arg)
{
    AUTO(node) dir = arg;
    struct appetite *appetite = g_datalist_id_get_data(&dir->dir->guesses, appetite_quark());
    struct task_group requests = {.limit = REQUESTS_AT_ONCE};

    while (has_credit(appetite) && !task_cancelled()) {
        g_autoptr(GPtrArray) nodes = choose(dir, appetite);

        for (unsigned i = 0; i < nodes->len; i++)
            task_group_spawn_in_turn(&requests, describe, nodes->pdata[i]);
    }
    appetite->is_running = false;
    task_group_join(&requests);
    return 0;
}

void descriptions_note_use(struct node *node)
{
    struct node *dir = node->parent;

    if (!store_lists_bare_names(dir->fs->store) || !guess_is_enabled(dir->fs->config.read_ahead))
        return;

    struct appetite *appetite = g_datalist_id_get_data(&dir->dir->guesses, appetite_quark());

    if (!appetite && !node_is_undescribed(node))
        return;
    if (!appetite) {
        appetite = g_new0(struct appetite, 1);
        g_datalist_id_set_data_full(&dir->dir->guesses, appetite_quark(), appetite, g_free);
    }
    appetite->latest = node->ino;
    appetite->uses++;
    appetite->has_run_dry &= !is_wanted(node);
    if (!appetite->is_running && has_credit(appetite)) {
        appetite->is_running = true;
        task_group_spawn(&dir->fs->chores, describe_ahead, node_ref(dir));
    }
}

#include "fs/catalog/outage.h"

#include <errno.h>

#include "base/compare.h"
#include "base/log.h"
#include "base/metrics.h"
#include "fs/catalog/catalog.h"
#include "fs/node/claim.h"
#include "fs/node/node_links.h"
#include "fs/node/state.h"
#include "store/scan.h"

#define PATIENCE (2500 * MILLISECOND)
#define BETWEEN_PROBES (500 * MILLISECOND)

struct attempt {
    TASK_FN int (*ask)(void *);
    void *arg;
    int result;
};

static TASK_FN int run_attempt(void *arg)
{
    struct attempt *attempt = arg;

    attempt->result = attempt->ask(attempt->arg);
    return 0;
}

static TASK_FN int ask_patiently(struct fs *fs, TASK_FN int (*ask)(void *), void *arg)
{
    struct attempt attempt = {ask, arg};
    struct task_group group = {0};

    task_group_spawn(&group, run_attempt, &attempt);

    bool is_late = waitq_wait(&group.changed, PATIENCE) == -ETIMEDOUT;

    if (is_late)
        task_group_cancel(&group);
    task_group_join(&group);
    return attempt.result == -EIO || (is_late && attempt.result == -ECANCELED) ? -EHOSTDOWN
                                                                               : attempt.result;
}

static TASK_FN int list_one_name(void *store)
{
    SCAN(scan, store, .prefix = "", .recursive = true, .limit = 1);

    scan_next(&scan);
    return scan.result;
}

static TASK_FN int await_server(void *arg)
{
    struct fs *fs = arg;

    while (task_sleep(BETWEEN_PROBES) == 0) {
        if (ask_patiently(fs, list_one_name, fs->store) != -EHOSTDOWN && !task_cancelled()) {
            log_info("The server answers again.");
            fs->is_cut_off = false;
            break;
        }
    }
    return 0;
}

void outage_begin(struct fs *fs)
{
    if (fs->is_cut_off)
        return;
    log_warning("The server does not answer. Until it does, cached names and bytes are served "
                "however old they are, and all else waits.");
    fs->is_cut_off = true;
    task_group_spawn(&fs->chores, await_server, fs);
}

int outage_attempt(struct fs *fs, TASK_FN int (*ask)(void *), void *arg)
{
    bool was_denied = fs->was_denied;
    int result = fs->is_cut_off ? -EHOSTDOWN : ask_patiently(fs, ask, arg);

    if (result == -EHOSTDOWN)
        outage_begin(fs);
    else if (result != -ECANCELED)
        fs->was_denied = result == -EACCES || result == -EPERM || fs->was_denied > was_denied;
    return result;
}

static bool is_listed_whole(const struct directory *dir)
{
    return dir->listed_at > dir->forgot_at;
}

/* Whether the bucket has said nothing against it. */
static bool is_last_word(const struct node *node)
{
    return node->local ||
           (node->known_at != NEVER_KNOWN && node->known_at >= node->parent->dir->listed_at);
}

/* Metadata that a listing has made doubtful is the best there is. None at all would show a file
 * with modes that it does not have. */
static bool has_attributes(struct node *node)
{
    if (node->kind != NODE_FILE || !node_is_undescribed(node))
        return true;
    if (node->described_at == NEVER_KNOWN)
        return false;

    struct object model = *node->object;

    model.undescribed = false;

    AUTO(object) trusted = object_new(&model);

    node_set_object(node, trusted);
    node->described_at = node->known_at;
    return true;
}

static TASK_FN struct node *recall(struct node *dir, const char *name)
{
    AUTO(node) known = node_child(dir, name);

    if (known && is_last_word(known))
        return has_attributes(known) ? g_steal_pointer(&known) : NULL;
    if (is_listed_whole(dir->dir))
        return node_learn(dir, name, NODE_MISSING, NULL, dir->dir->listed_at);
    return known && known->kind != NODE_MISSING ? NULL : catalog_lookup(dir, name, true);
}

struct node *outage_lookup(struct node *dir, const char *name)
{
    CLAIM(claim);

    claim_paths(&claim, dir, NULL);

    struct node *node = dir->fs->was_denied || !node_is_linked(dir) ? NULL : recall(dir, name);

    metrics.stale_answers += node != NULL;
    return node;
}

static void add_child(const struct store_query *query, const struct node *child,
                      struct store_page *page)
{
    if (!node_exists(child) || !is_last_word(child))
        return;
    if (child->object)
        g_ptr_array_add(page->objects, object_ref(child->object));
    if (child->kind == NODE_DIR)
        g_ptr_array_add(page->dirs, g_strconcat(query->prefix, child->name, "/", NULL));
}

/* All of it, whatever the query's range and limit. */
static int64_t list_from_memory(const struct node *dir, const struct store_query *query,
                                struct store_page *page)
{
    g_autoptr(GList) children = g_hash_table_get_values(dir->dir->children);

    *page = (struct store_page){g_ptr_array_new_with_free_func((GDestroyNotify)object_unref),
                                g_ptr_array_new_with_free_func(g_free)};
    for (GList *link = children; link; link = link->next)
        add_child(query, link->data, page);
    g_ptr_array_sort(page->objects, object_compare_names);
    g_ptr_array_sort(page->dirs, compare_strings);
    return dir->dir->listed_at;
}

int64_t outage_list(struct node *dir, const struct store_query *query, struct store_page *page)
{
    if (dir->fs->was_denied || query->token)
        return NEVER_KNOWN;

    int64_t known_at = is_listed_whole(dir->dir) ? list_from_memory(dir, query, page)
                                                 : catalog_list(dir->fs, query, true, page);

    metrics.stale_answers += known_at != NEVER_KNOWN;
    return known_at;
}

/* Forgetting what is known of a tree, here and in the kernel. */
#include <errno.h>
#include <unistd.h>

#include "fs/catalog/catalog.h"
#include "fs/dir/lookup.h"
#include "fs/jobs/state.h"
#include "fs/node/state.h"

#define DIRS_AT_ONCE 16

/* Adds references to the nodes beneath `found[index]`, a directory, if the caller may look there.
 */
static void add_children(const struct job *job, GPtrArray *found, unsigned index)
{
    struct node *dir = found->pdata[index];
    g_autoptr(GList) children =
        job_may_use(job, dir, X_OK) ? g_hash_table_get_values(dir->dir->children) : NULL;

    dir->dir->listed_at = NEVER_KNOWN;
    dir->dir->kernel_copy.began = NEVER_KNOWN;
    dir->dir->forgot_at = node_clock();
    for (GList *link = children; link; link = link->next)
        g_ptr_array_add(found, node_ref(link->data));
}

static TASK_FN void tell_kernel_of_name(const struct node *dir, const char *name)
{
    const struct page_cache *kernel = dir->fs->config.page_cache;
    g_autofree char *copy = g_strdup(name);

    kernel->drop_name(kernel->arg, dir->ino, copy);
}

/* A directory that is still there keeps its name in the kernel, which holds up working directories
 * and mount points. */
static TASK_FN int refresh_dir(void *arg)
{
    struct node *dir = arg;
    const struct page_cache *kernel = dir->fs->config.page_cache;
    AUTO(node) parent = dir->parent ? node_ref(dir->parent) : NULL;

    if (parent)
        lookup_again(dir);
    if (parent && (!node_exists(dir) || !dir->parent))
        tell_kernel_of_name(parent, dir->name);
    kernel->drop(kernel->arg, dir->ino);
    return 0;
}

static TASK_FN void refresh_other(struct node *node)
{
    const struct page_cache *kernel = node->fs->config.page_cache;

    if (node->parent && !node->local)
        tell_kernel_of_name(node->parent, node->name);
    if (node->kind == NODE_FILE && !node->file) {
        node->was_read_whole = false;
        kernel->drop(kernel->arg, node->ino);
    }
}

void refresh_place(struct job *job, const struct place *place)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)node_unref);
    g_autofree char *name = place_name(place);
    g_autofree char *missing =
        place->rest ? g_strndup(place->rest, strcspn(place->rest, "/")) : NULL;
    struct node *top = missing ? node_child(place->node, missing) : node_ref(place->node);
    struct task_group dirs = {.limit = DIRS_AT_ONCE};

    if (top)
        g_ptr_array_add(found, top);
    for (unsigned i = 0; i < found->len; i++) {
        node_expire(found->pdata[i]);
        if (((struct node *)found->pdata[i])->kind == NODE_DIR)
            add_children(job, found, i);
    }
    catalogs_expire(place->node->fs, name);
    job->names += found->len;
    for (unsigned i = 0; i < found->len && !task_cancelled(); i++) {
        if (((struct node *)found->pdata[i])->kind == NODE_DIR)
            task_group_spawn_in_turn(&dirs, refresh_dir, found->pdata[i]);
        else
            refresh_other(found->pdata[i]);
    }
    task_group_join(&dirs);
}

int job_refresh(struct job *job, const struct place *place)
{
    if (!place->rest && !job_may_use(job, place->node, R_OK))
        return -EACCES;
    refresh_place(job, place);
    return 0;
}

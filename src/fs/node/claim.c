#include "fs/node/claim.h"

static bool is_being_moved(const struct node *node)
{
    while (node && !(node->kind == NODE_DIR && node->dir->moving))
        node = node->parent;
    return node != NULL;
}

static bool task_has_claim(const struct fs *fs)
{
    for (GList *link = fs->claims.head; link; link = link->next)
        if (((struct claim *)link->data)->task == task_self())
            return true;
    return false;
}

void claim_paths(struct claim *claim, struct node *node, struct node *other)
{
    struct fs *fs = node->fs;

    claim->paths[0] = node_ref(node);
    claim->paths[1] = other ? node_ref(other) : NULL;
    /* A rename is waiting for a task that already has a claim, so that task must go on. */
    while ((is_being_moved(node) || is_being_moved(other)) && !task_has_claim(fs))
        waitq_wait_uncancellable(&fs->news);
    claim->task = task_self();
    claim->since = node_clock();
    claim->link.data = claim;
    g_queue_push_tail_link(&fs->claims, &claim->link);
}

void claim_locks(struct claim *claim, struct node *node, struct node *other)
{
    claim->locks[0] = node_ref(node);
    claim->locks[1] = other ? node_ref(other) : NULL;
    while (node->locked || (other && other->locked))
        waitq_wait_uncancellable(&node->fs->news);
    node->locked = true;
    if (other)
        other->locked = true;
}

void claim_node(struct claim *claim, struct node *node)
{
    claim_paths(claim, node, NULL);
    claim_locks(claim, node, NULL);
}

void claim_give_way(struct node *node)
{
    node->locked = false;
    waitq_wake_all(&node->fs->news);
    task_sleep(0);
    while (node->locked)
        waitq_wait_uncancellable(&node->fs->news);
    node->locked = true;
}

void claim_end(struct claim *claim)
{
    if (!claim->paths[0])
        return;

    struct fs *fs = claim->paths[0]->fs;

    g_queue_unlink(&fs->claims, &claim->link);
    for (size_t i = 0; i < G_N_ELEMENTS(claim->paths); i++) {
        if (claim->locks[i])
            claim->locks[i]->locked = false;
        g_clear_pointer(&claim->locks[i], node_unref);
        g_clear_pointer(&claim->paths[i], node_unref);
    }
    waitq_wake_all(&fs->news);
}

static bool is_claimed(const struct node *dir, int64_t until)
{
    for (GList *link = dir->fs->claims.head; link; link = link->next) {
        const struct claim *claim = link->data;

        if (claim->task != task_self() && claim->since < until &&
            (node_is_under(claim->paths[0], dir) || node_is_under(claim->paths[1], dir)))
            return true;
    }
    return false;
}

void claims_wait(struct node *dir, int64_t until)
{
    while (is_claimed(dir, until))
        waitq_wait_uncancellable(&dir->fs->news);
}

/* What replies from the bucket do to the tree, and how long they are trusted. */
#include <stdlib.h>

#include "fs/node/follow.h"
#include "fs/node/node_links.h"
#include "store/object_size.h"

static bool is_still(const struct node *node, enum node_kind kind, const struct object *object)
{
    return node->kind == kind && (kind != NODE_FILE || object_same_version(node->object, object));
}

static bool is_changing(const struct node *node)
{
    return node->locked || node->queued ||
           (node->kind == NODE_DIR ? node->dir->moving : node->local);
}

static bool says_the_same(const struct object *a, const struct object *b)
{
    return object_same_version(a, b) && object_same_metadata(a, b) && a->size == b->size &&
           a->undescribed == b->undescribed;
}

/* A reply never makes a file shorter, and an open one grows only by being measured. */
static struct object *with_size_to_show(const struct node *node, const struct object *reply)
{
    if (!reply || node->kind != NODE_FILE)
        return reply ? object_ref(reply) : NULL;
    if (node->file || (reply->unfinalized && reply->size < node->object->size))
        return object_keeping_size(reply, node->object);
    return object_ref(reply);
}

/* A listing that has no metadata does not make what is known of that any fresher. Once it is too
 * old it is only marked, so that a file's type never seems to change. */
static struct object *with_known_metadata(const struct node *node, const struct object *reply)
{
    struct object model = *node->object;
    bool is_unchanged = labs(reply->updated.tv_sec - model.updated.tv_sec) <= 1;

    if (model.undescribed || (node->kind == NODE_FILE && node->file) ||
        (is_unchanged && ttl_left(node->described_at, node->fs->config.ttl) > 0))
        return object_ref(node->object);
    model.undescribed = true;
    return object_new(&model);
}

static void renew(struct node *node, const struct object *reply, int64_t began)
{
    bool says_less = reply && reply->undescribed && object_same_version(node->object, reply);
    AUTO(object) object =
        says_less ? with_known_metadata(node, reply) : with_size_to_show(node, reply);

    if (node->kind == NODE_FILE && object->size != node->object->size)
        node->size_is_news = true;
    /* Another client has set its times. */
    if (object && node->object && !object->undescribed &&
        !object_same_metadata(object, node->object))
        node->modified = node->changed = (struct timespec){0};
    if (object && node->object && !node->object->undescribed && !object->undescribed &&
        !says_the_same(object, node->object))
        touched_note(node);
    if (!object || !node->object || !says_the_same(object, node->object))
        node_set_object(node, object);
    if (reply && !reply->undescribed)
        node->described_at = began;
    node->known_at = began;
    if (node->kind == NODE_DIR) {
        node->dir->vanished = false;
        g_clear_pointer(&node->dir->markers_from, g_ref_string_release);
        node_forget_emptied(node);
    }
}

static void vanish(struct node *dir, int64_t began)
{
    node_set_object(dir, NULL);
    dir->dir->vanished = true;
    touched_note(dir);
    dir->dir->listed_at = MAX(dir->dir->listed_at, began);
}

struct node *node_learn(struct node *dir, const char *name, enum node_kind kind,
                        const struct object *object, int64_t began)
{
    struct node *known = node_child(dir, name);

    if (!known) {
        struct node *node = node_add_child(dir, name, kind, object, began);

        /* What was forgotten may have been newer than this. */
        if (began != NEVER_KNOWN && began < dir->dir->forgot_up_to)
            node_expire(node);
        return node;
    }
    if (known->known_at > began)
        return known;
    if (is_changing(known)) {
        /* It may stay as it is, and would then seem to have been left out of this listing. */
        if (!known->local)
            dir->dir->forgot_at = node_clock();
        return known;
    }
    if (is_still(known, kind, object)) {
        renew(known, object, began);
        return known;
    }
    if (kind == NODE_FILE && follow_applies(known)) {
        if (!object->undescribed)
            follow_note(known, object);
        known->known_at = object->undescribed ? NEVER_KNOWN : began;
        return known;
    }
    if (known->local || (known->kind == NODE_DIR && kind == NODE_MISSING)) {
        known->known_at = began;
        if (!known->local)
            vanish(known, began);
        return known;
    }

    AUTO(node) replaced = known;

    return node_add_child(dir, name, kind, object, began);
}

struct node *node_learn_bare_dir(struct node *dir, const char *name, char *markers_from,
                                 int64_t began)
{
    AUTO(node) known = node_child(dir, name);
    bool is_dir = known && known->kind == NODE_DIR;
    bool knows_better = known && (known->known_at > began || is_changing(known));
    struct node *node = node_learn(dir, name, NODE_DIR, is_dir ? known->object : NULL, began);

    if (node->kind == NODE_DIR && !knows_better)
        node->dir->markers_from = g_ref_string_acquire(markers_from);
    return node;
}

bool node_lacks_marker(const struct node *node)
{
    return node->kind == NODE_DIR && node->dir->markers_from && !node->dir->vanished &&
           !node->local && !is_changing(node);
}

bool node_is_undescribed(const struct node *node)
{
    return node_lacks_marker(node) ||
           (node->object && node->object->undescribed && !is_changing(node));
}

int64_t ttl_left(int64_t known_at, int64_t ttl)
{
    if (known_at == NEVER_KNOWN)
        return 0;
    return ttl == FOREVER ? FOREVER : MAX(known_at + ttl - node_clock(), 0);
}

int64_t node_ttl(const struct node *node)
{
    const struct fs_config *config = &node->fs->config;

    if (!node->parent)
        return node == node->fs->root ? FOREVER : 0;
    if (node->queued || (node->local && node->kind != NODE_DIR))
        return MAX(node_exists(node) ? config->ttl : config->negative_ttl, 1);
    if (node->known_at < node->fs->doubts_before)
        return 0;
    /* A later listing that showed it would have renewed it. */
    if (!node->local && node->known_at < node->parent->dir->listed_at)
        return 0;
    return ttl_left(node->known_at, node_exists(node) ? config->ttl : config->negative_ttl);
}

void node_expire(struct node *node)
{
    touched_note(node);
    node->known_at = NEVER_KNOWN;
    if (node->parent)
        node->parent->dir->forgot_at = node_clock();
}

void node_expire_child(struct node *dir, const char *name)
{
    AUTO(node) child = node_child(dir, name);

    dir->dir->forgot_at = node_clock();
    if (child)
        node_expire(child);
}

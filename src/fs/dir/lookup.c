#include "fs/dir/lookup.h"

#include <errno.h>

#include "base/metrics.h"
#include "fs/attr/attributes.h"
#include "fs/catalog/catalog.h"
#include "fs/catalog/outage.h"
#include "fs/dir/dir.h"
#include "fs/dir/markers.h"
#include "fs/node/claim.h"
#include "fs/node/follow.h"
#include "fs/node/growth.h"
#include "fs/node/open_file.h"
#include "fs/predict/descriptions.h"
#include "fs/predict/predict.h"
#include "fs/predict/subtree.h"

#define CREATIONS_TO_TRUST_A_LISTING 8

struct probe {
    struct store *store;
    const char *path;
    struct object *object;
    int result;
};

static TASK_FN int probe_file(void *arg)
{
    struct probe *probe = arg;

    probe->result = store_stat(probe->store, probe->path, &probe->object);
    return 0;
}

static TASK_FN int probe_dir(struct fs *fs, const char *path, struct object **marker,
                             struct store_page *beneath)
{
    g_autofree char *prefix = g_strconcat(path, "/", NULL);

    if (fs_shows_unmarked_dirs(fs))
        return subtree_probe(fs, prefix, marker, beneath);
    return store_stat(fs->store, prefix, marker);
}

static struct node *learn_missing(struct node *dir, const char *name, int64_t began)
{
    return node_learn(dir, name, NODE_MISSING, NULL, began);
}

/* Asks for the object and the prefix side by side, so that a lookup is one round trip. */
static TASK_FN int ask_bucket(struct node *dir, const char *name, struct node **node)
{
    bool shadowed = g_str_has_suffix(name, SHADOWED_SUFFIX) && name[1];
    g_autofree char *plain_name = g_strndup(name, strlen(name) - shadowed);
    g_autofree char *path = node_path(dir, plain_name);
    struct probe file = {.store = dir->fs->store, .path = path};
    struct task_group side = {0};
    AUTO(object) marker = NULL;
    __attribute__((cleanup(store_page_clear))) struct store_page beneath = {0};
    int64_t began = node_clock();

    task_group_spawn(&side, probe_file, &file);
    int dir_result = probe_dir(dir->fs, path, &marker, &beneath);
    task_group_join(&side);

    AUTO(object) object = file.object;
    bool is_dir = dir_result == 0;

    if (!is_dir && dir_result != -ENOENT)
        return dir_result;
    if (is_dir && !shadowed)
        *node = node_learn(dir, name, NODE_DIR, marker, began);
    else if (file.result == -ENOENT || is_dir != shadowed)
        *node = learn_missing(dir, name, began);
    else if (file.result == 0)
        *node = node_learn(dir, name, NODE_FILE, object, began);
    else
        return file.result;
    subtree_learn_probe(*node, &beneath, began);
    return 0;
}

/* Whether the listing begun at `listed_at`, which would have shown the name whose node, if any, is
 * `known`, is recent and left it out. */
static bool listing_rules_out(const struct node *dir, const struct node *known, int64_t listed_at)
{
    return (!known || known->known_at < listed_at) &&
           listed_at > MAX(dir->dir->forgot_at, dir->fs->doubts_before) &&
           ttl_left(listed_at, dir->fs->config.negative_ttl) > 0;
}

/* Another machine may have made any name since a listing, and told a program here about it. Only
 * one that is filling the directory, or has asked for this name before, takes that risk. */
static bool listing_may_deny(const struct node *dir, const struct node *known)
{
    return dir->fs->backlog || dir->dir->creations >= CREATIONS_TO_TRUST_A_LISTING ||
           (known && known->kind == NODE_MISSING && known->known_at != NEVER_KNOWN);
}

static void note_miss(struct node *dir, const char *name)
{
    unsigned digest = g_str_hash(name) | 1;

    if (dir->dir->last_miss && dir->dir->last_miss != digest)
        dir->dir->creations = 0;
    dir->dir->last_miss = digest;
}

static TASK_FN int ask_for_everyone(struct node *dir, const char *name, struct node *known,
                                    struct node **node)
{
    AUTO(node) asked = known ? node_ref(known) : learn_missing(dir, name, NEVER_KNOWN);

    metrics.lookups[false]++;
    asked->asking = true;
    int result = ask_bucket(dir, name, node);
    asked->asking = false;
    if (result == 0) {
        (*node)->looked_up = true;
        lookup_page_note_answer(dir, node_exists(*node));
        if (node_exists(*node))
            subtree_note_found(dir);
    }
    waitq_wake_all(&dir->fs->news);
    return result;
}

/* Gives a reference to the node of `name`, which may be of the missing kind. */
static TASK_FN int lookup_fresh(struct node *dir, const char *name, struct node **node)
{
    int64_t arrived = node_clock();
    bool batched = false;
    bool has_tried_catalog = false;
    unsigned rounds = 0;
    CLAIM(claim);

    if (strlen(name) > LONGEST_NAME)
        return -ENAMETOOLONG;
    if (is_scratch(dir, name)) {
        *node = learn_missing(dir, name, arrived);
        return 0;
    }
    claim_paths(&claim, dir, NULL);
    while (node_is_linked(dir)) {
        AUTO(node) known = node_child(dir, name);
        int64_t listed_at = MAX(dir->dir->listed_at, lookup_page_covered_at(dir, name));
        bool bare = known && node_is_undescribed(known);

        if (known && node_exists(known) && rounds++ == 0)
            descriptions_note_use(known);

        if (known && !bare && (known->known_at > arrived || node_ttl(known) > 0)) {
            metrics.lookups[known->known_at <= arrived]++;
            lookup_page_note_hit(dir, known->known_at);
            subtree_note_hit(dir, known->known_at);
            *node = node_ref(known);
            return 0;
        }
        if (!bare && listing_rules_out(dir, known, listed_at) &&
            (listed_at > arrived || listing_may_deny(dir, known))) {
            metrics.lookups[listed_at <= arrived]++;
            lookup_page_note_hit(dir, listed_at);
            *node = learn_missing(dir, name, listed_at);
            return 0;
        }
        if (task_cancelled())
            return -ECANCELED;
        if (known && known->asking) {
            if (waitq_wait(&dir->fs->news, FOREVER) < 0)
                return -ECANCELED;
        } else if (bare && store_lists_bare_names(dir->fs->store) &&
                   (known->known_at > arrived || node_ttl(known) > 0)) {
            int result = descriptions_fetch(known);

            if (result < 0)
                return result;
        } else if (!has_tried_catalog) {
            AUTO(node) listed = catalog_lookup(dir, name, false);

            has_tried_catalog = true;
            if (listed && !node_is_undescribed(listed)) {
                *node = g_steal_pointer(&listed);
                return 0;
            }
        } else if (!batched) {
            if (bare && node_ttl(known) > 0)
                markers_fetch(dir, known);
            else if (!subtree_try(dir))
                lookup_page_try(dir, name);
            batched = true;
        } else {
            int result = ask_for_everyone(dir, name, known, node);

            /* A listing of names that began later has made the answer count for nothing. */
            if (result < 0 || !node_is_undescribed(*node))
                return result;
            node_unref(g_steal_pointer(node));
        }
    }
    return -ESTALE;
}

struct question {
    struct node *dir;
    const char *name;
    struct node **node;
};

static TASK_FN int ask_question(void *arg)
{
    const struct question *question = arg;

    return lookup_fresh(question->dir, question->name, question->node);
}

static bool is_cached(struct node *dir, const char *name)
{
    AUTO(node) known = node_child(dir, name);

    return known && node_ttl(known) > 0 && !node_is_undescribed(known);
}

static TASK_FN int lookup_node(struct node *dir, const char *name, struct node **node)
{
    if (dir->fs->config.serves_stale && !is_cached(dir, name) && !is_scratch(dir, name)) {
        int result = outage_attempt(dir->fs, ask_question, &(struct question){dir, name, node});

        if (result != -EHOSTDOWN)
            return result;
        if ((*node = outage_lookup(dir, name)))
            return 0;
    }
    return lookup_fresh(dir, name, node);
}

int lookup_again(struct node *node)
{
    AUTO(node) dir = node_ref(node->parent);
    g_autofree char *name = g_strdup(node->name);
    AUTO(node) current = NULL;

    return lookup_node(dir, name, &current);
}

/* The limit that statfs reports binds new names only. It counts characters, as the systems that
 * such names come from do. */
static bool is_too_long_to_make(const char *name)
{
    return strlen(name) > NAME_MAX &&
           (!g_utf8_validate(name, -1, NULL) || g_utf8_strlen(name, -1) > NAME_MAX);
}

int lookup_entry(struct node *dir, const char *name, struct fs_entry *entry)
{
    AUTO(node) node = NULL;
    int result = lookup_node(dir, name, &node) ?: growth_follow(node);

    if (result < 0)
        return result;
    follow_catch_up(node);
    if (!node_exists(node))
        note_miss(dir, name);
    if (!node_exists(node) && is_too_long_to_make(name))
        return -ENAMETOOLONG;
    *entry =
        node_exists(node) ? node_entry(node_ref(node)) : (struct fs_entry){.ttl = node_ttl(node)};
    return 0;
}

int fs_getattr(struct node *node, struct fs_entry *entry)
{
    /* A directory is renewed by the lookups that pass through it, unless it lacks its marker. */
    bool is_due = node_is_undescribed(node) || (node->kind == NODE_FILE && node_ttl(node) == 0);

    if (is_due && node_is_linked(node)) {
        int result = lookup_again(node);

        if (result < 0 && result != -ESTALE)
            return result;
    }

    int result = growth_follow(node);

    if (result < 0)
        return result;
    follow_catch_up(node);
    /* The name that led to it now means something else, so the kernel must look again. */
    if (file_is_lost(node) ||
        (node->kind == NODE_FILE && !node->parent && !node->file && !node->removed))
        return -ESTALE;
    *entry = node_entry(node);
    return 0;
}

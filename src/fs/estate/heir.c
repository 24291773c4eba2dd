/* Reads an estate. bequeath.c writes it. */
#include <fcntl.h>

#include "base/log.h"
#include "fs/dynamic_root.h"
#include "fs/estate/estate.h"
#include "fs/estate/fields.h"
#include "fs/locks/locks_pack.h"
#include "fs/node/node_links.h"
#include "fs/node/open_file.h"
#include "fs/node/serials.h"
#include "fs/node/state.h"
#include "fs/write_back/backlog_pack.h"

#define MARKERS_AT_ONCE 32

/* A node on its way back. The heir holds it, and its draft too. */
struct revival {
    struct node *node;
    uint64_t parent;
    uint64_t last_dir;
    enum fate fate;
    bool local;
    bool emptied;
    bool awaits_marker;
    const uint8_t *locks; /* packed; they need the handles */
    size_t locks_size;
};

struct heir {
    struct fs *fs;
    bool whole;
    GArray *revivals;
    GHashTable *revived;
    GPtrArray *casualties;
};

static struct revival *revival_at(const struct heir *heir, unsigned index)
{
    return &g_array_index(heir->revivals, struct revival, index);
}

struct heir *heir_new(struct fs *fs, bool whole)
{
    struct heir *heir = g_new(struct heir, 1);

    *heir = (struct heir){.fs = fs,
                          .whole = whole,
                          .revivals = g_array_new(FALSE, FALSE, sizeof(struct revival)),
                          .revived = g_hash_table_new(g_int64_hash, g_int64_equal),
                          .casualties = g_ptr_array_new_with_free_func(g_free)};
    skip_earlier_serials();
    return heir;
}

static TASK_FN struct fs *filesystem_named(const struct heir *heir, const char *bucket)
{
    return *bucket ? dynamic_root_reopen(heir->fs, bucket) : heir->fs;
}

struct node *heir_revive_node(struct heir *heir, uint64_t serial, struct pack *pack)
{
    struct node_outline outline = {0};

    pack_outline(pack, &outline);

    struct fs *fs = filesystem_named(heir, outline.bucket);
    struct node *node =
        outline.is_root ? node_ref(fs->root) : node_new(fs, outline.name, outline.kind);

    node->ino = serial;
    pack_node_fields(pack, node, outline.fate, heir->whole);

    struct revival revival = {node,          outline.parent,  outline.last_dir,      outline.fate,
                              outline.local, outline.emptied, outline.awaits_marker, pack->next,
                              pack->left};

    g_array_append_val(heir->revivals, revival);
    g_hash_table_insert(heir->revived, &node->ino, node);
    return node;
}

/* The record of a crash may have caught two directories between two renames. */
static void link_node(const struct heir *heir, const struct revival *revival)
{
    struct node *node = revival->node;
    struct node *parent = g_hash_table_lookup(heir->revived, &revival->parent);
    struct node *last_dir = g_hash_table_lookup(heir->revived, &revival->last_dir);

    if (last_dir)
        file_note_leaving(node, last_dir);
    if (parent && !node_is_under(parent, node))
        node_join_parent(node, parent);
}

static void restore_locality(const struct revival *revival)
{
    if (revival->local)
        node_set_local(revival->node, true);
    if (revival->emptied && revival->node->parent)
        node_note_emptied(revival->node);
}

void heir_link_nodes(struct heir *heir)
{
    for (unsigned i = 0; i < heir->revivals->len; i++)
        link_node(heir, revival_at(heir, i));
    for (unsigned i = 0; i < heir->revivals->len; i++)
        restore_locality(revival_at(heir, i));
}

struct handle *heir_revive_file(struct heir *heir, uint64_t serial, struct pack *pack)
{
    struct node *node = pack_by_serial(pack, heir->revived, NULL, 0);
    bool writable = pack_number(pack, false);

    if (!node || !node->file)
        return NULL;

    struct handle *handle = handle_open(node, writable ? O_RDWR : O_RDONLY, 0);

    handle->serial = serial;
    pack_file_fields(pack, handle);
    g_hash_table_insert(heir->revived, &handle->serial, handle);
    return handle;
}

struct dir_handle *heir_revive_dir(struct heir *heir, uint64_t serial, struct pack *pack)
{
    struct node *dir = pack_by_serial(pack, heir->revived, NULL, 0);

    if (!dir)
        return NULL;

    struct dir_handle *handle = fs_opendir(dir, 0);

    handle->serial = serial;
    handle->may_repeat = !heir->whole;
    pack_dir_fields(pack, handle, heir->whole);
    return handle;
}

void heir_revive_rest(struct heir *heir, struct pack *pack)
{
    for (const char *bucket; (bucket = pack_text(pack, NULL));) {
        struct fs *fs = filesystem_named(heir, bucket);

        backlog_pack(fs, pack, heir->revived);
        locks_pack(fs, pack, heir->revived);
    }
}

static void add_casualty(struct heir *heir, const struct node *node)
{
    struct casualty *casualty = g_malloc(sizeof *casualty + strlen(node->name) + 1);

    *casualty = (struct casualty){node->ino, node->parent ? node->parent->ino : 0};
    g_stpcpy(casualty->name, node->name);
    g_ptr_array_add(heir->casualties, casualty);
}

void heir_lose(struct heir *heir, struct node *node)
{
    if (node->kind != NODE_FILE || !node->file)
        return;

    g_autofree char *path = fs_path_of(node);

    add_casualty(heir, node);
    if (!node->file->lost && !node->removed)
        log_error("What was being written to %s died with the daemon.", path);
    node->file->lost = true;
    node->file->failure = -EIO;
    if (node->file->writers == 0)
        file_report_loss(node);
    node_detach(node);
}

/* For a file whose content the replay has put in the bucket. */
static TASK_FN void follow_replay(struct heir *heir, struct node *node)
{
    g_autofree char *name = node_is_linked(node) ? node_path(node->parent, node->name) : NULL;
    AUTO(object) object = NULL;
    bool is_open = node->file->handles > 1;

    if (is_open && (!name || store_stat(node->fs->store, name, &object) < 0)) {
        heir_lose(heir, node);
    } else if (is_open) {
        node_set_object(node, object);
        draft_assign(node->file->draft, object);
    } else {
        node_detach(node);
    }
}

static TASK_FN int find_marker(void *arg)
{
    struct node *dir = arg;
    g_autofree char *name = node_is_linked(dir) ? node_path(dir, "") : NULL;
    AUTO(object) marker = NULL;

    if (name && store_stat(dir->fs->store, name, &marker) == 0)
        node_set_object(dir, marker);
    return 0;
}

static TASK_FN void find_markers(const struct heir *heir)
{
    struct task_group requests = {.limit = MARKERS_AT_ONCE};

    for (unsigned i = 0; i < heir->revivals->len; i++)
        if (revival_at(heir, i)->awaits_marker)
            task_group_spawn_in_turn(&requests, find_marker, revival_at(heir, i)->node);
    task_group_join(&requests);
}

static TASK_FN void settle_file(struct heir *heir, const struct revival *revival)
{
    struct pack locks = pack_reading(revival->locks, revival->locks_size);

    if (revival->fate == FATE_LOST)
        heir_lose(heir, revival->node);
    if (revival->fate == FATE_JOURNALED)
        follow_replay(heir, revival->node);
    locks_pack_file(revival->node, &locks, heir->revived);
}

GPtrArray *heir_finish(struct heir *heir)
{
    g_autoptr(GList) filesystems = filesystems_of(heir->fs);
    GPtrArray *casualties = heir->casualties;

    find_markers(heir);

    for (unsigned i = 0; i < heir->revivals->len; i++)
        if (revival_at(heir, i)->fate != FATE_CLOSED)
            settle_file(heir, revival_at(heir, i));
    for (GList *link = filesystems; link; link = link->next)
        locks_carry_on(link->data);
    g_hash_table_unref(heir->revived);
    for (unsigned i = 0; i < heir->revivals->len; i++) {
        if (revival_at(heir, i)->fate != FATE_CLOSED)
            file_release(revival_at(heir, i)->node);
        node_unref(revival_at(heir, i)->node);
    }
    g_array_unref(heir->revivals);
    g_free(heir);
    return casualties;
}

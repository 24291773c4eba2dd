#include "fs/estate/fields.h"

#include "fs/attr/attributes.h"
#include "fs/attr/kept.h"
#include "fs/attr/metadata.h"
#include "fs/node/inode_number.h"
#include "fs/node/node_links.h"
#include "fs/node/open_file.h"
#include "fs/node/state.h"
#include "store/object_pack.h"
#include "store/scratch.h"
#include "write/draft_pack.h"

void pack_outline(struct pack *pack, struct node_outline *outline)
{
    outline->bucket = pack_text(pack, outline->bucket) ?: "";
    outline->name = pack_text(pack, outline->name) ?: "";
    PACK(pack, outline->parent);
    PACK(pack, outline->last_dir);
    PACK(pack, outline->kind);
    PACK(pack, outline->fate);
    PACK(pack, outline->is_root);
    PACK(pack, outline->local);
    PACK(pack, outline->emptied);
    PACK(pack, outline->awaits_marker);
}

static void pack_patch(struct pack *pack, GHashTable **patch)
{
    GHashTableIter each;
    void *key = NULL, *value = NULL;

    if (!pack_number(pack, *patch != NULL))
        return;
    *patch = *patch ?: patch_new();
    g_hash_table_iter_init(&each, *patch);
    for (unsigned left = pack_number(pack, g_hash_table_size(*patch)); left > 0; left--) {
        if (!pack_reads(pack))
            g_hash_table_iter_next(&each, &key, &value);

        const char *packed_key = pack_text(pack, key);
        const char *packed_value = pack_text(pack, value);

        if (pack_reads(pack))
            patch_put(*patch, packed_key, g_strdup(packed_value));
    }
}

/* Of a plain file that is closed, a brief estate has only what tells its object from another. */
static void write_object(struct pack *pack, const struct node *node, enum fate fate, bool whole)
{
    struct object *object = node->object;
    struct object stub;

    if (object && !whole && fate == FATE_CLOSED && (node_mode(node) & ~ACCESSPERMS) == S_IFREG) {
        stub = (struct object){.name = object->name,
                               .size = object->size,
                               .version = object->version,
                               .unfinalized = object->unfinalized,
                               .undescribed = true};
        object = &stub;
    }
    if (fate == FATE_STORED && node->removed)
        object = draft_sole_object(node->file->draft);
    pack_object(pack, &object);
}

static void read_object(struct pack *pack, struct node *node)
{
    AUTO(object) object = NULL;

    pack_object(pack, &object);
    node_set_object(node, object);
}

static void pack_revisions(struct pack *pack, struct open_file *file)
{
    PACK(pack, file->revision);
    PACK(pack, file->committed);
    PACK(pack, file->journaled);
    PACK(pack, file->refused);
    PACK(pack, file->refusal);
    PACK(pack, file->unheard);
    PACK(pack, file->overwrote);
    PACK(pack, file->only_emptied);
    PACK(pack, file->sent_size);
    PACK(pack, file->replaces_before);
    PACK(pack, file->validated_at);
    PACK(pack, file->awaits_close);
}

static void pack_last_path(struct pack *pack, struct open_file *file)
{
    const char *path = pack_text(pack, file->last_path);

    if (pack_reads(pack))
        file->last_path = g_strdup(path);
}

static void pack_open_file(struct pack *pack, struct node *node, enum fate fate)
{
    bool has_draft = fate == FATE_PACKED;

    if (pack_reads(pack)) {
        file_retain(node);
        if (has_draft)
            draft_truncate(node->file->draft, 0);
    }
    PACK(pack, node->file->failure);
    PACK(pack, node->file->lost);
    PACK(pack, node->file->loss_is_known);
    PACK(pack, node->file->pages_are_old);
    PACK(pack, node->file->was_locked);
    PACK(pack, node->file->dropped_pages);
    if (!has_draft)
        return;
    pack_object(pack, &node->file->successor);
    pack_revisions(pack, node->file);
    pack_last_path(pack, node->file);
    draft_pack(node->file->draft, pack);
}

static void pack_filesystem(struct pack *pack, struct fs *fs, bool whole)
{
    pack_time(pack, &fs->mounted_at);
    unreported_errors_pack(&fs->unreported, pack, whole);
    if (!whole)
        return;
    PACK(pack, fs->doubts_before);
    if (fs->store)
        store_pack_scratch(fs->store, pack);
    if (!*fs->root->name)
        staging_pack(fs->staging, pack);
}

/* After a crash nothing is trusted, since the last change may be missing. */
static void pack_freshness(struct pack *pack, struct node *node)
{
    PACK(pack, node->known_at);
    PACK(pack, node->described_at);
    PACK(pack, node->was_read_whole);
    if (node->kind != NODE_DIR)
        return;
    PACK(pack, node->dir->vanished);
    PACK(pack, node->dir->kernel_copy.began);
    pack_time(pack, &node->dir->kernel_copy.changed);

    const char *markers_from = pack_text(pack, node->dir->markers_from);

    if (pack_reads(pack) && markers_from)
        node->dir->markers_from = g_ref_string_new(markers_from);
}

void pack_node_fields(struct pack *pack, struct node *node, enum fate fate, bool whole)
{
    uint64_t number = pack_number(pack, node->number);
    bool kept = pack_number(pack, node->kept);

    if (pack_reads(pack)) {
        node_inherit_number(node, number);
        read_object(pack, node);
    } else {
        write_object(pack, node, fate, whole);
    }
    if (whole || kept)
        pack_patch(pack, &node->unsaved);
    if (kept && pack_reads(pack))
        kept_add(node);
    pack_time(pack, &node->modified);
    pack_time(pack, &node->changed);
    PACK(pack, node->removed);
    if (whole)
        pack_freshness(pack, node);
    else if (pack_reads(pack) && node->kind == NODE_DIR && !node->object && node != node->fs->root)
        node->dir->markers_from = g_ref_string_new(""); /* it may have been listed without one */
    if (node == node->fs->root)
        pack_filesystem(pack, node->fs, whole);
    if (fate != FATE_CLOSED)
        pack_open_file(pack, node, fate);
}

void pack_file_fields(struct pack *pack, struct handle *handle)
{
    const GSList *link = handle->processes;

    PACK(pack, handle->flushed);
    PACK(pack, handle->awaits_flush);
    PACK(pack, handle->last_thread);
    for (unsigned left = pack_number(pack, g_slist_length(handle->processes)); left > 0; left--) {
        int process = (int)pack_number(pack, link ? GPOINTER_TO_INT(link->data) : 0);

        if (pack_reads(pack))
            handle->processes = g_slist_prepend(handle->processes, GINT_TO_POINTER(process));
        else
            link = g_slist_next(link);
    }
}

/* A name whose node has died is left for the bucket's pages to show. */
static void pack_local_names(struct pack *pack, struct dir_handle *handle)
{
    GPtrArray *names = handle->local_names;
    unsigned count = pack_number(pack, names->len);

    for (unsigned i = 0; i < count; i++) {
        const char *name = pack_text(pack, i < names->len ? names->pdata[i] : NULL);

        if (!pack_reads(pack))
            continue;
        g_ptr_array_add(names, g_strdup(name));

        struct node *node = node_child(handle->dir, name);

        if (node)
            g_hash_table_insert(handle->local_nodes, names->pdata[i], node);
    }
}

void pack_dir_fields(struct pack *pack, struct dir_handle *handle, bool whole)
{
    handle->dir->dir->kernel_copy.readers -= handle->caching.use;
    PACK(pack, handle->caching.use);
    handle->dir->dir->kernel_copy.readers += handle->caching.use;
    PACK(pack, handle->thread);
    pack_local_names(pack, handle);
    if (pack_number(pack, handle->cursor != NULL))
        handle->cursor = cursor_pack(handle->cursor, handle->dir, pack, whole);
}

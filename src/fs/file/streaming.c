#include "fs/file/streaming.h"

#include <errno.h>

#include "base/log.h"
#include "fs/attr/metadata.h"
#include "fs/node/claim.h"
#include "fs/write_back/defer.h"
#include "write/upload/upload.h"

/* Under the lock, so that no rename or commit changes the target meanwhile. */
static TASK_FN void begin(struct node *node)
{
    CLAIM(claim);

    claim_node(&claim, node);
    if (backlog_await(node) < 0 || !node_is_linked(node)) {
        draft_begin_stream(node->file->draft, NULL);
        return;
    }

    if (store_patches_by_copy(node->fs->store)) {
        node->file->streamed_mtime = node->modified;
        metadata_defer_mtime(node);
    }

    AUTO(object) base = node->object ? object_ref(node->object) : NULL;
    g_autofree char *name = file_object_name(node);
    g_autoptr(GPtrArray) metadata = metadata_merge(base, node->unsaved);
    struct store_target target = {
        .name = name, .replaces = base, .like = base, .metadata = (pairs)metadata->pdata};

    draft_begin_stream(node->file->draft, &target);
}

void streaming_consider(struct node *node)
{
    if (!node_is_linked(node))
        draft_abandon_stream(node->file->draft);
    else if (draft_wants_stream(node->file->draft))
        begin(node);
}

/* The open files at or under `top`, some perhaps more than once. Takes no references. */
static GPtrArray *open_files_of(struct node *top)
{
    GPtrArray *nodes = g_ptr_array_new();

    if (top->kind == NODE_FILE && top->file)
        g_ptr_array_add(nodes, top);
    for (GList *link = top->fs->file_handles.head; top->kind == NODE_DIR && link;
         link = link->next) {
        const struct handle *handle = link->data;

        if (node_is_under(handle->node, top))
            g_ptr_array_add(nodes, handle->node);
    }
    return nodes;
}

bool streaming_holds_name(const struct node *node)
{
    return node->file && draft_has_stream(node->file->draft);
}

int streaming_release_names(struct node *node)
{
    g_autoptr(GPtrArray) nodes = open_files_of(node);

    for (unsigned i = 0; i < nodes->len; i++) {
        const struct node *open = nodes->pdata[i];

        if (draft_is_bound(open->file->draft)) {
            g_autofree char *name = file_object_name(open);

            log_error("Cannot rename %s before it is closed or synced: it is being uploaded under "
                      "that name, and --temp-dir had no room for a copy.",
                      name);
            return -ENOSPC;
        }
    }
    for (unsigned i = 0; i < nodes->len; i++)
        draft_abandon_stream(((struct node *)nodes->pdata[i])->file->draft);
    return 0;
}

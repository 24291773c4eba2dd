/* Streams a listing to the kernel, holding about a page of it at a time. */
#include <errno.h>

#include "fs/attr/attributes.h"
#include "fs/dir/dir.h"
#include "fs/listing/listing.h"
#include "fs/node/claim.h"
#include "fs/predict/predict.h"

/* "." and ".." take the offsets before this one. */
#define FIRST_NAME_OFFSET 2
/* A node with its object, roughly. */
#define BYTES_PER_NODE 512

struct dir_handle {
    struct node *dir;
    GList link;
    struct task_mutex reading;
    pid_t thread;
    uint64_t walk;
    bool walk_knows_page; /* the next page was fetched by the walk */

    struct pager *pager; /* NULL until the first read */
    struct listing listing;
    GHashTable *local_names; /* shown first, and so left out of the pages */
    bool all_fetched;
    GPtrArray *window; /* struct listed * */
    uint64_t window_offset;
    bool skipped; /* some names were passed over, and so are not in the cache */
};

enum list_caching fs_list_caching(struct node *dir)
{
    int64_t ttl = dir->fs->config.list_ttl;

    if (ttl == 0)
        return LIST_UNCACHED;
    if (ttl_left(dir->dir->kernel_listed_at, ttl) > 0)
        return LIST_CACHE_KEPT;
    dir->dir->kernel_listed_at = node_clock();
    return LIST_CACHE_AFRESH;
}

struct dir_handle *fs_opendir(struct node *dir, pid_t thread)
{
    struct dir_handle *handle = g_new(struct dir_handle, 1);

    *handle = (struct dir_handle){.dir = node_ref(dir),
                                  .link.data = handle,
                                  .thread = thread,
                                  .window = listed_array_new(),
                                  .local_names =
                                      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_queue_push_tail_link(&dir->fs->dir_handles, &handle->link);
    return handle;
}

static TASK_FN void stop_listing(struct dir_handle *handle)
{
    g_clear_pointer(&handle->pager, pager_free);
    listing_clear(&handle->listing);
    g_hash_table_remove_all(handle->local_names);
    g_ptr_array_set_size(handle->window, 0);
}

void fs_releasedir(struct dir_handle *handle)
{
    task_mutex_lock(&handle->reading);
    stop_listing(handle);
    g_queue_unlink(&handle->dir->fs->dir_handles, &handle->link);
    g_ptr_array_unref(handle->window);
    g_hash_table_unref(handle->local_names);
    node_unref(handle->dir);
    g_free(handle);
}

static void add_local_names(struct dir_handle *handle)
{
    GHashTable *locals = handle->dir->dir->locals;
    g_autoptr(GList) nodes = locals ? g_hash_table_get_keys(locals) : NULL;

    for (GList *link = nodes; link; link = link->next) {
        const char *name = ((struct node *)link->data)->name;

        g_hash_table_add(handle->local_names, g_strdup(name));
        listed_add(handle->window, name, NODE_MISSING, NULL);
    }
}

static TASK_FN int start_listing(struct dir_handle *handle, struct walk_visit visit)
{
    stop_listing(handle);
    if (visit.ahead && !walk_listing_holds(handle->dir, visit.ahead))
        g_clear_pointer(&visit.ahead, pager_free);
    if (!node_is_linked(handle->dir))
        return -ENOENT;
    handle->walk = visit.walk;
    handle->walk_knows_page = visit.ahead != NULL;
    handle->pager = visit.ahead ?: pager_new(handle->dir);
    handle->listing = (struct listing){.prefix = pager_prefix(handle->pager),
                                       .implicit_dirs = fs_shows_unmarked_dirs(handle->dir->fs)};
    handle->all_fetched = false;
    handle->skipped = false;
    handle->window_offset = FIRST_NAME_OFFSET;
    add_local_names(handle);
    return 0;
}

static uint64_t window_end(const struct dir_handle *handle)
{
    return handle->window_offset + handle->window->len;
}

static void drop_window(struct dir_handle *handle)
{
    handle->window_offset = window_end(handle);
    g_ptr_array_set_size(handle->window, 0);
}

/* Moves the window on until it holds `offset`, or the listing ends. */
static TASK_FN int reach(struct dir_handle *handle, uint64_t offset)
{
    while (offset >= window_end(handle) && !handle->all_fetched) {
        struct store_page page;
        int result = pager_next(handle->pager, &page);

        if (result < 0)
            return result;
        handle->skipped |= offset > window_end(handle);
        drop_window(handle);
        handle->listing.began = pager_page_began(handle->pager);
        if (!handle->walk_knows_page)
            walk_offer(handle->walk, handle->dir, &page, handle->listing.began);
        handle->walk_knows_page = false;
        listing_add_page(&handle->listing, &page, handle->window);
        handle->all_fetched = !page.token;
        store_page_clear(&page);
    }
    return 0;
}

static bool emit_dots(const struct dir_handle *handle, uint64_t offset, emit_fn *emit, void *arg)
{
    const struct node *dir = handle->dir;
    struct fs_entry self = {.attributes = {.st_ino = dir->ino, .st_mode = S_IFDIR}};
    struct fs_entry parent = self;

    parent.attributes.st_ino = dir->parent ? dir->parent->ino : dir->ino;
    return (offset > 0 || emit(arg, ".", &self, 1)) && (offset > 1 || emit(arg, "..", &parent, 2));
}

static void note_complete(struct dir_handle *handle)
{
    struct directory *dir = handle->dir->dir;

    if (handle->all_fetched && !handle->skipped)
        dir->listed_at = MAX(dir->listed_at, pager_began(handle->pager));
}

/* Names enter the cache as they go out, so that the kernel never gets an older answer than a
 * lookup would give. Returns NULL for one that is not to be shown. */
static struct node *node_for(const struct dir_handle *handle, const struct listed *listed)
{
    if (listed->kind == NODE_MISSING)
        return node_child(handle->dir, listed->name);

    AUTO(node) node = listed_learn(handle->dir, listed);

    return g_hash_table_contains(handle->local_names, listed->name) ? NULL : g_steal_pointer(&node);
}

static bool was_renamed(const struct dir_handle *handle)
{
    g_autofree char *prefix = node_path(handle->dir, "");

    return !node_is_linked(handle->dir) || !g_str_equal(prefix, pager_prefix(handle->pager));
}

/* The kernel keeps each node that it is given, so past the metadata share it gets bare names, and
 * the cache answers its lookups. What it may already hold under the name is always renewed. */
static bool goes_bare(const struct dir_handle *handle, const struct listed *listed)
{
    const struct fs *fs = handle->dir->fs;

    if (fs->held.length <= fs->config.cache_bytes / BYTES_PER_NODE)
        return false;

    const struct node *known = g_hash_table_lookup(handle->dir->dir->children, listed->name);

    return !known || (known->refs == 0 && node_exists(known));
}

/* Returns whether the window ran out with nothing to emit. */
static bool emit_window(struct dir_handle *handle, uint64_t offset, emit_fn *emit, void *arg)
{
    bool nothing_emitted = true;

    for (; offset < window_end(handle); offset++) {
        const struct listed *listed = handle->window->pdata[offset - handle->window_offset];
        bool bare = goes_bare(handle, listed);
        AUTO(node) node = node_for(handle, listed);
        struct fs_entry entry = node && node_exists(node) ? node_entry(node) : (struct fs_entry){0};

        if (!entry.node)
            continue;
        if (bare)
            entry.node = NULL;
        if (!emit(arg, listed->name, &entry, offset + 1))
            return false;
        nothing_emitted = false;
    }
    note_complete(handle);
    if (handle->all_fetched && nothing_emitted)
        drop_window(handle);
    return nothing_emitted;
}

static TASK_FN int read_locked(struct dir_handle *handle, uint64_t offset, emit_fn *emit, void *arg)
{
    uint64_t wanted = MAX(offset, FIRST_NAME_OFFSET);
    bool afresh = offset == 0 || !handle->pager || wanted < handle->window_offset;
    struct walk_visit visit =
        afresh ? walk_visit(handle->dir, handle->thread) : (struct walk_visit){0};
    int result = 0;
    CLAIM(claim);

    claim_paths(&claim, handle->dir, NULL);
    if (afresh || was_renamed(handle))
        result = start_listing(handle, visit);
    if (result == 0)
        result = reach(handle, wanted);
    if (result < 0 || !emit_dots(handle, offset, emit, arg))
        return result;
    while (result == 0 && emit_window(handle, wanted, emit, arg) && !handle->all_fetched &&
           offset >= FIRST_NAME_OFFSET) {
        wanted = window_end(handle);
        result = reach(handle, wanted);
    }
    return result;
}

int fs_readdir(struct dir_handle *handle, uint64_t offset, emit_fn *emit, void *arg)
{
    if (handle->dir->fs->dynamic_root)
        return -EOPNOTSUPP;
    task_mutex_lock(&handle->reading);
    int result = read_locked(handle, offset, emit, arg);
    task_mutex_unlock(&handle->reading);
    return result;
}

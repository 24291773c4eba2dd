#include "fs/dir/cursor.h"

#include <errno.h>

#include "fs/dir/markers.h"
#include "fs/dir/unshowable.h"
#include "store/dirs.h"

#define LONG_REST SECOND
/* Of the metadata share: for the names that cursors have given, and for the pages of idle ones. */
#define TRAILS_PART 16
#define IDLE_PAGES_PART 16

static void begin(struct cursor *cursor, struct pager *pager)
{
    cursor->pager = pager;
    if (cursor->bare_dirs)
        pager_skip_markers(pager);
    cursor->listing = (struct listing){.prefix = pager_prefix(pager),
                                       .implicit_dirs = fs_shows_unmarked_dirs(cursor->dir->fs)};
}

static struct cursor *cursor_at(struct node *dir, uint64_t origin)
{
    struct cursor *cursor = g_new(struct cursor, 1);

    *cursor = (struct cursor){
        .dir = dir,
        .origin = origin,
        .trail = trail_new(&dir->fs->trail_bytes, dir->fs->config.cache_bytes / TRAILS_PART),

        .window = listed_array_new(),
        .window_offset = origin};
    return cursor;
}

struct cursor *cursor_new(struct node *dir, uint64_t origin, struct walk_visit visit)
{
    struct cursor *cursor = cursor_at(dir, origin);

    cursor->bare_dirs = !visit.descends && markers_may_be_slow(dir);
    cursor->walk = visit.walk;
    cursor->walk_knows_page = visit.ahead != NULL;
    begin(cursor, visit.ahead ?: pager_new(dir, ""));
    return cursor;
}

struct cursor *cursor_pack(struct cursor *cursor, struct node *dir, struct pack *pack, bool whole)
{
    cursor = cursor ?: cursor_at(dir, 0);

    uint64_t end = pack_number(pack, cursor_window_end(cursor));

    if (pack_reads(pack))
        cursor->window_offset = end;
    PACK(pack, cursor->origin);
    PACK(pack, cursor->bare_dirs);
    trail_pack(cursor->trail, pack, whole);
    return cursor;
}

void cursor_wake(struct cursor *cursor)
{
    if (g_steal_pointer(&cursor->link.data))
        g_queue_unlink(&cursor->dir->fs->resting_cursors, &cursor->link);
}

void cursor_rest(struct cursor *cursor)
{
    if (!cursor->pager)
        return;
    cursor->read_at = node_clock();
    cursor->link.data = cursor;
    g_queue_push_tail_link(&cursor->dir->fs->resting_cursors, &cursor->link);
}

uint64_t cursor_window_end(const struct cursor *cursor)
{
    return cursor->window_offset + cursor->window->len;
}

static void drop_window(struct cursor *cursor)
{
    cursor->window_offset = cursor_window_end(cursor);
    g_ptr_array_unref(cursor->window);
    cursor->window = listed_array_new();
}

/* Is done with the cursor before it yields, since its owner may wake or free it meanwhile. */
static TASK_FN void drop_pages(struct cursor *cursor)
{
    AUTO(node) dir = node_ref(cursor->dir);
    struct pager *pager = g_steal_pointer(&cursor->pager);

    cursor_wake(cursor);
    drop_window(cursor);
    listing_clear(&cursor->listing);
    bookmark_clear(&cursor->start);
    if (pager)
        pager_free(pager);
}

void cursor_free(struct cursor *cursor)
{
    drop_pages(cursor);
    trail_free(cursor->trail);
    g_ptr_array_unref(cursor->window);
    g_free(cursor);
}

/* Whether the cursors that have rested since `since` hold more than their part. */
static bool idle_hold_too_much(const struct fs *fs, int64_t since)
{
    size_t allowed = fs->config.cache_bytes / IDLE_PAGES_PART;
    size_t bytes = 0;

    for (GList *link = fs->resting_cursors.head; link && bytes <= allowed; link = link->next) {
        const struct cursor *idle = link->data;

        if (idle->read_at > since)
            break;
        bytes += pager_bytes(idle->pager);
    }
    return bytes > allowed;
}

/* A cursor is idle if this one has got through a page since it was last read. Readers that take
 * turns therefore leave each other alone, until there are too many for the smallest pages. */
static TASK_FN void make_room(struct cursor *cursor)
{
    struct fs *fs = cursor->dir->fs;
    int64_t now = node_clock();
    int64_t idle_since = MAX(cursor->turned_at, now - LONG_REST);

    cursor->turned_at = now;
    while (fs->resting_cursors.head && (pagers_overdrawn(fs) || idle_hold_too_much(fs, idle_since)))
        drop_pages(g_queue_peek_head(&fs->resting_cursors));
}

/* The `from` of a bookmark at the end of the window. */
static const char *rest_begins_at(const struct cursor *cursor)
{
    if (cursor->all_fetched)
        return NULL;
    return listing_first_undecided(&cursor->listing, pager_rest_begins_at(cursor->pager));
}

static TASK_FN int turn_page(struct cursor *cursor)
{
    struct store_page page;

    make_room(cursor);

    int result = pager_next(cursor->pager, &page);

    if (result < 0)
        return result;
    drop_window(cursor);
    cursor->listing.began = pager_page_began(cursor->pager);
    if (!cursor->walk_knows_page)
        walk_offer(cursor->walk, cursor->dir, &page, cursor->listing.began);
    cursor->walk_knows_page = false;
    listing_add_page(&cursor->listing, &page, cursor->window);
    warn_of_unshowable(cursor->dir->fs, &cursor->listing);
    markers_note_page(cursor->dir, &page,
                      !cursor->partial && cursor->window_offset == cursor->origin);
    cursor->all_fetched = !page.token;
    store_page_clear(&page);
    bookmark_drop_given(&cursor->start, !store_has_folders(cursor->dir->fs->store), cursor->window);
    trail_add(cursor->trail, cursor->window_offset, cursor->window, rest_begins_at(cursor));
    return 0;
}

static bool was_renamed(const struct cursor *cursor)
{
    g_autofree char *prefix = node_path(cursor->dir, "");

    return !g_str_equal(prefix, pager_prefix(cursor->pager));
}

/* The offset at the end of the last window is taken: it stands for the place after it. A kernel
 * that keeps listings joins those of several handles wherever their offsets meet. */
static uint64_t offset_to_resume_at(const struct cursor *cursor)
{
    static uint64_t resumptions;

    if (cursor->dir->fs->config.list_ttl == 0)
        return cursor->window_offset + 1;
    /* An earlier daemon's offsets may be in use too. */
    resumptions = resumptions ?: (uint64_t)(g_get_monotonic_time() / MILLISECOND % (1 << 30));
    return ++resumptions * CURSOR_RESUMED_OFFSETS;
}

static TASK_FN void resume(struct cursor *cursor, uint64_t *offset)
{
    drop_pages(cursor);

    uint64_t to_skip = trail_find(cursor->trail, cursor->origin, *offset - 1, &cursor->start);

    cursor->window_offset = offset_to_resume_at(cursor);
    *offset = cursor->window_offset + to_skip;
    cursor->walk_knows_page = false;
    cursor->partial = true;
    cursor->turned_at = 0;
    cursor->all_fetched = !cursor->start.from;
    trail_turn(cursor->trail, &cursor->start);
    if (!cursor->all_fetched)
        begin(cursor, pager_new(cursor->dir, cursor->start.from));
}

int cursor_seek(struct cursor *cursor, uint64_t *offset)
{
    int result = 0;

    if (!node_is_linked(cursor->dir))
        return -ENOENT;
    if (!cursor->pager || *offset < cursor->window_offset || was_renamed(cursor))
        resume(cursor, offset);
    while (result == 0 && *offset >= cursor_window_end(cursor) && !cursor->all_fetched) {
        cursor->partial |= *offset > cursor_window_end(cursor);
        result = turn_page(cursor);
    }
    return result;
}

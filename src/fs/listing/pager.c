#include "fs/listing/pager.h"

#include <errno.h>

#include "fs/listing/page.h"
#include "fs/listing/source.h"
#include "fs/listing/split_policy.h"
#include "store/dirs.h"

#define SMALLEST_PAGE 32
#define BYTES_PER_ENTRY 512

/* One request: a page of the names from `start` and before `end`. NULL leaves a side open. */
struct page_slot {
    struct pager *pager;
    GList link;
    char *start;
    char *end;
    char *token;
    bool may_split;

    enum {
        SLOT_PLANNED,
        SLOT_FETCHING,
        SLOT_DONE
    } state;
    size_t entries; /* counted in the `paged_entries` of the fs */
    int64_t began;
    int64_t known_at; /* as source_list gives it */
    int result;
    struct store_page page;
};

struct pager {
    struct node *dir;
    char *prefix;
    int64_t opened_at;
    int64_t began;
    int64_t page_began;
    bool bare_dirs;

    GQueue slots; /* in the order of their names; together, all that is yet to be given */
    struct page_slot *given; /* stands for the memory of the page being read */
    size_t taken;
    size_t entries; /* the sum of its slots' */
    char *passed;   /* the last name given, if no later page can have an earlier one */
    struct split_tally tally;
    struct task_group fetches;
    struct waitq arrived;
};

/* A request for the first page of a directory, which listings opened before it began may share. */
struct first_page {
    int64_t began;
    int64_t known_at;
    struct waitq done;
    bool bare_dirs;
    bool succeeded;
    struct store_page page;
};

static void first_page_clear(void *first)
{
    store_page_clear(&((struct first_page *)first)->page);
}

static size_t entries_left(const struct fs *fs)
{
    size_t allowed = fs->config.cache_bytes / BYTES_PER_ENTRY;

    return allowed - MIN(fs->paged_entries + fs->trail_bytes / BYTES_PER_ENTRY, allowed);
}

bool pagers_overdrawn(const struct fs *fs)
{
    return fs->paged_entries > fs->config.cache_bytes / BYTES_PER_ENTRY;
}

size_t pager_bytes(const struct pager *pager)
{
    return pager->entries * BYTES_PER_ENTRY;
}

size_t pager_spare_pages(const struct fs *fs)
{
    size_t kept_for_readers = fs->config.cache_bytes / BYTES_PER_ENTRY / 2;

    return (MAX(entries_left(fs), kept_for_readers) - kept_for_readers) / STORE_FULL_PAGE;
}

static void set_entries(struct page_slot *slot, size_t entries)
{
    slot->pager->dir->fs->paged_entries += entries - slot->entries;
    slot->pager->entries += entries - slot->entries;
    slot->entries = entries;
}

/* Adds a slot behind `after`, or the first if that is NULL. */
static struct page_slot *plan(struct pager *pager, struct page_slot *after, const char *start,
                              const char *end)
{
    struct page_slot *slot = g_new(struct page_slot, 1);

    *slot = (struct page_slot){.pager = pager,
                               .link.data = slot,
                               .start = g_strdup(start),
                               .end = g_strdup(end),
                               .may_split = true};
    g_queue_insert_after_link(&pager->slots, after ? &after->link : NULL, &slot->link);
    pager->tally.requests++;
    return slot;
}

static void slot_free(struct page_slot *slot)
{
    set_entries(slot, 0);
    store_page_clear(&slot->page);
    g_free(slot->start);
    g_free(slot->end);
    g_free(slot->token);
    g_free(slot);
}

struct pager *pager_new(struct node *dir, const char *from)
{
    g_autofree char *start = *from ? node_path(dir, from) : NULL;
    struct pager *pager = g_new(struct pager, 1);

    *pager = (struct pager){.dir = dir, .prefix = node_path(dir, ""), .opened_at = node_clock()};
    plan(pager, NULL, start, NULL);
    return pager;
}

void pager_skip_markers(struct pager *pager)
{
    pager->bare_dirs = true;
}

void pager_free(struct pager *pager)
{
    pager->taken = 0; /* closes the window, so that a page that arrives now starts no other */
    task_group_cancel(&pager->fetches);
    task_group_join(&pager->fetches);
    while (pager->slots.head)
        slot_free(g_queue_pop_head_link(&pager->slots)->data);
    g_clear_pointer(&pager->given, slot_free);
    g_free(pager->prefix);
    g_free(pager->passed);
    g_free(pager);
}

static TASK_FN int list_page(struct page_slot *slot, struct store_page *page)
{
    struct store_query query = {.prefix = slot->pager->prefix,
                                .start = slot->start,
                                .end = slot->end,
                                .limit = slot->entries,
                                .token = slot->token,
                                .bare_dirs = slot->pager->bare_dirs};

    return source_list(slot->pager->dir, query, page, &slot->known_at);
}

static TASK_FN int share_first_page(struct page_slot *slot, bool *shared)
{
    struct directory *dir = slot->pager->dir->dir;
    bool leads = !dir->first_page;
    struct first_page *first =
        leads ? g_rc_box_new0(struct first_page) : g_rc_box_acquire(dir->first_page);
    int result;

    if (leads) {
        dir->first_page = first;
        first->began = node_clock();
        first->bare_dirs = slot->pager->bare_dirs;
        result = list_page(slot, &first->page);
        first->succeeded = result == 0;
        first->known_at = slot->known_at;
        dir->first_page = NULL;
        waitq_wake_all(&first->done);
    } else {
        result = waitq_wait(&first->done, FOREVER);
    }
    *shared = first->succeeded && first->began > slot->pager->opened_at;
    if (*shared) {
        slot->began = slot->pager->began = first->began;
        slot->known_at = first->known_at;
        slot->page = (struct store_page){.objects = g_ptr_array_ref(first->page.objects),
                                         .dirs = g_ptr_array_ref(first->page.dirs),
                                         .token = g_strdup(first->page.token),
                                         .bare_dirs = first->page.bare_dirs};
    }
    g_rc_box_release_full(first, first_page_clear);
    return *shared ? 0 : result;
}

static TASK_FN int fetch_page(struct page_slot *slot)
{
    bool shared = false;
    int result = 0;

    slot->began = node_clock();
    if (slot->start && !slot->pager->began)
        slot->pager->began = slot->began;
    if (slot->pager->began)
        return list_page(slot, &slot->page);
    while (result == 0 && !shared) {
        const struct first_page *pending = slot->pager->dir->dir->first_page;

        if (pending && pending->bare_dirs != slot->pager->bare_dirs) {
            slot->began = slot->pager->began = node_clock();
            return list_page(slot, &slot->page);
        }
        result = share_first_page(slot, &shared);
    }
    return result;
}

/* Replaces the token of a page with ranges. Returns false if the policy sees no gain in that. */
static bool split_rest(struct page_slot *slot, bool ordered)
{
    struct pager *pager = slot->pager;
    g_autoptr(GPtrArray) names = page_names(&slot->page);
    g_autoptr(GPtrArray) cuts =
        split_cuts(names, strlen(pager->prefix), slot->end, split_allowance(&pager->tally));

    if (cuts->len == 0)
        return false;

    const char *resume = ordered ? names->pdata[names->len - 1] : slot->start;
    struct page_slot *last = plan(pager, slot, resume, cuts->pdata[0]);

    last->may_split = ordered;
    page_clip(&slot->page, NULL, ordered ? last->start : "");
    for (unsigned i = 0; i < cuts->len; i++)
        last =
            plan(pager, last, cuts->pdata[i], i + 1 < cuts->len ? cuts->pdata[i + 1] : slot->end);
    return true;
}

/* Folders may come on later pages than the objects around them. Where there are folders, a range
 * is therefore either followed to its last page or listed again from its start, in pieces. */
static void plan_rest(struct page_slot *slot)
{
    struct pager *pager = slot->pager;
    bool ordered = !store_has_folders(pager->dir->fs->store);

    if (slot->may_split && pager_spare_pages(pager->dir->fs) > 1 && split_rest(slot, ordered))
        return;

    struct page_slot *next = plan(pager, slot, slot->start, slot->end);

    next->token = g_strdup(slot->page.token);
    next->may_split = ordered;
}

static void fill_window(struct pager *pager);

static TASK_FN int fetch(void *arg)
{
    struct page_slot *slot = arg;
    struct pager *pager = slot->pager;

    slot->result = fetch_page(slot);
    slot->state = SLOT_DONE;
    if (slot->result == 0) {
        size_t length = page_length(&slot->page);

        set_entries(slot, MAX(length, page_footprint(&slot->page) / BYTES_PER_ENTRY));
        pager->tally.entries += length;
        pager->tally.fullest_page = MAX(pager->tally.fullest_page, length);
        if (slot->page.token)
            plan_rest(slot);
        fill_window(pager);
    }
    waitq_wake_all(&pager->arrived);
    return 0;
}

/* Pages shrink as directories are opened, so that any number of them stays within the limit. */
static void start(struct page_slot *slot)
{
    if (slot->state != SLOT_PLANNED)
        return;
    set_entries(slot,
                CLAMP(entries_left(slot->pager->dir->fs) / 4, SMALLEST_PAGE, STORE_FULL_PAGE));
    slot->state = SLOT_FETCHING;
    task_group_spawn(&slot->pager->fetches, fetch, slot);
}

static void fill_window(struct pager *pager)
{
    unsigned window = split_window(pager->taken);

    for (GList *link = pager->slots.head; link && window > 0; link = link->next, window--)
        if (!link->prev || pager_spare_pages(pager->dir->fs) > 0)
            start(link->data);
}

int pager_peek(struct pager *pager, const struct store_page **page)
{
    struct page_slot *slot = g_queue_peek_head(&pager->slots);

    start(slot);
    while (slot->state != SLOT_DONE)
        if (waitq_wait(&pager->arrived, FOREVER) < 0)
            return -ECANCELED;
    if (slot->result < 0) {
        set_entries(slot, 0);
        slot->state = SLOT_PLANNED;
    }
    pager->page_began = slot->known_at ?: slot->began;
    if (slot->known_at)
        pager->began = MIN(pager->began, slot->known_at);
    *page = &slot->page;
    return slot->result;
}

static void note_passed(struct pager *pager, const struct store_page *page)
{
    g_autofree char *earlier = pager->passed;

    pager->passed = g_strdup(page_last_name(page, earlier ?: pager->prefix));
}

int pager_next(struct pager *pager, struct store_page *page)
{
    const struct store_page *next;
    int result = pager_peek(pager, &next);

    if (result < 0)
        return result;
    g_clear_pointer(&pager->given, slot_free);
    pager->given = g_queue_pop_head_link(&pager->slots)->data;
    *page = *next;
    pager->given->page = (struct store_page){0};
    /* The last page of a range is not the last of the listing. */
    if (pager->slots.head && !page->token)
        page->token = g_strdup("");
    if (!store_has_folders(pager->dir->fs->store))
        note_passed(pager, page);
    pager->taken++;
    fill_window(pager);
    return 0;
}

const char *pager_rest_begins_at(const struct pager *pager)
{
    const struct page_slot *next = pager->slots.head->data;
    const char *name = g_strcmp0(pager->passed, next->start) > 0 ? pager->passed : next->start;

    return name ? name + strlen(pager->prefix) : "";
}

const char *pager_prefix(const struct pager *pager)
{
    return pager->prefix;
}

int64_t pager_began(const struct pager *pager)
{
    return pager->began;
}

int64_t pager_page_began(const struct pager *pager)
{
    return pager->page_began;
}

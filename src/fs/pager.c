#include "fs/pager.h"

#include <errno.h>

#include "fs/growth.h"

#define FULL_PAGE 1000
#define SMALLEST_PAGE 32
/* An entry in the page being read, and another in the page ahead. */
#define BYTES_PER_ENTRY 1024

struct pager {
    struct node *dir;
    char *prefix;
    int64_t opened_at;
    int64_t began;
    unsigned page_size; /* counted in the `paged_entries` of the fs */
    char *token;        /* of the last page given; NULL before the first */

    struct task_group ahead;
    bool fetching;
    struct store_page next;
};

/* A request for the first page of a directory, which listings opened before it began may share. */
struct first_page {
    int64_t began;
    struct waitq done;
    bool succeeded;
    struct store_page page;
};

static void first_page_clear(void *first)
{
    store_page_clear(&((struct first_page *)first)->page);
}

static void set_page_size(struct pager *pager, unsigned size)
{
    pager->dir->fs->paged_entries -= pager->page_size;
    pager->dir->fs->paged_entries += size;
    pager->page_size = size;
}

/* Pages shrink as directories are opened, so that any number of them stays within the limit. */
static unsigned choose_page_size(struct pager *pager)
{
    const struct fs *fs = pager->dir->fs;
    size_t allowed = fs->config.cache_bytes / BYTES_PER_ENTRY;
    size_t left = allowed - MIN(fs->paged_entries - pager->page_size, allowed);

    set_page_size(pager, CLAMP(left / 2, SMALLEST_PAGE, FULL_PAGE));
    return pager->page_size;
}

struct pager *pager_new(struct node *dir)
{
    struct pager *pager = g_new(struct pager, 1);

    *pager = (struct pager){.dir = dir, .prefix = node_path(dir, ""), .opened_at = node_clock()};
    return pager;
}

void pager_free(struct pager *pager)
{
    task_group_cancel(&pager->ahead);
    task_group_join(&pager->ahead);
    set_page_size(pager, 0);
    store_page_clear(&pager->next);
    g_free(pager->token);
    g_free(pager->prefix);
    g_free(pager);
}

static TASK_FN int list_page(struct pager *pager, struct store_page *page)
{
    struct store_query query = {
        .prefix = pager->prefix, .limit = choose_page_size(pager), .token = pager->token};
    struct store *store = pager->dir->fs->store;
    int result = store_list(store, &query, page);

    if (result == 0 && (result = growth_size_page(store, page)) < 0) {
        store_page_clear(page);
        *page = (struct store_page){0};
    }
    return result;
}

static TASK_FN int share_first_page(struct pager *pager, struct store_page *page, bool *shared)
{
    struct directory *dir = pager->dir->dir;
    bool leads = !dir->first_page;
    struct first_page *first =
        leads ? g_rc_box_new0(struct first_page) : g_rc_box_acquire(dir->first_page);
    int result;

    if (leads) {
        dir->first_page = first;
        first->began = node_clock();
        result = list_page(pager, &first->page);
        first->succeeded = result == 0;
        dir->first_page = NULL;
        waitq_wake_all(&first->done);
    } else {
        result = waitq_wait(&first->done, FOREVER);
    }
    *shared = first->succeeded && first->began > pager->opened_at;
    if (*shared) {
        pager->began = first->began;
        *page = (struct store_page){.objects = g_ptr_array_ref(first->page.objects),
                                    .dirs = g_ptr_array_ref(first->page.dirs),
                                    .token = g_strdup(first->page.token)};
    }
    g_rc_box_release_full(first, first_page_clear);
    return *shared ? 0 : result;
}

static TASK_FN int fetch_page(struct pager *pager, struct store_page *page)
{
    bool shared = false;
    int result = 0;

    if (pager->token)
        return list_page(pager, page);
    while (result == 0 && !shared)
        result = share_first_page(pager, page, &shared);
    return result;
}

static TASK_FN int fetch_ahead(void *arg)
{
    struct pager *pager = arg;
    struct store_page page;
    int result = list_page(pager, &page);

    if (result == 0)
        pager->next = page;
    return result;
}

static TASK_FN int take_page(struct pager *pager, struct store_page *page)
{
    if (!pager->fetching)
        return fetch_page(pager, page);

    int result = task_group_join(&pager->ahead);

    pager->ahead.error = 0;
    pager->fetching = false;
    *page = pager->next;
    pager->next = (struct store_page){0};
    return result;
}

int pager_next(struct pager *pager, struct store_page *page)
{
    int result = take_page(pager, page);

    if (result == 0 && !page->token)
        set_page_size(pager, MIN(page->objects->len + page->dirs->len, pager->page_size));
    if (result < 0 || !page->token)
        return result;
    g_free(pager->token);
    pager->token = g_strdup(page->token);
    pager->fetching = true;
    task_group_spawn(&pager->ahead, fetch_ahead, pager);
    return 0;
}

const char *pager_prefix(const struct pager *pager)
{
    return pager->prefix;
}

int64_t pager_began(const struct pager *pager)
{
    return pager->began;
}

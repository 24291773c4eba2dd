#include "fs/dir/markers.h"

#include "fs/listing/listing.h"
#include "store/dirs.h"
#include "store/scan.h"

/* The markers of so many take about as long as one more request would. */
#define FEW_FOLDERS 50
/* Of the metadata share: a sixteenth, for a page of entries of 1 KiB. */
#define BYTES_PER_ENTRY (16 * KIB)
#define SMALLEST_PAGE 32

bool markers_may_be_slow(const struct node *dir)
{
    return store_has_folders(dir->fs->store) && !dir->dir->few_folders;
}

void markers_note_page(struct node *dir, const struct store_page *page, bool is_first)
{
    dir->dir->few_folders = is_first && !page->token && page->dirs->len <= FEW_FOLDERS;
}

static void learn_dirs(struct node *dir, const char *prefix, const struct store_page *page,
                       int64_t began)
{
    g_autoptr(GPtrArray) entries = listed_dirs(page, prefix, true);

    for (unsigned i = 0; i < entries->len; i++) {
        struct listed *listed = entries->pdata[i];
        AUTO(node) known = node_child(dir, listed->name);

        /* A folder may come on a later page than its marker. */
        if (!listed->object && known && !node_lacks_marker(known))
            continue;
        listed->began = began;

        struct node *node = listed_learn(dir, listed);

        if (node)
            node_unref(node);
    }
}

/* Objects say nothing of that, since folders may come on later pages. */
static bool has_passed(const struct store_page *page, const char *folder)
{
    return page->dirs->len > 0 && strcmp(page->dirs->pdata[page->dirs->len - 1], folder) >= 0;
}

static TASK_FN void list_up_to(struct node *dir, const struct node *child)
{
    g_autofree char *prefix = node_path(dir, "");
    g_autofree char *start = node_path(dir, child->dir->markers_from);
    g_autofree char *wanted = g_strconcat(prefix, child->name, "/", NULL);
    size_t room = dir->fs->config.cache_bytes / BYTES_PER_ENTRY;
    struct scan scan = {.store = dir->fs->store,
                        .query = {.prefix = prefix,
                                  .start = start,
                                  .limit = CLAMP(room, SMALLEST_PAGE, STORE_FULL_PAGE)}};

    for (int64_t began = node_clock(); scan_next(&scan); began = node_clock()) {
        /* The server need not hold folders to the range, and those outside it have no markers. */
        page_clip(&scan.page, start, NULL);
        learn_dirs(dir, prefix, &scan.page, began);
        if (!node_lacks_marker(child) || has_passed(&scan.page, wanted))
            break;
    }
    scan_end(&scan);
}

void markers_fetch(struct node *dir, const struct node *child)
{
    while (dir->dir->listing_markers && node_lacks_marker(child))
        if (waitq_wait(&dir->fs->news, FOREVER) < 0)
            return;
    if (!node_lacks_marker(child) || child->parent != dir)
        return;
    dir->dir->listing_markers = true;
    list_up_to(dir, child);
    dir->dir->listing_markers = false;
    waitq_wake_all(&dir->fs->news);
}

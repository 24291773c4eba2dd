#include "fs/node/growth.h"

#include <errno.h>
#include <fcntl.h>

#include "fs/node/claim.h"
#include "fs/node/open_file.h"
#include "store/append.h"
#include "store/object_size.h"
#include "write/upload/upload.h"

#define MEASURES_AT_ONCE 32
#define FOLLOW_INTERVAL SECOND
#define LONGEST_REOPENING (5 * SECOND)

struct sizing {
    struct store *store;
    struct object **slot;
};

static void replace(struct object **slot, struct object *object)
{
    object_unref(*slot);
    *slot = object;
}

static bool trust_closed_size(struct object **slot)
{
    const char *text = pairs_get((*slot)->metadata, KEY_CLOSED_SIZE);
    guint64 size;

    if (!text || !g_ascii_string_to_unsigned(text, 10, (*slot)->size, STORE_SIZE_MAX, &size, NULL))
        return false;
    replace(slot, object_at_size(*slot, size));
    return true;
}

static TASK_FN int measure_listed(void *arg)
{
    g_autofree struct sizing *sizing = arg;
    struct object *found = NULL;
    int result = store_measure(sizing->store, *sizing->slot, &found);

    if (result == -ESTALE)
        result = store_stat(sizing->store, (*sizing->slot)->name, &found);
    if (result == 0 || result == -ENOENT)
        replace(sizing->slot, found);
    /* A file that may not be read cannot be copied short either. */
    return result == -ENOENT || result == -EACCES ? 0 : result;
}

static void drop_gaps(GPtrArray *objects)
{
    for (unsigned i = objects->len; i-- > 0;)
        if (!objects->pdata[i])
            g_ptr_array_steal_index(objects, i);
}

int growth_size_page(struct store *store, struct store_page *page)
{
    struct task_group measures = {.limit = MEASURES_AT_ONCE};

    for (unsigned i = 0; i < page->objects->len && measures.error == 0; i++) {
        struct sizing sizing = {store, (struct object **)&page->objects->pdata[i]};
        const struct object *object = *sizing.slot;

        if (object->unfinalized && !g_str_has_suffix(object->name, "/") &&
            !trust_closed_size(sizing.slot))
            task_group_spawn_in_turn(&measures, measure_listed, g_memdup2(&sizing, sizeof sizing));
    }

    int result = task_group_join(&measures);

    drop_gaps(page->objects);
    return result;
}

static bool is_unfinalized(const struct node *node)
{
    return node->kind == NODE_FILE && node->object && node->object->unfinalized &&
           node_is_linked(node);
}

static bool has_writer(const struct node *node)
{
    return node->file && node->file->writers > 0;
}

bool growth_is_possible(const struct node *node)
{
    return is_unfinalized(node) && !has_writer(node);
}

static void adopt_size(struct node *node, const struct object *measured)
{
    if (node->file)
        draft_grow(node->file->draft, measured);
    node_update(node, measured);
    node->modified = node->changed = (struct timespec){0};
    node->size_is_news = true;
}

/* A writer here would write over what another has added, so to it that is a replacement. */
static TASK_FN int measure(struct node *node)
{
    AUTO(object) measured = NULL;
    /* A measure never goes below what it is told, and a recorded size may be wrong. */
    AUTO(object) least = object_at_size(node->object, node->file ? node->object->size : 0);
    int64_t began = node_clock();
    int result = store_measure(node->fs->store, least, &measured);

    if (result == 0 && measured->size != node->object->size) {
        if (has_writer(node) || measured->size < node->object->size)
            result = -ESTALE;
        else
            adopt_size(node, measured);
    }
    if (result == 0)
        node->measured_at = began;
    if (result == -ESTALE)
        node_detach(node);
    return result;
}

static void expect_reopening(const struct node *node, pid_t thread, int64_t arrived)
{
    struct fs *fs = node->fs;

    fs->reopenings[fs->reopenings_seen++ % MOST_REOPENINGS] =
        (struct reopening){thread, g_str_hash(node->name), arrived};
}

/* Whether the open repeats one that has just sent the kernel for the size. To measure again would
 * find a busy file longer still, and the kernel does not try a third time. */
static bool take_reopening(const struct node *node, pid_t thread)
{
    for (size_t i = 0; i < MOST_REOPENINGS; i++) {
        struct reopening *reopening = &node->fs->reopenings[i];
        int64_t since = reopening->since;

        if (since && reopening->thread == thread && ttl_left(since, LONGEST_REOPENING) > 0 &&
            reopening->name_hash == g_str_hash(node->name)) {
            reopening->since = 0;
            return MAX(node->measured_at, node->known_at) > since;
        }
    }
    return false;
}

int growth_check_on_open(struct node *node, int flags, pid_t thread, int64_t arrived)
{
    bool is_due = is_unfinalized(node) && !take_reopening(node, thread) && !file_is_dirty(node) &&
                  node->measured_at < arrived;
    int result = is_due ? measure(node) : 0;
    bool keeps_and_writes = (flags & O_ACCMODE) != O_RDONLY && !(flags & O_TRUNC);

    /* The kernel appends at the size that it last heard of. */
    if (result == 0 && keeps_and_writes && node->size_is_news)
        result = -ESTALE;
    if (result == -ESTALE && is_due)
        expect_reopening(node, thread, arrived);
    return result;
}

static bool is_due_to_follow(const struct node *node)
{
    return growth_is_possible(node) && node->file &&
           ttl_left(node->measured_at, FOLLOW_INTERVAL) == 0;
}

int growth_follow(struct node *node)
{
    CLAIM(claim);

    if (!is_due_to_follow(node))
        return 0;
    claim_node(&claim, node);

    int result = is_due_to_follow(node) ? measure(node) : 0;

    return result == -ESTALE ? 0 : result;
}

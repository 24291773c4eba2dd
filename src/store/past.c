/* A bucket as it was at one instant, worked out from listings of versions. */
#include <errno.h>

#include "store/backend.h"
#include "store/history.h"

#define PROBES_AT_ONCE 16
#define PROBE_PAGE 16

/* The first version under the query's prefix that was live; with `exactly`, only of that name. */
static TASK_FN int find_live(struct store *store, const char *prefix, bool exactly,
                             struct past_version **found)
{
    HISTORY(history, store, false, .prefix = prefix, .recursive = !exactly, .limit = PROBE_PAGE);

    while (history_next(&history)) {
        for (unsigned i = 0; i < history.page.versions->len; i++) {
            const struct past_version *version = history.page.versions->pdata[i];

            if (exactly && !g_str_equal(version->object->name, prefix))
                return -ENOENT;
            if (past_version_was_live(version, store->instant)) {
                *found = past_version_copy(version);
                return 0;
            }
        }
        if (exactly && history.page.dirs->len > 0)
            return -ENOENT;
    }
    return history.result ?: -ENOENT;
}

int past_stat(struct store *store, const char *name, struct object **object)
{
    AUTO(past_version) version = NULL;

    return find_live(store, name, true, &version) ?: store_describe_version(store, version, object);
}

static bool is_in_range(const struct store_query *query, const char *name)
{
    return (!query->start || strcmp(name, query->start) >= 0) &&
           (!query->end || strcmp(name, query->end) < 0);
}

struct dir_probe {
    struct store *store;
    const char *dir;
    struct past_version *first;
};

static TASK_FN int probe_dir(void *arg)
{
    struct dir_probe *probe = arg;
    int result = find_live(probe->store, probe->dir, false, &probe->first);

    return result == -ENOENT ? 0 : result;
}

/* Directories come with no times, so each is looked into. A marker sorts before all else there. */
static TASK_FN int add_dirs(struct store *store, const struct store_query *query,
                            const GPtrArray *dirs, struct store_page *page)
{
    g_autofree struct dir_probe *probes = g_new0(struct dir_probe, dirs->len);
    struct task_group group = {.limit = PROBES_AT_ONCE};

    for (unsigned i = 0; i < dirs->len && group.error == 0; i++) {
        probes[i] = (struct dir_probe){store, dirs->pdata[i]};
        if (is_in_range(query, dirs->pdata[i]))
            task_group_spawn_in_turn(&group, probe_dir, &probes[i]);
    }

    int result = task_group_join(&group);

    for (unsigned i = 0; i < dirs->len; i++) {
        AUTO(past_version) first = probes[i].first;

        if (first)
            g_ptr_array_add(page->dirs, g_strdup(probes[i].dir));
        if (first && !page->bare_dirs && g_str_equal(first->object->name, probes[i].dir))
            g_ptr_array_add(page->objects, object_ref(first->object));
    }
    return result;
}

static bool has_passed(const struct history_page *page, const char *end)
{
    const struct past_version *last =
        page->versions->len ? page->versions->pdata[page->versions->len - 1] : NULL;

    return end &&
           ((last && strcmp(last->object->name, end) >= 0) ||
            (page->dirs->len > 0 && strcmp(page->dirs->pdata[page->dirs->len - 1], end) >= 0));
}

int past_list(struct store *store, const struct store_query *query, struct store_page *page)
{
    __attribute__((cleanup(history_end))) struct history history = {store, *query};

    /* A probe that has met only other times has a long way to go. */
    if (query->token && query->limit <= PROBE_PAGE)
        history.query.limit = 0;
    if (!history_next(&history))
        return history.result;
    *page = (struct store_page){
        .objects = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref),
        .dirs = g_ptr_array_new_with_free_func(g_free),
        .token = has_passed(&history.page, query->end) ? NULL : g_strdup(history.page.token),
        .bare_dirs = store_lists_bare_names(store)};
    for (unsigned i = 0; i < history.page.versions->len; i++) {
        const struct past_version *version = history.page.versions->pdata[i];

        if (past_version_was_live(version, store->instant) &&
            is_in_range(query, version->object->name))
            g_ptr_array_add(page->objects, object_ref(version->object));
    }

    int result = add_dirs(store, query, history.page.dirs, page);

    g_ptr_array_sort(page->objects, object_compare_names);
    if (result < 0)
        store_page_clear(page);
    return result;
}

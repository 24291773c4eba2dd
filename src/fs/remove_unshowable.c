#include "fs/remove_unshowable.h"

#include <errno.h>

#include "base/log.h"
#include "fs/listing/entries.h"
#include "store/change.h"
#include "store/dirs.h"
#include "store/scan.h"

#define DELETIONS_IN_FLIGHT 32

/* What a directory holds directly. */
struct holdings {
    GPtrArray *files; /* struct object * */
    GPtrArray *dirs;  /* char *, whole names */
};

struct deletion {
    struct store *store;
    struct object *object;
};

static bool is_showable(const char *prefix, const char *path)
{
    g_autofree char *name = g_strdup(path + strlen(prefix));

    name[strcspn(name, "/")] = '\0';
    return name_is_showable(name);
}

static int add_page(struct holdings *holdings, const struct store_page *page, const char *prefix)
{
    for (unsigned i = 0; i < page->dirs->len; i++) {
        const char *dir = page->dirs->pdata[i];

        if (g_str_equal(dir, prefix))
            continue;
        if (is_showable(prefix, dir))
            return -ENOTEMPTY;
        g_ptr_array_add(holdings->dirs, g_strdup(dir));
    }
    for (unsigned i = 0; i < page->objects->len; i++) {
        const struct object *object = page->objects->pdata[i];

        if (is_showable(prefix, object->name))
            return -ENOTEMPTY;
        if (!g_str_has_suffix(object->name, "/"))
            g_ptr_array_add(holdings->files, object_ref(object));
    }
    return 0;
}

static TASK_FN int survey(struct store *store, const char *prefix, struct holdings *holdings)
{
    SCAN(scan, store, .prefix = prefix);
    int result = 0;

    while (result == 0 && scan_next(&scan))
        result = add_page(holdings, &scan.page, prefix);
    return result ?: scan.result;
}

static TASK_FN int delete_object(void *arg)
{
    g_autofree struct deletion *deletion = arg;
    AUTO(object) object = deletion->object;
    int result = store_delete(deletion->store, object);

    if (result == 0)
        log_info("Deleted %s, which no path can reach, with its directory.", object->name);
    return result;
}

static TASK_FN int delete_objects(struct store *store, const GPtrArray *objects)
{
    struct task_group group = {.limit = DELETIONS_IN_FLIGHT};

    for (unsigned i = 0; i < objects->len && group.error == 0; i++) {
        struct deletion *deletion = g_new(struct deletion, 1);

        *deletion = (struct deletion){store, object_ref(objects->pdata[i])};
        task_group_spawn_in_turn(&group, delete_object, deletion);
    }
    return task_group_join(&group);
}

static TASK_FN int delete_objects_under(struct store *store, const char *prefix)
{
    SCAN(scan, store, .prefix = prefix, .recursive = true);
    int result = 0;

    while (result == 0 && scan_next(&scan))
        result = delete_objects(store, scan.page.objects);
    return result ?: scan.result;
}

static TASK_FN int add_subfolders(struct store *store, const char *prefix, GPtrArray *folders)
{
    SCAN(scan, store, .prefix = prefix);

    while (scan_next(&scan))
        for (unsigned i = 0; i < scan.page.dirs->len; i++)
            if (!g_str_equal(scan.page.dirs->pdata[i], prefix))
                g_ptr_array_add(folders, g_strdup(scan.page.dirs->pdata[i]));
    return scan.result;
}

/* Adds those beneath them to `folders`, and removes the deepest first. */
static TASK_FN int remove_folders(struct store *store, GPtrArray *folders)
{
    int result = 0;

    for (unsigned i = 0; i < folders->len && result == 0; i++)
        result = add_subfolders(store, folders->pdata[i], folders);
    for (unsigned i = folders->len; i-- > 0 && result == 0;)
        result = store_remove_dir(store, folders->pdata[i], NULL);
    return result;
}

int remove_unshowable(struct store *store, const char *prefix)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref);
    g_autoptr(GPtrArray) dirs = g_ptr_array_new_with_free_func(g_free);
    int result =
        survey(store, prefix, &(struct holdings){files, dirs}) ?: delete_objects(store, files);

    for (unsigned i = 0; i < dirs->len && result == 0; i++)
        result = delete_objects_under(store, dirs->pdata[i]);
    return result == 0 && store_has_folders(store) ? remove_folders(store, dirs) : result;
}

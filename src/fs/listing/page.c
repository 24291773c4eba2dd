#include "fs/listing/page.h"

#include "base/compare.h"

size_t page_length(const struct store_page *page)
{
    return page->objects->len + page->dirs->len;
}

size_t page_footprint(const struct store_page *page)
{
    size_t bytes = 0;

    for (unsigned i = 0; i < page->objects->len; i++)
        bytes += object_footprint(page->objects->pdata[i]);
    return bytes;
}

const char *page_last_name(const struct store_page *page, const char *otherwise)
{
    const char *last = page->dirs->len ? page->dirs->pdata[page->dirs->len - 1] : otherwise;
    const struct object *object =
        page->objects->len ? page->objects->pdata[page->objects->len - 1] : NULL;

    return object && strcmp(object->name, last) > 0 ? object->name : last;
}

GPtrArray *page_names(const struct store_page *page)
{
    GPtrArray *names = g_ptr_array_sized_new(page_length(page));

    for (unsigned i = 0; i < page->objects->len; i++)
        g_ptr_array_add(names, (char *)((struct object *)page->objects->pdata[i])->name);
    g_ptr_array_extend(names, page->dirs, NULL, NULL);
    g_ptr_array_sort(names, compare_strings);
    return names;
}

static bool is_between(const char *name, const char *start, const char *end)
{
    return (!start || strcmp(name, start) >= 0) && (!end || strcmp(name, end) < 0);
}

void page_clip(struct store_page *page, const char *start, const char *end)
{
    g_autoptr(GPtrArray) objects = page->objects;
    g_autoptr(GPtrArray) dirs = page->dirs;

    page->objects = g_ptr_array_new_full(objects->len, (GDestroyNotify)object_unref);
    page->dirs = g_ptr_array_new_full(dirs->len, g_free);
    for (unsigned i = 0; i < objects->len; i++)
        if (is_between(((struct object *)objects->pdata[i])->name, start, end))
            g_ptr_array_add(page->objects, object_ref(objects->pdata[i]));
    for (unsigned i = 0; i < dirs->len; i++)
        if (is_between(dirs->pdata[i], start, end))
            g_ptr_array_add(page->dirs, g_strdup(dirs->pdata[i]));
}

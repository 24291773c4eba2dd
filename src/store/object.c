#include "store/object.h"

#include <stddef.h>

/* A million may be cached, so the header is half the size of GLib's counted box. */
struct counted {
    uint32_t references;
    uint32_t footprint;
    GBytes *read_notes;
    struct object object;
    const char *slots[]; /* both lists, followed by every string */
};

/* What malloc adds to a block, rounding included. */
#define ALLOCATOR_OVERHEAD 16

/* Where the next list and the next string go. */
struct packer {
    const char **slot;
    char *text;
};

static struct counted *counted_of(const struct object *object)
{
    return (struct counted *)((char *)object - offsetof(struct counted, object));
}

/* Returns the slots that a copy of `list` takes, and adds the bytes of its strings to `text`. */
static size_t measure_pairs(pairs list, size_t *text)
{
    size_t count = 0;

    while (list && list[count])
        *text += strlen(list[count++]) + 1;
    return count > 0 ? count + 1 : 0;
}

static const char *copy_string(struct packer *packer, const char *string)
{
    char *copy = packer->text;

    packer->text = g_stpcpy(copy, string) + 1;
    return copy;
}

static pairs copy_pairs(struct packer *packer, pairs list)
{
    pairs copy = packer->slot;

    if (!list || !*list)
        return NULL;
    while (*list)
        *packer->slot++ = copy_string(packer, *list++);
    *packer->slot++ = NULL;
    return copy;
}

struct object *object_new(const struct object *model)
{
    size_t text = strlen(model->name) + 1;
    size_t slots = measure_pairs(model->metadata, &text);

    slots += measure_pairs(model->properties, &text);

    size_t size = sizeof(struct counted) + slots * sizeof(char *) + text;
    struct counted *counted = g_malloc(size);
    struct packer packer = {counted->slots, (char *)(counted->slots + slots)};

    counted->references = 1;
    counted->read_notes = NULL;
    counted->footprint = size + ALLOCATOR_OVERHEAD;
    counted->object = *model;
    counted->object.name = copy_string(&packer, model->name);
    counted->object.metadata = copy_pairs(&packer, model->metadata);
    counted->object.properties = copy_pairs(&packer, model->properties);
    return &counted->object;
}

struct object *object_renamed(const struct object *object, const char *name)
{
    struct object model = *object;

    model.name = name;
    return object_new(&model);
}

struct object *object_ref(const struct object *object)
{
    struct counted *counted = counted_of(object);

    counted->references++;
    return &counted->object;
}

void object_unref(struct object *object)
{
    if (!object || --counted_of(object)->references > 0)
        return;
    g_bytes_unref(counted_of(object)->read_notes);
    g_free(counted_of(object));
}

struct version object_version(const struct object *object)
{
    return object ? object->version : (struct version){0};
}

bool object_same_version(const struct object *a, const struct object *b)
{
    return a && b && version_equal(a->version, b->version);
}

bool object_same_metadata(const struct object *a, const struct object *b)
{
    return version_equal(a->metadata_version, b->metadata_version);
}

bool object_same_content(const struct object *a, const struct object *b)
{
    bool comparable = object_same_version(a, b) || (a->has_crc32c && b->has_crc32c);

    return comparable && a->size == b->size && a->crc32c == b->crc32c;
}

GBytes **object_read_notes(const struct object *object)
{
    return &counted_of(object)->read_notes;
}

size_t object_footprint(const struct object *object)
{
    return counted_of(object)->footprint;
}

const char *pairs_get(pairs list, const char *key)
{
    for (; list && *list; list += 2)
        if (g_str_equal(list[0], key))
            return list[1];
    return NULL;
}

int object_compare_names(const void *a, const void *b)
{
    return strcmp((*(struct object *const *)a)->name, (*(struct object *const *)b)->name);
}

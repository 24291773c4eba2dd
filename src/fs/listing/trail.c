#include "fs/listing/trail.h"

/* The kernel may be at the end of one page when the next has been added. */
#define PAGES_ALWAYS_KEPT 2

/* The entries of one page. */
struct stretch {
    uint64_t first;
    unsigned count;
    struct bookmark before;
    char *later;
    /* For each entry: whether it has an object, how many bytes its name shares with the one
     * before, and the rest of the name with its NUL. NULL once forgotten. */
    GBytes *names;
};

struct trail {
    size_t *used;
    size_t allowed;
    GPtrArray *stretches;
    unsigned forgotten; /* so many stretches, from the first, have lost their names */
    struct bookmark end;
};

void bookmark_clear(struct bookmark *mark)
{
    g_free(mark->last[false]);
    g_free(mark->last[true]);
    g_free(mark->from);
    *mark = (struct bookmark){0};
}

static struct bookmark bookmark_copy(const struct bookmark *mark)
{
    return (struct bookmark){.last = {g_strdup(mark->last[false]), g_strdup(mark->last[true])},
                             .from = g_strdup(mark->from)};
}

static void replace_text(char **text, const char *with)
{
    g_free(*text);
    *text = g_strdup(with);
}

static bool is_up_to(const char *name, const char *last)
{
    return last && listed_compare(name, last) <= 0;
}

void bookmark_drop_given(const struct bookmark *mark, bool in_step, GPtrArray *entries)
{
    for (unsigned i = entries->len; i-- > 0;) {
        const struct listed *entry = entries->pdata[i];
        bool has_object = entry->object != NULL;

        if (is_up_to(entry->name, mark->last[has_object]) ||
            (in_step && is_up_to(entry->name, mark->last[!has_object])))
            g_ptr_array_remove_index(entries, i);
    }
}

static void forget_names(struct trail *trail, struct stretch *stretch)
{
    *trail->used -= g_bytes_get_size(stretch->names);
    g_clear_pointer(&stretch->names, g_bytes_unref);
}

static void stretch_free(void *arg)
{
    struct stretch *stretch = arg;

    bookmark_clear(&stretch->before);
    g_free(stretch->later);
    g_free(stretch);
}

struct trail *trail_new(size_t *used, size_t allowed)
{
    struct trail *trail = g_new(struct trail, 1);

    *trail = (struct trail){.used = used,
                            .allowed = allowed,
                            .stretches = g_ptr_array_new_with_free_func(stretch_free),
                            .end.from = g_strdup("")};
    return trail;
}

void trail_free(struct trail *trail)
{
    while (trail->forgotten < trail->stretches->len)
        forget_names(trail, trail->stretches->pdata[trail->forgotten++]);
    g_ptr_array_unref(trail->stretches);
    bookmark_clear(&trail->end);
    g_free(trail);
}

void trail_turn(struct trail *trail, const struct bookmark *mark)
{
    bookmark_clear(&trail->end);
    trail->end = bookmark_copy(mark);
}

static GBytes *compress_names(const GPtrArray *entries)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    const char *previous = "";

    for (unsigned i = 0; i < entries->len; i++) {
        const struct listed *entry = entries->pdata[i];
        guchar shared = 0;

        while (shared < UCHAR_MAX && previous[shared] && previous[shared] == entry->name[shared])
            shared++;
        g_string_append_c(packed, entry->object != NULL);
        g_string_append_c(packed, (char)shared);
        g_string_append_c(g_string_append(packed, entry->name + shared), '\0');
        previous = entry->name;
    }
    return g_bytes_new(packed->str, packed->len);
}

/* A file is listed under its plain name, which may sort before names that were shown earlier. */
static void include_name(struct bookmark *mark, const char *name)
{
    g_autofree char *plain =
        g_strndup(name, strlen(name) - g_str_has_suffix(name, SHADOWED_SUFFIX));

    if (!mark->from || strcmp(plain, mark->from) < 0)
        replace_text(&mark->from, plain);
}

/* The place after `given` entries of a stretch that has its names. */
static struct bookmark place_in(const struct stretch *stretch, unsigned given)
{
    struct bookmark mark = bookmark_copy(&stretch->before);
    const char *packed = g_bytes_get_data(stretch->names, NULL);
    char name[LONGEST_NAME + 1];

    replace_text(&mark.from, stretch->later);
    for (unsigned i = 0; i < stretch->count; i++) {
        bool has_object = *packed++;
        guchar shared = *packed++;

        packed += g_strlcpy(name + shared, packed, sizeof name - shared) + 1;
        if (i < given)
            replace_text(&mark.last[has_object], name);
        else
            include_name(&mark, name);
    }
    return mark;
}

static void advance(struct bookmark *mark, const GPtrArray *entries, const char *later)
{
    const char *last[2] = {0};

    for (unsigned i = 0; i < entries->len; i++) {
        const struct listed *entry = entries->pdata[i];

        last[entry->object != NULL] = entry->name;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(last); i++)
        if (last[i])
            replace_text(&mark->last[i], last[i]);
    replace_text(&mark->from, later);
}

void trail_add(struct trail *trail, uint64_t first, const GPtrArray *entries, const char *later)
{
    if (entries->len == 0)
        return;

    struct stretch *stretch = g_new(struct stretch, 1);

    *stretch = (struct stretch){.first = first,
                                .count = entries->len,
                                .before = bookmark_copy(&trail->end),
                                .later = g_strdup(later),
                                .names = compress_names(entries)};
    g_ptr_array_add(trail->stretches, stretch);
    advance(&trail->end, entries, later);
    *trail->used += g_bytes_get_size(stretch->names);
    while (*trail->used > trail->allowed &&
           trail->forgotten + PAGES_ALWAYS_KEPT < trail->stretches->len)
        forget_names(trail, trail->stretches->pdata[trail->forgotten++]);
}

uint64_t trail_find(const struct trail *trail, uint64_t origin, uint64_t offset,
                    struct bookmark *mark)
{
    for (unsigned i = trail->stretches->len; i-- > 0;) {
        const struct stretch *stretch = trail->stretches->pdata[i];

        if (stretch->first > offset)
            continue;

        uint64_t passed = offset + 1 - stretch->first;
        unsigned known = stretch->names ? MIN(passed, stretch->count) : 0;

        *mark = stretch->names ? place_in(stretch, known) : bookmark_copy(&stretch->before);
        return passed - known;
    }
    *mark = (struct bookmark){.from = g_strdup("")};
    return offset + 1 - origin;
}

static void pack_bookmark(struct pack *pack, struct bookmark *mark)
{
    pack_owned_text(pack, &mark->last[false]);
    pack_owned_text(pack, &mark->last[true]);
    pack_owned_text(pack, &mark->from);
}

static void pack_stretch(struct trail *trail, struct stretch *stretch, struct pack *pack)
{
    size_t size = 0;
    const void *names = stretch->names ? g_bytes_get_data(stretch->names, &size) : NULL;

    PACK(pack, stretch->first);
    PACK(pack, stretch->count);
    pack_bookmark(pack, &stretch->before);
    pack_owned_text(pack, &stretch->later);
    names = pack_bytes(pack, names, &size);
    if (!pack_reads(pack))
        return;
    stretch->names = size > 0 ? g_bytes_new(names, size) : NULL;
    trail->forgotten += size == 0;
    *trail->used += size;
}

void trail_pack(struct trail *trail, struct pack *pack, bool whole)
{
    GPtrArray *stretches = trail->stretches;
    unsigned count =
        pack_number(pack, whole ? stretches->len : MIN(stretches->len, PAGES_ALWAYS_KEPT));

    while (stretches->len < count)
        g_ptr_array_add(stretches, g_new0(struct stretch, 1));
    for (unsigned i = stretches->len - count; i < stretches->len; i++)
        pack_stretch(trail, stretches->pdata[i], pack);
    pack_bookmark(pack, &trail->end);
}

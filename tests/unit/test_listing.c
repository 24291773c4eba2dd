#include "fs/listing/entries.h"
#include "fs/node/node.h"
#include "suite.h"

/* Words are objects, or with a leading '+' prefixes. */
static struct store_page page_of(const char *text, bool last)
{
    g_auto(GStrv) words = g_strsplit(text, " ", 0);
    struct store_page page = {
        .objects = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref),
        .dirs = g_ptr_array_new_with_free_func(g_free),
        .token = last ? NULL : g_strdup("more"),
    };

    for (char **word = words; *word; word++) {
        if (**word == '+')
            g_ptr_array_add(page.dirs, g_strdup(*word + 1));
        else
            g_ptr_array_add(page.objects, object_new(&(struct object){.name = *word}));
    }
    return page;
}

/* What "d/" shows for pages separated by '|'. A directory ends in '/', and '*' if it is marked. */
static char *shown(const char *text, bool implicit_dirs)
{
    g_auto(GStrv) pages = g_strsplit(text, "|", 0);
    g_autoptr(GPtrArray) entries = listed_array_new();
    struct listing listing = {.prefix = "d/", .implicit_dirs = implicit_dirs};
    GString *names = g_string_new(NULL);

    for (char **each = pages; *each; each++) {
        struct store_page page = page_of(*each, !each[1]);

        listing_add_page(&listing, &page, entries);
        store_page_clear(&page);
    }
    listing_clear(&listing);
    for (unsigned i = 0; i < entries->len; i++) {
        const struct listed *entry = entries->pdata[i];

        g_string_append_printf(names, "%s%s", i ? " " : "", entry->name);
        if (entry->kind == NODE_DIR)
            g_string_append(names, entry->object ? "/*" : "/");
    }
    return g_string_free(names, FALSE);
}

static const struct {
    const char *pages;
    bool implicit_dirs;
    const char *names;
} cases[] = {
    {"d/a d/c +d/b/", true, "a b/ c"},
    {"d/ d/b/ +d/b/", true, "b/*"},
    {"d/b/ +d/a/ +d/b/", false, "b/*"},
    {"d/. d/.. d/... +d/../ +d/./ +d//", true, "..."},
    {"d/a +d/a/", true, "a/ a" SHADOWED_SUFFIX},
    {"d/a +d/a/", false, "a"},
    {"d/a|d/a.txt||+d/a/", true, "a.txt a/ a" SHADOWED_SUFFIX},
    {"d/a d/a.b d/a.c d/b", true, "a.b a.c a b"},
    {"d/a d/a.b d/a.c|d/b", true, "a.b a.c a b"},
    {"d/a|d/b", true, "a b"},
    {"|d/a||", true, "a"},
};

START_TEST(pages_become_names)
{
    g_autofree char *names = shown(cases[_i].pages, cases[_i].implicit_dirs);

    ck_assert_str_eq(names, cases[_i].names);
}
END_TEST

START_TEST(a_name_too_long_for_a_path_is_hidden)
{
    g_autofree char *longest = g_strnfill(LONGEST_NAME, 'x');
    g_autofree char *page = g_strdup_printf("d/%s d/%sy +d/%sz/", longest, longest, longest);
    g_autofree char *names = shown(page, true);

    ck_assert_str_eq(names, longest);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("listing");
    TCase *tcase = tcase_create("listing");

    tcase_add_loop_test(tcase, pages_become_names, 0, G_N_ELEMENTS(cases));
    tcase_add_test(tcase, a_name_too_long_for_a_path_is_hidden);
    suite_add_tcase(suite, tcase);
    return suite;
}

#include "fs/node/inode_number.h"
#include "fs/node/node_links.h"
#include "suite.h"

#define SHARE 8192

static struct fs fs;

static void set_up(void)
{
    fs = (struct fs){.config.cache_bytes = SHARE};
    fs.root = node_new_root(&fs);
}

static void tear_down(void)
{
    node_free_all(&fs);
}

static uint64_t number_of(const char *name)
{
    AUTO(node) node = node_child(fs.root, name) ?: node_make(fs.root, name, NODE_FILE, NULL);

    return node_number(node);
}

/* As node_move does, which would ask the store. Returns the number that the file had. */
static uint64_t make_and_rename(const char *from, const char *to)
{
    AUTO(node) node = node_make(fs.root, from, NODE_FILE, NULL);
    uint64_t number = node_number(node);

    node_detach(node);
    node_set_name(node, to);
    node_join_parent(node, fs.root);
    return number;
}

static void fill_cache(void)
{
    for (size_t i = 0; i < SHARE / sizeof(struct node); i++) {
        g_autofree char *name = g_strdup_printf("other%zu", i);

        number_of(name);
    }
}

START_TEST(a_renamed_file_keeps_its_number_through_eviction)
{
    uint64_t number = make_and_rename("old", "new");

    fill_cache();
    ck_assert_ptr_null(node_child(fs.root, "new"));
    ck_assert_uint_ne(number_of("old"), number);
    ck_assert_uint_eq(number_of("new"), number);
}
END_TEST

START_TEST(only_the_latest_numbers_are_kept)
{
    uint64_t numbers[SHARE / 1024];
    const char *names[] = {"a", "b", "c", "d", "e", "f", "g", "h"};

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        numbers[i] = make_and_rename("temporary", names[i]);
    fill_cache();
    ck_assert_uint_ne(number_of("a"), numbers[0]);
    ck_assert_uint_eq(number_of("h"), numbers[G_N_ELEMENTS(numbers) - 1]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("inode_number");
    TCase *tcase = tcase_create("inode_number");

    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, a_renamed_file_keeps_its_number_through_eviction);
    tcase_add_test(tcase, only_the_latest_numbers_are_kept);
    suite_add_tcase(suite, tcase);
    return suite;
}

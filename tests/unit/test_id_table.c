#include "kernel/ids/id_table.h"
#include "suite.h"

static struct id_table *table;
static char items[20000];

static void set_up(void)
{
    table = id_table_new();
}

static void tear_down(void)
{
    id_table_free(table);
}

START_TEST(an_id_lasts_until_every_giving_is_taken_back)
{
    ck_assert(id_table_give(table, 7, items));
    ck_assert(!id_table_give(table, 7, items));
    ck_assert(!id_table_give(table, 7, items));
    ck_assert_ptr_null(id_table_take_back(table, 7, 2));
    ck_assert_ptr_null(id_table_take_back(table, 7, 0));
    ck_assert_ptr_eq(id_table_find(table, 7), items);
    ck_assert_ptr_eq(id_table_take_back(table, 7, 1), items);
    ck_assert_ptr_null(id_table_find(table, 7));
    ck_assert(id_table_give(table, 7, items));
}
END_TEST

START_TEST(an_item_comes_back_once_however_much_is_taken)
{
    id_table_give(table, 7, items);
    ck_assert_ptr_eq(id_table_take_back(table, 7, UINT64_MAX), items);
    ck_assert_ptr_null(id_table_take_back(table, 7, 1));
}
END_TEST

START_TEST(all_64_bits_of_an_id_count)
{
    const uint64_t unknown[] = {0, 8, 7 + (UINT64_C(1) << 32), UINT64_MAX};

    id_table_give(table, 7, items);
    for (size_t i = 0; i < G_N_ELEMENTS(unknown); i++) {
        ck_assert_ptr_null(id_table_find(table, unknown[i]));
        ck_assert_ptr_null(id_table_take_back(table, unknown[i], 1));
    }
    ck_assert_ptr_eq(id_table_find(table, 7), items);
}
END_TEST

START_TEST(ids_keep_their_items_as_the_table_grows_and_shrinks)
{
    size_t wrong = 0;

    for (size_t id = 0; id < sizeof items; id++)
        id_table_give(table, id, &items[id]);
    for (size_t id = 0; id < sizeof items; id++)
        wrong += id % 100 != 0 && id_table_take_back(table, id, 1) != &items[id];
    for (size_t id = 0; id < sizeof items; id++)
        wrong += id_table_find(table, id) != (id % 100 == 0 ? &items[id] : NULL);
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("id_table");
    TCase *tcase = tcase_create("id_table");

    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, an_id_lasts_until_every_giving_is_taken_back);
    tcase_add_test(tcase, an_item_comes_back_once_however_much_is_taken);
    tcase_add_test(tcase, all_64_bits_of_an_id_count);
    tcase_add_test(tcase, ids_keep_their_items_as_the_table_grows_and_shrinks);
    suite_add_tcase(suite, tcase);
    return suite;
}

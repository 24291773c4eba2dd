#include "fs/node/node.h"
#include "suite.h"

static void note_many(struct fs *fs, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        g_autofree char *name = g_strdup_printf("elsewhere/%u", i);

        unreported_errors_note(&fs->unreported, name);
    }
}

START_TEST(too_many_errors_take_bounded_memory_and_none_goes_unheard)
{
    struct fs fs = {0};

    fs.root = node_new_root(&fs);

    struct node *file = node_make(fs.root, "f", NODE_FILE, NULL);

    note_many(&fs, 5000);
    ck_assert(!unreported_errors_concern(file));
    note_many(&fs, 50000);
    unreported_errors_note(&fs.unreported, "f");
    ck_assert_uint_le(fs.unreported.bytes, MIB + KIB);
    ck_assert(unreported_errors_concern(file));
    unreported_errors_forget(fs.root);
    ck_assert(!unreported_errors_concern(file) && !unreported_errors_concern(fs.root));
    ck_assert_uint_eq(fs.unreported.bytes, 0);
    node_free_all(&fs);
    unreported_errors_clear(&fs.unreported);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("unreported_errors");
    TCase *tcase = tcase_create("unreported_errors");

    tcase_add_test(tcase, too_many_errors_take_bounded_memory_and_none_goes_unheard);
    suite_add_tcase(suite, tcase);
    return suite;
}

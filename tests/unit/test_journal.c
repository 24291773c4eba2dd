#include "fs/write_back/journal.h"
#include "scratch.h"
#include "task_test.h"

static TASK_FN bool opens(const char *dir, const char *endpoint)
{
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    g_autoptr(GError) error = NULL;
    struct journal *journal =
        journal_open(&(struct journal_config){dir, endpoint, "b", ""}, left, &error);

    if (journal)
        journal_close(journal);
    return !error;
}

TASK_TEST(a_journal_is_for_one_endpoint_however_that_is_spelled)
{
    static const struct {
        const char *then, *now;
        bool same;
    } cases[] = {
        {NULL, "https://storage.googleapis.com:443/storage/v1/", true},
        {"http://host:80//", "HTTP://Host/storage/v1", true},
        {"http://[::1]:9/gcs/storage/v1/", "http://[::1]:9/gcs", true},
        {NULL, "https://host", false},
        {"http://host", "https://host", false},
        {"http://host:9", "http://host:10", false},
        {"http://host/a", "http://host/A", false},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *dir = g_strdup_printf("%zu", i);

        ck_assert(opens(dir, cases[i].then));
        ck_assert_msg(opens(dir, cases[i].now) == cases[i].same, "%s", cases[i].now);
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("journal");
    TCase *tcase = tcase_create("journal");

    tcase_add_checked_fixture(tcase, scratch_enter, scratch_leave);
    tcase_add_test(tcase, a_journal_is_for_one_endpoint_however_that_is_spelled);
    suite_add_tcase(suite, tcase);
    return suite;
}

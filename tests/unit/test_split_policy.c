#include "fs/listing/split_policy.h"
#include "suite.h"

#define PAGE 1000
#define NAMES 40000

static char *padded(unsigned i)
{
    return g_strdup_printf("d/img_%07u.jpg", i);
}

static char *unpadded(unsigned i)
{
    return g_strdup_printf("d/%u.json", i);
}

static char *hashed(unsigned i)
{
    g_autofree char *hash = g_compute_checksum_for_data(G_CHECKSUM_MD5, (guchar *)&i, sizeof i);

    return g_strconcat("d/", hash, NULL);
}

static char *behind_a_long_prefix(unsigned i)
{
    g_autofree char *name = hashed(i);

    return g_strconcat("d/a-dataset-prepared-for-the-café-face-decoder-", name + 2, NULL);
}

static char *dated(unsigned i)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(1700000000 + (gint64)i * 600);

    return g_date_time_format(time, "d/%Y-%m-%dT%H:%M.log");
}

static char *(*const spreads[])(unsigned) = {padded, unpadded, hashed, behind_a_long_prefix, dated};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *names_of(char *(*spread)(unsigned), unsigned count)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

    for (unsigned i = 0; i < count; i++)
        g_ptr_array_add(names, spread(i));
    g_ptr_array_sort(names, compare_names);
    return names;
}

/* The names from `from` and before `to`; `end` is the cut that `to` stands for. */
struct range {
    unsigned from, to;
    const char *end;
};

/* Lists a page of `range`, and adds the ranges that are left of it to `next`. */
static void list_once(const GPtrArray *names, struct range range, struct split_tally *tally,
                      GArray *next)
{
    g_autoptr(GPtrArray) page = g_ptr_array_new();

    while (range.from < range.to && page->len < PAGE)
        g_ptr_array_add(page, names->pdata[range.from++]);
    tally->entries += page->len;
    if (range.from == range.to)
        return;

    g_autoptr(GPtrArray) cuts = split_cuts(page, 2, range.end, split_allowance(tally));
    const char *before = page->pdata[PAGE - 1];

    for (unsigned i = 0; i < cuts->len; i++) {
        struct range piece = {range.from, range.from, g_intern_string(cuts->pdata[i])};

        ck_assert_str_gt(piece.end, before);
        ck_assert(!range.end || strcmp(piece.end, range.end) < 0);
        ck_assert(g_str_has_prefix(piece.end, "d/") && g_utf8_validate(piece.end, -1, NULL));
        while (piece.to < range.to && strcmp(names->pdata[piece.to], piece.end) < 0)
            piece.to++;
        g_array_append_val(next, piece);
        range.from = piece.to;
        before = piece.end;
    }
    g_array_append_val(next, range);
    tally->requests += cuts->len + 1;
}

START_TEST(a_long_listing_takes_fewer_round_trips_at_a_bounded_cost)
{
    g_autoptr(GPtrArray) names = names_of(spreads[_i], NAMES);
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    struct split_tally tally = {.requests = 1, .fullest_page = PAGE};
    unsigned rounds = 0;

    g_array_append_vals(ranges, &(struct range){0, NAMES, NULL}, 1);
    for (; ranges->len > 0; rounds++) {
        unsigned count = ranges->len;

        for (unsigned i = 0; i < count; i++)
            list_once(names, g_array_index(ranges, struct range, i), &tally, ranges);
        g_array_remove_range(ranges, 0, count);
    }
    ck_assert_uint_eq(tally.entries, NAMES);
    ck_assert_uint_le(rounds, NAMES / PAGE / 2);
    ck_assert_uint_le(tally.requests, 2 * NAMES / PAGE + 1);
}
END_TEST

START_TEST(a_short_page_is_no_ground_for_a_guess)
{
    g_autoptr(GPtrArray) names = names_of(padded, 5);
    g_autoptr(GPtrArray) cuts = split_cuts(names, 2, NULL, 8);

    ck_assert_uint_eq(cuts->len, 0);
}
END_TEST

START_TEST(empty_ranges_stop_the_cutting)
{
    ck_assert_uint_gt(split_allowance(&(struct split_tally){4, 4000, PAGE}), 0);
    ck_assert_uint_eq(split_allowance(&(struct split_tally){9, 4000, PAGE}), 0);
}
END_TEST

START_TEST(the_window_opens_only_as_pages_are_read)
{
    ck_assert_uint_eq(split_window(0), 0);
    ck_assert_uint_eq(split_window(1), 1);
    ck_assert_uint_eq(split_window(1000), 16);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("split_policy");
    TCase *tcase = tcase_create("split_policy");

    tcase_set_timeout(tcase, 60);
    tcase_add_loop_test(tcase, a_long_listing_takes_fewer_round_trips_at_a_bounded_cost, 0,
                        G_N_ELEMENTS(spreads));
    tcase_add_test(tcase, a_short_page_is_no_ground_for_a_guess);
    tcase_add_test(tcase, empty_ranges_stop_the_cutting);
    tcase_add_test(tcase, the_window_opens_only_as_pages_are_read);
    suite_add_tcase(suite, tcase);
    return suite;
}

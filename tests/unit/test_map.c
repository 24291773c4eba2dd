/* The extent map, against an array that says where each byte is. */
#include "suite.h"
#include "write/content/map.h"

#define SIZE 200
#define BACKINGS 4

struct place {
    struct backing *backing;
    uint64_t offset;
};

struct model {
    struct map *map;
    struct place bytes[SIZE];
};

static struct backing backings[BACKINGS];

static bool same_place(struct place a, struct place b)
{
    return a.backing == b.backing && (!a.backing || a.offset == b.offset);
}

static void check(const struct model *model)
{
    struct place continuation = {&(struct backing){0}};
    uint64_t position = model->map->extent.start;
    bool agrees = true;

    MAP_FOREACH (span, model->map) {
        struct place place = {span.backing, span.offset};

        agrees &= span.extent.start == position && !same_place(place, continuation);
        for (; position < span.extent.end; position++, place.offset++)
            agrees &= same_place(place, model->bytes[position]);
        continuation = place;
    }
    ck_assert(agrees && position == model->map->extent.end);
}

static struct extent random_extent(GRand *random, struct extent within)
{
    uint64_t a = g_rand_int_range(random, within.start, within.end + 1);
    uint64_t b = g_rand_int_range(random, within.start, within.end + 1);

    return (struct extent){MIN(a, b), MAX(a, b)};
}

/* Few backings and few shifts, so that neighbours often line up. */
static void set_randomly(GRand *random, struct model *model)
{
    struct extent extent = random_extent(random, model->map->extent);
    int choice = g_rand_int_range(random, 0, BACKINGS + 1);
    struct span span = {extent, choice < BACKINGS ? &backings[choice] : NULL,
                        extent.start + g_rand_int_range(random, 0, 2)};

    map_set(model->map, span);
    for (uint64_t i = extent.start; i < extent.end; i++)
        model->bytes[i] = (struct place){span.backing, span.offset + (i - extent.start)};
}

static void resize_randomly(GRand *random, struct model *model)
{
    uint64_t end = g_rand_int_range(random, 0, SIZE + 1);

    map_resize(model->map, end);
    for (uint64_t i = end; i < SIZE; i++)
        model->bytes[i].backing = NULL;
}

START_TEST(random_changes_and_relocating_agree_with_an_array)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    struct model live = {map_new((struct extent){0, SIZE})};

    for (int i = 0; i < BACKINGS; i++)
        backings[i].references = 1;
    for (int round = 0; round < 300; round++) {
        struct model before = live;

        before.map = map_slice(live.map, random_extent(random, live.map->extent));

        struct model after = {map_new(before.map->extent)};

        for (int i = 0; i < 4; i++) {
            set_randomly(random, &after);
            (g_rand_int_range(random, 0, 10) ? set_randomly : resize_randomly)(random, &live);
            check(&live);
        }
        check(&before);
        map_relocate(live.map, before.map, after.map);

        struct extent both = extent_overlap(before.map->extent, live.map->extent);

        for (uint64_t i = both.start; i < both.end; i++)
            if (same_place(live.bytes[i], before.bytes[i]))
                live.bytes[i] = after.bytes[i];
        check(&live);
        map_free(before.map);
        map_free(after.map);
    }
    map_free(live.map);
    for (int i = 0; i < BACKINGS; i++)
        ck_assert_uint_eq(backings[i].references, 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("map");
    TCase *tcase = tcase_create("spans");

    tcase_add_loop_test(tcase, random_changes_and_relocating_agree_with_an_array, 0, 10);
    suite_add_tcase(suite, tcase);
    return suite;
}

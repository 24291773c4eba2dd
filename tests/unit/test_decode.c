#include "store/gcs/api/generation.h"
#include "store/gcs/json/decode.h"
#include "suite.h"

/* The JSON here is written with single quotes. */
#define REQUIRED "'size':'1','generation':'2'"

static GString *reply_of(const char *text)
{
    GString *reply = g_string_new(text);

    g_strdelimit(reply->str, "'", '"');
    return reply;
}

static struct object *object_of(const char *text)
{
    g_autoptr(GString) reply = reply_of(text);

    return decode_object(reply, "p/", "f");
}

static bool page_of(const char *text, struct store_page *page)
{
    g_autoptr(GString) reply = reply_of(text);

    return decode_page(reply, "p/", &(struct store_query){.prefix = "d/", .token = "this"}, page);
}

START_TEST(an_object_keeps_every_field)
{
    AUTO(object)
    object = object_of("{'name':'p/f','size':'5497558138880','metageneration':'3',"
                       "'generation':'9223372036854775807','updated':'2001-09-09T01:46:40.250Z',"
                       "'crc32c':'4waSgw==','metadata':{'a':'b','empty':'','gone':null},"
                       "'contentType':'text/plain','eventBasedHold':true,'etag':'x'}");

    ck_assert_str_eq(object->name, "f");
    ck_assert_uint_eq(object->size, 5120 * GIB);
    ck_assert_int_eq(generation_of(object), INT64_MAX);
    ck_assert_int_eq(metageneration_of(object), 3);
    ck_assert_int_eq(object->updated.tv_sec, 1000000000);
    ck_assert_int_eq(object->updated.tv_nsec, 250000000);
    ck_assert(object->has_crc32c);
    ck_assert_uint_eq(object->crc32c, 0xE3069283);
    ck_assert_pstr_eq(pairs_get(object->metadata, "a"), "b");
    ck_assert_pstr_eq(pairs_get(object->metadata, "empty"), "");
    ck_assert_ptr_null(pairs_get(object->metadata, "b"));
    ck_assert_ptr_null(pairs_get(object->metadata, "gone"));
    ck_assert_pstr_eq(pairs_get(object->properties, "contentType"), "text/plain");
    ck_assert_pstr_eq(pairs_get(object->properties, "eventBasedHold"), "true");
    ck_assert_ptr_null(pairs_get(object->properties, "etag"));
}
END_TEST

START_TEST(a_bare_object_is_small_and_its_footprint_counts_metadata)
{
    AUTO(object) bare = object_of("{'name':'p/f'," REQUIRED "}");
    g_autofree char *text =
        g_strdup_printf("{'name':'p/f'," REQUIRED ",'metadata':{'k':'%4000s'}}", "");
    AUTO(object) laden = object_of(text);

    ck_assert(!bare->has_crc32c);
    ck_assert_uint_le(object_footprint(bare), 128);
    ck_assert_uint_gt(object_footprint(laden), object_footprint(bare) + 4000);
}
END_TEST

static const char *const bad_objects[] = {
    "",
    "<html>",
    "[]",
    "{" REQUIRED "}",
    "{'name':'f'," REQUIRED "}",
    "{'name':'p/ff'," REQUIRED "}",
    "{'name':'p/f\\u0000'," REQUIRED "}",
    "{'name':'p/f','size':'1'}",
    "{'name':'p/f','generation':'2'}",
    "{'name':'p/f','size':'-1','generation':'2'}",
    "{'name':'p/f','size':'1x','generation':'2'}",
    "{'name':'p/f','size':'9223372036854775808','generation':'2'}",
    "{'name':'p/f'," REQUIRED ",'updated':'yesterday'}",
    "{'name':'p/f'," REQUIRED ",'crc32c':'AA=='}",
    "{'name':'p/f'," REQUIRED ",'crc32c':''}",
    "{'name':'p/f'," REQUIRED ",'metadata':[]}",
};

START_TEST(a_malformed_object_is_refused)
{
    ck_assert_ptr_null(object_of(bad_objects[_i]));
}
END_TEST

START_TEST(a_page_is_sorted_and_drops_names_with_nul)
{
    struct store_page page;

    ck_assert(page_of("{'items':[{'name':'p/d/b'," REQUIRED "},{'name':'p/d/a\\u0000b'},"
                      "{'name':'p/d/'," REQUIRED "}],'nextPageToken':'next',"
                      "'prefixes':['p/d/y/','p/d/\\u0000/','p/d/','p/d/x/']}",
                      &page));
    ck_assert_uint_eq(page.objects->len, 2);
    ck_assert_str_eq(((struct object *)page.objects->pdata[0])->name, "d/");
    ck_assert_str_eq(((struct object *)page.objects->pdata[1])->name, "d/b");
    ck_assert_uint_eq(page.dirs->len, 2);
    ck_assert_str_eq(page.dirs->pdata[0], "d/x/");
    ck_assert_str_eq(page.dirs->pdata[1], "d/y/");
    ck_assert_str_eq(page.token, "next");
    store_page_clear(&page);
}
END_TEST

START_TEST(only_the_pairs_with_a_nul_are_left_out)
{
    AUTO(object)
    object = object_of("{'name':'p/f'," REQUIRED ",'metadata':{'a\\u0000' :'1','b':'\\u0000',"
                       "'c\\\\u0000':'\\':','d':'2'}}");

    ck_assert_pstr_eq(pairs_get(object->metadata, "c\\u0000"), "\":");
    ck_assert_pstr_eq(pairs_get(object->metadata, "d"), "2");
    ck_assert_ptr_null(object->metadata[4]);
}
END_TEST

START_TEST(a_token_to_continue_with_has_a_limit)
{
    g_autofree char *text = g_strdup_printf("{'nextPageToken':'%*s','rewriteToken':'%*s'}",
                                            16384 + _i, "", 16384 + _i, "");
    g_autoptr(GString) reply = reply_of(text);
    g_autofree char *token = NULL;
    struct store_page page = {0};
    struct object *made;

    ck_assert_int_eq(page_of(text, &page), _i == 0);
    ck_assert_int_eq(decode_rewrite(reply, "", "f", &made, &token), _i == 0);
    store_page_clear(&page);
}
END_TEST

static const char *const empty_last_pages[] = {
    "{}",
    "{'items':[],'prefixes':null,'nextPageToken':''}",
};

START_TEST(a_page_may_be_empty)
{
    struct store_page page;

    ck_assert(page_of(empty_last_pages[_i], &page));
    ck_assert_uint_eq(page.objects->len + page.dirs->len, 0);
    ck_assert_ptr_null(page.token);
    store_page_clear(&page);
}
END_TEST

static const char *const bad_pages[] = {
    "",
    "[]",
    "{'items':[",
    "{'error':{'code':503}}",
    "{'items':{}}",
    "{'items':[1]}",
    "{'items':[{'name':'p/d/a'," REQUIRED "},{'name':'p/e'," REQUIRED "}]}",
    "{'prefixes':'p/d/x/'}",
    "{'prefixes':['p/d/x']}",
    "{'prefixes':['p/e/']}",
    "{'nextPageToken':7}",
    "{'nextPageToken':'this'}",
};

START_TEST(a_malformed_page_is_refused)
{
    struct store_page page = {0};

    ck_assert(!page_of(bad_pages[_i], &page));
    ck_assert_ptr_null(page.objects);
}
END_TEST

START_TEST(a_layout_is_flat_unless_it_says_otherwise)
{
    g_autoptr(GString) rapid =
        reply_of("{'locationType':'zone','hierarchicalNamespace':{'enabled':true}}");
    g_autoptr(GString) flat = reply_of("{'locationType':'region'}");
    g_autoptr(GString) garbage = reply_of("<html>");
    struct layout layout;

    ck_assert(decode_layout(rapid, &layout) && layout.has_folders && layout.zonal);
    ck_assert(decode_layout(flat, &layout) && !layout.has_folders && !layout.zonal);
    ck_assert(!decode_layout(garbage, &layout));
}
END_TEST

START_TEST(a_bucket_is_located_in_its_zone_or_else_its_location)
{
    const char *cases[][2] = {
        {"{'location':'R','customPlacementConfig':{'dataLocations':['R-A']}}", "R-A"},
        {"{'location':'US','customPlacementConfig':{'dataLocations':['R1','R2']}}", "US"},
        {"{'location':'R','customPlacementConfig':{'dataLocations':[7]}}", "R"},
        {"{'location':'0123456789012345678901234567890123456789012345678901234567890123'}", ""},
        {"{}", ""},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) reply = reply_of(cases[i][0]);
        struct layout layout;

        ck_assert(decode_layout(reply, &layout));
        ck_assert_str_eq(layout.location, cases[i][1]);
    }
}
END_TEST

START_TEST(a_range_counts_the_bytes_kept_and_none_means_nothing)
{
    uint64_t kept = 1;

    ck_assert(decode_kept(NULL, &kept) && kept == 0);
    ck_assert(decode_kept("bytes=0-262143", &kept) && kept == 256 * KIB);
    ck_assert(!decode_kept("bytes=5-9", &kept));
    ck_assert(!decode_kept("bytes=0--1", &kept));
}
END_TEST

START_TEST(only_a_plain_standard_bucket_suits_parts)
{
    static const char *const buckets[] = {
        "{'storageClass':'STANDARD','defaultEventBasedHold':false}",
        "{'storageClass':'NEARLINE'}",
        "{'storageClass':'STANDARD','defaultEventBasedHold':true}",
        "{'storageClass':'STANDARD','retentionPolicy':{'retentionPeriod':'1'}}",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(buckets); i++) {
        g_autoptr(GString) reply = reply_of(buckets[i]);
        bool suits;

        ck_assert(decode_bucket(reply, &suits));
        ck_assert_int_eq(suits, i == 0);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("decode");
    TCase *tcase = tcase_create("decode");

    tcase_add_test(tcase, an_object_keeps_every_field);
    tcase_add_test(tcase, a_bare_object_is_small_and_its_footprint_counts_metadata);
    tcase_add_loop_test(tcase, a_malformed_object_is_refused, 0, G_N_ELEMENTS(bad_objects));
    tcase_add_test(tcase, a_page_is_sorted_and_drops_names_with_nul);
    tcase_add_test(tcase, only_the_pairs_with_a_nul_are_left_out);
    tcase_add_loop_test(tcase, a_token_to_continue_with_has_a_limit, 0, 2);
    tcase_add_loop_test(tcase, a_page_may_be_empty, 0, G_N_ELEMENTS(empty_last_pages));
    tcase_add_loop_test(tcase, a_malformed_page_is_refused, 0, G_N_ELEMENTS(bad_pages));
    tcase_add_test(tcase, a_layout_is_flat_unless_it_says_otherwise);
    tcase_add_test(tcase, a_bucket_is_located_in_its_zone_or_else_its_location);
    tcase_add_test(tcase, a_range_counts_the_bytes_kept_and_none_means_nothing);
    tcase_add_test(tcase, only_a_plain_standard_bucket_suits_parts);
    suite_add_tcase(suite, tcase);
    return suite;
}

/* The parts of changing a bucket that need no server. */
#include "store/content_type.h"
#include "store/fingerprint.h"
#include "store/gcs/json/creation.h"
#include "task_test.h"

#include <errno.h>
#include <sys/mman.h>

#define PAIRS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `expected` is written with single quotes. Frees `actual`. */
static void assert_json(char *actual, const char *expected)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(expected), "'", '"');

    ck_assert_pstr_eq(actual, quoted);
    g_free(actual);
}

static char *resource_of(struct store_target target)
{
    g_autoptr(json_t) resource = encode_resource(&target, "p/", "text/plain", "new");

    return encode_json(resource);
}

START_TEST(a_new_object_gets_a_type_and_a_fresh_write_id)
{
    assert_json(
        resource_of((struct store_target){"f", .metadata = PAIRS(WRITE_ID_KEY, "old")}),
        "{'name':'p/f','metadata':{'gcsfuse-c-write-id':'new'},'contentType':'text/plain'}");
    ck_assert_ptr_null(resource_of((struct store_target){"f", .metadata = PAIRS("k", "\xff")}));
}
END_TEST

START_TEST(a_rewrite_keeps_properties_but_not_a_temporary_hold)
{
    struct object like = {.properties = PAIRS("cacheControl", "no-cache", "eventBasedHold", "true",
                                              "temporaryHold", "true")};

    assert_json(resource_of((struct store_target){"f", .like = &like}),
                "{'name':'p/f','metadata':{'gcsfuse-c-write-id':'new'},"
                "'cacheControl':'no-cache','eventBasedHold':true}");
}
END_TEST

START_TEST(compose_pins_its_sources_and_deletes_them_only_if_told)
{
    g_autoptr(json_t) resource = json_object();
    const struct object *source = &(struct object){.name = "s", .version = version_from_number(7)};

#define SOURCES "'sourceObjects':[{'name':'p/s','objectPreconditions':{'ifGenerationMatch':'7'}}]"
    assert_json(encode_compose(resource, "p/", &source, 1, false),
                "{'destination':{}," SOURCES "}");
    assert_json(encode_compose(resource, "p/", &source, 1, true),
                "{'destination':{}," SOURCES ",'deleteSourceObjects':true}");
}
END_TEST

START_TEST(a_patch_removes_a_key_with_null)
{
    g_autoptr(GHashTable) changes = g_hash_table_new(g_str_hash, g_str_equal);

    g_hash_table_insert(changes, "k", NULL);
    assert_json(encode_patch(changes), "{'metadata':{'k':null}}");
}
END_TEST

START_TEST(only_plain_objects_with_a_checksum_are_composable)
{
    pairs unfit[] = {PAIRS("contentEncoding", "gzip"), PAIRS("storageClass", "NEARLINE"),
                     PAIRS("eventBasedHold", "true"), PAIRS("temporaryHold", "true")};
    struct object object = {.properties =
                                PAIRS("storageClass", "STANDARD", "temporaryHold", "false")};

    ck_assert(!is_composable(&object));
    object.has_crc32c = true;
    ck_assert(is_composable(&object));
    for (size_t i = 0; i < G_N_ELEMENTS(unfit); i++) {
        object.properties = unfit[i];
        ck_assert(!is_composable(&object));
    }
}
END_TEST

START_TEST(the_systems_types_override_ours_however_the_file_was_saved)
{
    g_autoptr(GStringChunk) strings = g_string_chunk_new(KIB);
    g_autoptr(GHashTable) types =
        content_types_parse("# a/b no\r\n\r\nx/one\t\tONE  txt # no\r\nx/bare\nx/two two", strings);

    ck_assert_pstr_eq(g_hash_table_lookup(types, "one"), "x/one");
    ck_assert_pstr_eq(g_hash_table_lookup(types, "txt"), "x/one");
    ck_assert_pstr_eq(g_hash_table_lookup(types, "two"), "x/two");
    ck_assert_pstr_eq(g_hash_table_lookup(types, "png"), "image/png");
    ck_assert_ptr_null(g_hash_table_lookup(types, "no"));
}
END_TEST

TASK_TEST(only_the_last_extension_of_the_base_name_counts)
{
    ck_assert_pstr_eq(content_type_of("a.html/b.txt.PNG"), "image/png");
    ck_assert_ptr_null(content_type_of("a.html/png"));
    ck_assert_ptr_null(content_type_of("a.html/"));
}

START_TEST(a_chunk_is_memory_zeros_or_a_file_that_must_be_long_enough)
{
    struct chunk file = {.fd = memfd_create("chunk", 0), .offset = 1, .length = 9};
    char got[2];

    ck_assert_int_eq(write(file.fd, "abcd", 4), 4);
    ck_assert_int_eq(chunk_read(&file, 1, got, 2), 0);
    ck_assert_mem_eq(got, "cd", 2);
    ck_assert_int_eq(chunk_read(&file, 2, got, 2), -EIO);
    ck_assert_int_eq(chunk_read(&(struct chunk){"xyz", -1, 0, 3}, 1, got, 2), 0);
    ck_assert_mem_eq(got, "yz", 2);
    ck_assert_int_eq(chunk_read(&(struct chunk){NULL, -1, 0, 3}, 1, got, 2), 0);
    ck_assert_mem_eq(got, "\0\0", 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("change");
    TCase *tcase = tcase_create("change");

    tcase_add_test(tcase, a_new_object_gets_a_type_and_a_fresh_write_id);
    tcase_add_test(tcase, a_rewrite_keeps_properties_but_not_a_temporary_hold);
    tcase_add_test(tcase, compose_pins_its_sources_and_deletes_them_only_if_told);
    tcase_add_test(tcase, a_patch_removes_a_key_with_null);
    tcase_add_test(tcase, only_plain_objects_with_a_checksum_are_composable);
    tcase_add_test(tcase, the_systems_types_override_ours_however_the_file_was_saved);
    tcase_add_test(tcase, only_the_last_extension_of_the_base_name_counts);
    tcase_add_test(tcase, a_chunk_is_memory_zeros_or_a_file_that_must_be_long_enough);
    suite_add_tcase(suite, tcase);
    return suite;
}

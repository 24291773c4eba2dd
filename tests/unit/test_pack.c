#include "store/object_pack.h"
#include "suite.h"

struct sample {
    int64_t signed_number;
    uint64_t large;
    char *text;
    char **texts;
    struct object *object;
};

static void pack_sample(struct pack *pack, struct sample *sample)
{
    PACK(pack, sample->signed_number);
    PACK(pack, sample->large);
    pack_owned_text(pack, &sample->text);
    pack_texts(pack, &sample->texts);
    pack_object(pack, &sample->object);
}

static void sample_clear(struct sample *sample)
{
    g_free(sample->text);
    g_strfreev(sample->texts);
    object_unref(sample->object);
}

static GByteArray *packed_sample(void)
{
    struct pack pack = {g_byte_array_new()};
    struct sample sample = {
        -5, UINT64_MAX, g_strdup(""), g_strsplit("a,,b", ",", -1),
        object_new(&(struct object){.name = "o",
                                    .size = 300,
                                    .version = {7},
                                    .metadata = (pairs)(const char *[]){"k", "v", NULL}})};

    pack_sample(&pack, &sample);
    sample_clear(&sample);
    return pack.written;
}

START_TEST(what_is_written_is_read_back)
{
    g_autoptr(GByteArray) bytes = packed_sample();
    struct pack pack = pack_reading(bytes->data, bytes->len);
    struct sample sample = {0};

    pack_sample(&pack, &sample);
    ck_assert(!pack.torn && pack.left == 0);
    ck_assert_int_eq(sample.signed_number, -5);
    ck_assert_uint_eq(sample.large, UINT64_MAX);
    ck_assert_str_eq(sample.text, "");
    ck_assert(g_strv_equal((pairs)sample.texts, (pairs)(const char *[]){"a", "", "b", NULL}));
    ck_assert_uint_eq(sample.object->size, 300);
    ck_assert_str_eq(pairs_get(sample.object->metadata, "k"), "v");
    ck_assert_ptr_null(sample.object->properties);
    sample_clear(&sample);
}
END_TEST

START_TEST(every_cut_is_noticed)
{
    g_autoptr(GByteArray) bytes = packed_sample();

    for (unsigned length = 0; length < bytes->len; length++) {
        g_autofree void *start = g_memdup2(bytes->data, length);
        struct pack pack = pack_reading(start, length);
        struct sample sample = {0};

        pack_sample(&pack, &sample);
        ck_assert(pack.torn);
        sample_clear(&sample);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pack");
    TCase *tcase = tcase_create("pack");

    tcase_add_test(tcase, what_is_written_is_read_back);
    tcase_add_test(tcase, every_cut_is_noticed);
    suite_add_tcase(suite, tcase);
    return suite;
}

/* The examples of AWS's documentation and of its Signature Version 4 test suite. */
#include "auth/sigv4.h"
#include "suite.h"

#include <stdbool.h>

#define AUGUST_2015 1440938160
#define MAY_2013 1369353600
#define SUITE "https://example.amazonaws.com"
#define BUCKET "https://examplebucket.s3.amazonaws.com"
#define HEADERS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct aws_keys general_keys = {"AKIDEXAMPLE",
                                             "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY"};
static const struct aws_keys s3_keys = {"AKIAIOSFODNN7EXAMPLE",
                                        "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};

static const struct example {
    const char *service;
    const char *method;
    const char *url;
    const char *signature;
    const char *const *headers;
    const char *body;
} examples[] = {
    {"iam", "GET", "https://iam.amazonaws.com/?Action=ListUsers&Version=2010-05-08",
     "5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7",
     HEADERS("Content-Type", " application/x-www-form-urlencoded;   charset=utf-8 ")},
    {"service", "GET", SUITE, "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"},
    {"service", "GET", SUITE ":443/example1/example2/../..",
     "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"},
    {"service", "GET", SUITE "/?Param2=value2&Param1=value1",
     "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500"},
    {"s3", "GET", BUCKET "/test.txt",
     "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41",
     HEADERS("Range", "bytes=0-9")},
    {"s3", "PUT", BUCKET "/test$file.text",
     "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd",
     HEADERS("Date", "Fri, 24 May 2013 00:00:00 GMT", "x-amz-storage-class", "REDUCED_REDUNDANCY"),
     "Welcome to Amazon S3."},
    {"s3", "GET", BUCKET "/?lifecycle",
     "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"},
    {"s3", "GET", BUCKET "/?max-keys=2&prefix=J",
     "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"},
};

static char *authorization_of(const struct example *example)
{
    bool s3 = g_str_equal(example->service, "s3");
    g_autofree char *hash = example->body ? sigv4_hash(example->body, strlen(example->body)) : NULL;
    struct sigv4_request request = {
        example->method, example->url,     example->headers,           hash,
        "us-east-1",     example->service, s3 ? MAY_2013 : AUGUST_2015};
    g_auto(GStrv) headers = sigv4_sign(&request, s3 ? &s3_keys : &general_keys);

    return headers ? g_strdup(headers[g_strv_length(headers) - 1]) : NULL;
}

START_TEST(a_published_example_gets_its_signature)
{
    g_autofree char *authorization = authorization_of(&examples[_i]);

    ck_assert_str_eq(strrchr(authorization, '=') + 1, examples[_i].signature);
}
END_TEST

START_TEST(the_authorization_names_the_key_its_scope_and_the_headers)
{
    g_autofree char *authorization = authorization_of(&examples[0]);

    *strrchr(authorization, '=') = '\0';
    ck_assert_str_eq(authorization,
                     "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/iam/aws4_request, "
                     "SignedHeaders=content-type;host;x-amz-date, Signature");
}
END_TEST

START_TEST(dots_in_an_s3_path_are_part_of_the_name)
{
    g_autofree char *dotted = authorization_of(&(struct example){"s3", "GET", BUCKET "/a/../b"});
    g_autofree char *plain = authorization_of(&(struct example){"s3", "GET", BUCKET "/b"});

    ck_assert_str_ne(dotted, plain);
}
END_TEST

START_TEST(a_malformed_url_is_not_signed)
{
    ck_assert_ptr_null(authorization_of(&(struct example){"s3", "GET", "no/host"}));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sigv4");
    TCase *tcase = tcase_create("sigv4");

    tcase_add_loop_test(tcase, a_published_example_gets_its_signature, 0, G_N_ELEMENTS(examples));
    tcase_add_test(tcase, the_authorization_names_the_key_its_scope_and_the_headers);
    tcase_add_test(tcase, dots_in_an_s3_path_are_part_of_the_name);
    tcase_add_test(tcase, a_malformed_url_is_not_signed);
    suite_add_tcase(suite, tcase);
    return suite;
}

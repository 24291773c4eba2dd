/* The input is the body of a reply, which is read as each kind that Cloud Storage or a token server
 * sends. */
#include "auth/oauth.h"
#include "base/timestamp.h"
#include "fuzz.h"
#include "store/gcs/json/decode.h"

#define PREFIX "p/"

/* Any value may be taken for a time, and a time that is read is later written back. */
static void check_object(const struct object *object)
{
    struct timespec time;

    g_assert_cmpuint(object->size, <=, INT64_MAX);
    g_assert_true(g_str_has_prefix(object->name, "d/"));
    for (pairs pair = object->metadata; pair && *pair; pair += 2) {
        g_assert_true(g_utf8_validate(pair[0], -1, NULL) && g_utf8_validate(pair[1], -1, NULL));
        if (timestamp_parse(pair[1], &time))
            g_free(timestamp_format(time));
    }
}

static void check_page(const GString *reply)
{
    struct store_page page;
    const char *previous = "";

    if (!decode_page(reply, PREFIX, &(struct store_query){"d/", .token = "this"}, &page))
        return;
    for (unsigned i = 0; i < page.objects->len; i++) {
        const struct object *object = page.objects->pdata[i];

        check_object(object);
        g_assert_cmpstr(previous, <=, object->name);
        previous = object->name;
    }
    for (unsigned i = 0; i < page.dirs->len; i++)
        g_assert_true(g_pattern_match_simple("d/*/", page.dirs->pdata[i]));
    g_assert_cmpstr(page.token, !=, "this");
    store_page_clear(&page);
}

static void check_objects(const GString *reply)
{
    AUTO(object) found = decode_object(reply, PREFIX, "d/f");
    AUTO(object) made = NULL;
    g_autofree char *token = NULL;

    if (decode_rewrite(reply, PREFIX, "d/f", &made, &token))
        g_assert_true(!made != !token);
    if (found || made)
        check_object(found ?: made);
}

static void check_token(const GString *reply)
{
    struct token token = {0};

    if (oauth_read_token(reply, "server", &token, NULL) < 0)
        return;
    g_assert_true(*token.text && !strpbrk(token.text, " \r\n"));
    g_assert_true(token.lifetime >= 0 && token.lifetime <= 24 * 60 * MINUTE);
    g_free(token.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) reply = g_string_new_len((const char *)data, size);

    check_page(reply);
    check_objects(reply);
    check_token(reply);
    decode_bucket(reply, &(bool){false});
    decode_layout(reply, &(struct layout){0});
    decode_kept(reply->str, &(uint64_t){0});
    return 0;
}

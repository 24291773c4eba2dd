/* What an S3 server may send: a page of a listing, or lines of metadata. */

#include <string.h>

#include "fuzz.h"
#include "store/s3/listing.h"
#include "store/s3/metadata.h"

static void check_listing(const GString *text)
{
    AUTO(xml) reply = xml_parse(text);
    struct store_query query = {.prefix = "d/", .end = "d/z"};
    struct store_page page;

    if (!reply || !listing_decode(reply, "top/", &query, &page))
        return;
    for (unsigned i = 0; i < page.objects->len; i++) {
        const char *name = ((struct object *)page.objects->pdata[i])->name;
        g_autofree char *before = listing_name_before(name);

        g_assert_true(g_str_has_prefix(name, "d/") && strcmp(name, "d/z") < 0);
        g_assert_true(strcmp(before, name) < 0 && g_utf8_validate(before, -1, NULL));
    }
    store_page_clear(&page);
}

static void check_metadata(const GString *text)
{
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    g_autoptr(GPtrArray) metadata = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) headers = g_ptr_array_new_with_free_func(g_free);

    if (g_strv_length(lines) % 2 != 0)
        return;
    metadata_from_headers("f", (pairs)lines, metadata);
    g_ptr_array_add(metadata, NULL);
    metadata_to_headers("f", (pairs)metadata->pdata, headers);
    for (unsigned i = 0; i < headers->len; i += 2)
        g_assert_null(strpbrk(headers->pdata[i], " \r\n:"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);

    check_listing(text);
    check_metadata(text);
    return 0;
}

#include "store/s3/listing.h"

#include <string.h>

#include "base/compare.h"
#include "store/s3/client.h"

#define LAST_CHARACTER 0x10FFFF
#define BEFORE_SURROGATES 0xD7FF

char *listing_name_before(const char *name)
{
    const char *last = g_utf8_find_prev_char(name, name + strlen(name));
    GString *before = g_string_new_len(name, last ? last - name : 0);
    gunichar character = last ? g_utf8_get_char(last) : 0;

    /* Servers refuse control characters here, and some take "." and ".." for steps. */
    if (character > ' ' && character != '/' + 1) {
        g_string_append_unichar(before, g_unichar_validate(character - 1) ? character - 1
                                                                          : BEFORE_SURROGATES);
        g_string_append_unichar(before, LAST_CHARACTER);
    }
    return g_string_free(before, FALSE);
}

char *listing_unescape(const char *text, bool is_escaped)
{
    g_autofree char *spaced = g_strdelimit(g_strdup(text), "+", ' ');

    return is_escaped ? g_uri_unescape_string(spaced, NULL) : g_strdup(text);
}

struct decoding {
    const char *prefix;
    const struct store_query *query;
    struct store_page *page;
    bool is_escaped;
    bool has_passed_end;
};

/* NULL for a name that is not wanted, or that no file could have. */
static char *wanted_name(struct decoding *decoding, const char *text)
{
    const struct store_query *query = decoding->query;
    g_autofree char *whole = listing_unescape(text, decoding->is_escaped);

    if (!whole || !g_str_has_prefix(whole, decoding->prefix) || !g_utf8_validate(whole, -1, NULL))
        return NULL;

    const char *name = whole + strlen(decoding->prefix);
    bool is_past_end = query->end && strcmp(name, query->end) >= 0;

    decoding->has_passed_end |= is_past_end;
    if (is_past_end || !g_str_has_prefix(name, query->prefix) ||
        (query->start && strcmp(name, query->start) < 0))
        return NULL;
    return g_strdup(name);
}

static bool add_entry(struct decoding *decoding, const struct xml *entry)
{
    bool is_dir = g_str_equal(entry->name, "CommonPrefixes");

    if (!is_dir && !g_str_equal(entry->name, "Contents"))
        return true;

    const char *text = xml_text_at(entry, is_dir ? "Prefix" : "Key");
    g_autofree char *name = text ? wanted_name(decoding, text) : NULL;

    if (!name)
        return text != NULL;
    if (is_dir && (!g_str_has_suffix(name, "/") || decoding->query->recursive))
        return false;
    if (is_dir) {
        g_ptr_array_add(decoding->page->dirs, g_steal_pointer(&name));
        return true;
    }

    struct object *object = s3_listed_object(name, entry);

    if (object)
        g_ptr_array_add(decoding->page->objects, object);
    return object != NULL;
}

bool listing_decode(const struct xml *reply, const char *prefix, const struct store_query *query,
                    struct store_page *page)
{
    struct decoding decoding = {prefix, query, page,
                                g_strcmp0(xml_text_at(reply, "EncodingType"), "url") == 0};
    bool has_more = g_strcmp0(xml_text_at(reply, "IsTruncated"), "true") == 0;
    const char *token = xml_text_at(reply, "NextContinuationToken");
    bool is_sound = !has_more || (token && g_strcmp0(token, query->token) != 0);

    *page =
        (struct store_page){.objects = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref),
                            .dirs = g_ptr_array_new_with_free_func(g_free),
                            .bare_dirs = true};
    for (const struct xml *entry = reply->first; entry && is_sound; entry = entry->next)
        is_sound = add_entry(&decoding, entry);
    g_ptr_array_sort(page->objects, object_compare_names);
    g_ptr_array_sort(page->dirs, compare_strings);
    page->token = has_more && !decoding.has_passed_end ? g_strdup(token) : NULL;
    if (!is_sound)
        store_page_clear(page);
    return is_sound;
}

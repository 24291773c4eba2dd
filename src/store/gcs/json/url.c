#include "store/gcs/json/url.h"

#include <inttypes.h>

static void append_escaped(GString *url, const char *text)
{
    g_string_append_uri_escaped(url, text, NULL, FALSE);
}

GString *url_new(const struct api *api, const char *service)
{
    GString *url = g_string_new(api->origin);

    g_string_append_printf(url, "%s/storage/v1/b/", service);
    append_escaped(url, api->service->bucket);
    return url;
}

void url_add_name(GString *url, const struct api *api, const char *collection, const char *name)
{
    g_string_append_printf(url, "/%s/", collection);
    append_escaped(url, api->service->prefix);
    append_escaped(url, name);
}

void url_param(GString *url, const char *key, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(url, "%c%s=", strchr(url->str, '?') ? '&' : '?', key);
    append_escaped(url, value);
}

void url_param_name(GString *url, const struct api *api, const char *key, const char *name)
{
    if (!name)
        return;
    url_param(url, key, api->service->prefix);
    append_escaped(url, name);
}

void url_param_number(GString *url, const char *key, int64_t value)
{
    url_param(url, key, "");
    g_string_append_printf(url, "%" PRId64, value);
}

void url_require_generation(GString *url, const struct object *object)
{
    url_param_number(url, "ifGenerationMatch", object ? generation_of(object) : 0);
}

void url_require(GString *url, const struct object *object)
{
    url_require_generation(url, object);
    if (object && metageneration_of(object) > 0)
        url_param_number(url, "ifMetagenerationMatch", metageneration_of(object));
}

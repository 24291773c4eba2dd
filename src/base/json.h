/* jansson, with `g_autoptr(json_t)` and two shorthands. */
#pragma once

#include <glib.h>
#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* The string under `key`, or NULL if there is none. `object` may be NULL. */
static inline const char *json_string_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* NULL unless `text` is an object or an array. */
static inline json_t *json_parse_text(const GString *text)
{
    return json_loadb(text->str, text->len, 0, NULL);
}

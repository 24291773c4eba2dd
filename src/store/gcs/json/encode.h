/* Builds the bodies of the JSON API's requests. Pure. `prefix` is the store's. A result is NULL if
 * some text is not UTF-8; free a string with g_free. */
#pragma once

#include "base/json.h"
#include "store/change.h"

/* `type` is used if the target is like no other object, and may be NULL. */
json_t *encode_resource(const struct store_target *target, const char *prefix, const char *type,
                        const char *write_id);

char *encode_compose(json_t *resource, const char *prefix, const struct object *const *sources,
                     size_t count, bool consume);
char *encode_patch(GHashTable *changes);
char *encode_json(const json_t *value);

/* Builds the URLs of the JSON API: first the path, then the parameters. Names are given without
 * the store's prefix, and all text is escaped here. */
#pragma once

#include "store/gcs/api/api.h"

/* The bucket's URL. `service` is "", "/download" or "/upload". */
GString *url_new(const struct api *api, const char *service);

/* Appends `/collection/NAME`. */
void url_add_name(GString *url, const struct api *api, const char *collection, const char *name);

/* A change's conditions on the object it replaces, which is NULL if there must be none. */
void url_require(GString *url, const struct object *object);
void url_require_generation(GString *url, const struct object *object);

/* The first two do nothing if the value is NULL. */
void url_param(GString *url, const char *key, const char *value);
void url_param_name(GString *url, const struct api *api, const char *key, const char *name);
void url_param_number(GString *url, const char *key, int64_t value);

/* Private to store/s3/: the pages of a listing. No I/O. */
#pragma once

#include "base/xml.h"
#include "store/store.h"

/* A name just before `name`, since a listing can only start after one. Free it with g_free. */
char *listing_name_before(const char *name);

/* Fills `page` with the part of the reply that `query` asked for. `prefix` is the store's. False,
 * with nothing to clear, if it is malformed. */
bool listing_decode(const struct xml *reply, const char *prefix, const struct store_query *query,
                    struct store_page *page);

/* A key as a listing has it, or NULL if that is malformed. */
char *listing_unescape(const char *text, bool is_escaped);

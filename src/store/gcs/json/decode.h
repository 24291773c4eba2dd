/* Turns the JSON API's replies into values, trusting nothing. Pure. `prefix` is the store's, and
 * is taken off every name. */
#pragma once

#include "store/gcs/api/layout.h"
#include "store/history.h"
#include "store/store.h"

/* The `fields` parameter that each decoder needs. */
#define OBJECT_FIELDS                                                                              \
    "name,size,generation,metageneration,updated,crc32c,metadata,contentType,contentEncoding,"     \
    "contentDisposition,contentLanguage,cacheControl,customTime,storageClass,eventBasedHold,"      \
    "retentionExpirationTime,temporaryHold"
/* Without the last, a Rapid bucket's objects all decode as unfinalized. Others may refuse it. */
#define RAPID_OBJECT_FIELDS OBJECT_FIELDS ",timeFinalized"
#define PAGE_FIELDS(items) "nextPageToken,prefixes,items(" items ")"
#define VERSION_FIELDS ",timeCreated,timeDeleted"
#define SOFT_DELETED_FIELDS VERSION_FIELDS ",softDeleteTime,restoreToken"
#define REWRITE_FIELDS "done,rewriteToken,resource(" OBJECT_FIELDS ")"
#define BUCKET_FIELDS "storageClass,retentionPolicy,defaultEventBasedHold"
#define LAYOUT_FIELDS "location,locationType,customPlacementConfig,hierarchicalNamespace"

/* A reply with a longer token for the next page, or the next step of a copy, is malformed. */
#define CONTINUATION_LIMIT (16 * KIB)

/* NULL if the reply is malformed or describes anything but `name`. Metadata with a NUL in its key
 * or value is left out. */
struct object *decode_object(const GString *reply, const char *prefix, const char *name);

/* False, leaving `page` alone, if the reply is malformed or does not answer `query`. Names that
 * hold a NUL are left out. */
bool decode_page(const GString *reply, const char *prefix, const struct store_query *query,
                 struct store_page *page);

/* The same for a listing of versions. */
bool decode_history(const GString *reply, const char *prefix, const struct store_query *query,
                    struct history_page *page);

/* Sets one of `made` and `token`, which continues the copy, and the other to NULL. */
bool decode_rewrite(const GString *reply, const char *prefix, const char *name,
                    struct object **made, char **token);

/* `suits_parts` is whether short-lived objects can be deleted at once and at no extra charge. */
bool decode_bucket(const GString *reply, bool *suits_parts);

/* How many bytes a resumable upload holds, from the Range of a 308, which may be NULL. */
bool decode_kept(const char *range, uint64_t *kept);

bool decode_layout(const GString *reply, struct layout *layout);

/* From base64. `text` may be NULL, which is false. */
bool decode_crc32c(const char *text, uint32_t *crc32c);

/* Private to store/: knowing an object again, when the reply that would have named it was lost. */
#pragma once

#include "store/change.h"

/* A random id in the metadata, which tells an object that we made from someone else's. */
#define WRITE_ID_KEY "gcsfuse-c-write-id"

/* NULL if it has none. */
const char *write_id_of(const struct object *object);

/* What an object holds, or will. */
struct fingerprint {
    uint64_t size;
    uint32_t crc32c;
    bool has_crc32c;
};

struct fingerprint fingerprint_of(const struct object *object);
struct fingerprint fingerprint_of_body(const struct store_body *body);
void fingerprint_append(struct fingerprint *whole, struct fingerprint tail);
/* A checksum that either lacks contradicts nothing. */
bool fingerprint_matches(struct fingerprint expected, const struct object *object);

/* In base64, as services and their tools write it. Free it with g_free. */
char *encode_crc32c(uint32_t crc32c);

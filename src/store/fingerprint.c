#include "store/fingerprint.h"

#include "base/crc32c.h"

const char *write_id_of(const struct object *object)
{
    return pairs_get(object->metadata, WRITE_ID_KEY);
}

struct fingerprint fingerprint_of(const struct object *object)
{
    return (struct fingerprint){object->size, object->crc32c, object->has_crc32c};
}

struct fingerprint fingerprint_of_body(const struct store_body *body)
{
    return (struct fingerprint){chunks_length(body->chunks, body->count), body->crc32c, true};
}

void fingerprint_append(struct fingerprint *whole, struct fingerprint tail)
{
    whole->size += tail.size;
    whole->crc32c = crc32c_combine(whole->crc32c, tail.crc32c, tail.size);
    whole->has_crc32c &= tail.has_crc32c;
}

bool fingerprint_matches(struct fingerprint expected, const struct object *object)
{
    return expected.size == object->size &&
           (!expected.has_crc32c || !object->has_crc32c || expected.crc32c == object->crc32c);
}

char *encode_crc32c(uint32_t crc32c)
{
    uint32_t big_endian = GUINT32_TO_BE(crc32c);

    return g_base64_encode((const guchar *)&big_endian, sizeof big_endian);
}

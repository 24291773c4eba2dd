#include "write/upload/body.h"

#include "base/crc32c.h"

#define NOT_KNOWN (-1)

struct summing {
    const GArray *chunks;
    const GArray *known; /* int64_t: the checksum of each chunk, or NOT_KNOWN */
    uint32_t crc32c;
};

static int sum(void *arg)
{
    struct summing *summing = arg;
    uint32_t *crc = &summing->crc32c;
    int result = 0;

    for (unsigned i = 0; i < summing->chunks->len && result == 0; i++) {
        const struct chunk *chunk = &g_array_index(summing->chunks, struct chunk, i);
        int64_t known = g_array_index(summing->known, int64_t, i);

        if (known != NOT_KNOWN)
            *crc = crc32c_combine(*crc, known, chunk->length);
        else if (chunk->data || chunk->fd >= 0)
            result = chunk_extend_crc32c(chunk, crc);
        else /* Zeros only shift the register, which is the checksum inverted. */
            *crc = ~crc32c_combine(~*crc, 0, chunk->length);
    }
    return result;
}

static void unpin(void *buffer)
{
    buffer_unpin(buffer);
}

int body_new(const struct map *local, struct body **body)
{
    AUTO(body) made = g_new(struct body, 1);
    g_autoptr(GArray) known = g_array_new(false, false, sizeof(int64_t));
    bool needs_disk = false;

    made->chunks = g_array_new(false, false, sizeof(struct chunk));
    made->pinned = g_ptr_array_new_with_free_func(unpin);
    MAP_FOREACH (span, local) {
        struct buffer *buffer = span_buffer(span);
        struct chunk chunk = span_chunk(span);
        int64_t crc =
            buffer && chunk.length == buffer->length ? (int64_t)buffer->crc32c : NOT_KNOWN;

        if (buffer && chunk.data) {
            buffer_pin(buffer);
            g_ptr_array_add(made->pinned, buffer);
        }
        needs_disk |= chunk.fd >= 0 && crc == NOT_KNOWN;
        g_array_append_val(made->chunks, chunk);
        g_array_append_val(known, crc);
    }

    struct summing summing = {made->chunks, known};
    int result = needs_disk ? task_offload(sum, &summing) : sum(&summing);

    if (result < 0)
        return result;
    made->bytes = (struct store_body){(const struct chunk *)made->chunks->data, made->chunks->len,
                                      summing.crc32c};
    *body = g_steal_pointer(&made);
    return 0;
}

void body_free(struct body *body)
{
    g_ptr_array_unref(body->pinned);
    g_array_unref(body->chunks);
    g_free(body);
}

int body_upload(struct store *store, const struct store_target *target, const struct map *local,
                struct object **made)
{
    AUTO(body) body = NULL;
    int result = body_new(local, &body);

    return result < 0 ? result : store_upload(store, target, &body->bytes, made);
}

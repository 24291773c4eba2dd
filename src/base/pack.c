#include "base/pack.h"

#include <fcntl.h>
#include <string.h>

/* Seven bits go in each byte, the lowest first. */
#define MORE 0x80

static const uint8_t *take(struct pack *pack, size_t size)
{
    const uint8_t *taken = pack->next;

    pack->torn |= size > pack->left;
    if (pack->torn)
        return NULL;
    pack->next += size;
    pack->left -= size;
    return taken;
}

static uint64_t read_number(struct pack *pack)
{
    uint64_t number = 0;
    const uint8_t *byte;

    for (unsigned shift = 0; shift < 64 && (byte = take(pack, 1)); shift += 7) {
        number |= (uint64_t)(*byte & ~MORE) << shift;
        if (!(*byte & MORE))
            return number;
    }
    return 0;
}

uint64_t pack_number(struct pack *pack, uint64_t number)
{
    uint8_t bytes[10];
    unsigned count = 0;
    uint64_t rest = number;

    if (pack_reads(pack))
        return read_number(pack);
    for (; rest >= MORE; rest >>= 7)
        bytes[count++] = rest | MORE;
    bytes[count++] = rest;
    g_byte_array_append(pack->written, bytes, count);
    return number;
}

void pack_time(struct pack *pack, struct timespec *time)
{
    PACK(pack, time->tv_sec);
    PACK(pack, time->tv_nsec);
}

const void *pack_bytes(struct pack *pack, const void *data, size_t *size)
{
    PACK(pack, *size);
    if (pack_reads(pack))
        data = take(pack, *size);
    else if (*size > 0)
        g_byte_array_append(pack->written, data, *size);
    if (pack->torn)
        *size = 0;
    return data;
}

const char *pack_text(struct pack *pack, const char *text)
{
    size_t size = text && !pack_reads(pack) ? strlen(text) + 1 : 0;

    text = pack_bytes(pack, text, &size);
    return size > 0 && text[size - 1] == '\0' ? text : NULL;
}

void pack_owned_text(struct pack *pack, char **text)
{
    const char *packed = pack_text(pack, *text);

    if (pack_reads(pack)) {
        g_free(*text);
        *text = g_strdup(packed);
    }
}

void pack_texts(struct pack *pack, char ***texts)
{
    size_t slots = pack_number(pack, *texts ? g_strv_length(*texts) + 1 : 0);

    if (pack_reads(pack))
        *texts = slots > 0 ? g_new0(char *, slots) : NULL;
    for (size_t i = 0; *texts && i + 1 < slots; i++)
        pack_owned_text(pack, &(*texts)[i]);
}

void pack_array(struct pack *pack, GArray *array)
{
    size_t size = (size_t)array->len * g_array_get_element_size(array);
    const void *data = pack_bytes(pack, array->data, &size);

    if (pack_reads(pack))
        g_array_append_vals(array, data, size / g_array_get_element_size(array));
}

void pack_descriptor(struct pack *pack, int *fd)
{
    PACK(pack, *fd);
    if (*fd >= 0 && pack_reads(pack))
        fcntl(*fd, F_SETFD, FD_CLOEXEC);
    else if (*fd >= 0)
        g_array_append_val(pack->descriptors, *fd);
}

#include "base/crc32c.h"

#include <glib.h>
#include <isa-l/crc.h>

/* Polynomials over GF(2) are bit-reversed here: the top bit is the constant term. */
#define POLYNOMIAL 0x82F63B78U
#define ONE 0x80000000U

uint32_t crc32c_extend(uint32_t crc, const void *data, size_t length)
{
    g_assert(length <= G_MAXINT);
    return ~crc32_iscsi((unsigned char *)data, (int)length, ~crc);
}

uint32_t crc32c_extend_iov(uint32_t crc, const struct iovec *iov, size_t count)
{
    for (size_t i = 0; i < count; i++)
        crc = crc32c_extend(crc, iov[i].iov_base, iov[i].iov_len);
    return crc;
}

static uint32_t multiply(uint32_t a, uint32_t b)
{
    uint32_t product = 0;

    for (uint32_t term = ONE; term != 0; term >>= 1) {
        if (a & term)
            product ^= b;
        b = (b >> 1) ^ (b & 1 ? POLYNOMIAL : 0);
    }
    return product;
}

/* Appending n bytes multiplies the first checksum by x^(8n), found by repeated squaring. */
uint32_t crc32c_combine(uint32_t first, uint32_t second, uint64_t second_length)
{
    uint32_t power = ONE >> 8;

    for (; second_length > 0; second_length >>= 1) {
        if (second_length & 1)
            first = multiply(first, power);
        power = multiply(power, power);
    }
    return first ^ second;
}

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
    /* What appending 1, 2, 4... bytes multiplies a checksum by. */
    static uint32_t powers[64];
    static gsize has_powers;

    if (g_once_init_enter(&has_powers)) {
        powers[0] = ONE >> 8;
        for (size_t i = 1; i < G_N_ELEMENTS(powers); i++)
            powers[i] = multiply(powers[i - 1], powers[i - 1]);
        g_once_init_leave(&has_powers, 1);
    }
    for (; second_length > 0; second_length &= second_length - 1)
        first = multiply(first, powers[__builtin_ctzll(second_length)]);
    return first ^ second;
}

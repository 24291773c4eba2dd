"""CRC32C. ISA-L does the work, because Debian builds python3-crc32c without SSE 4.2."""

import ctypes
from functools import lru_cache

_POLYNOMIAL = 0x82F63B78
_ONES = 0xFFFFFFFF

_iscsi = ctypes.CDLL("libisal.so.2").crc32_iscsi
_iscsi.argtypes = (ctypes.c_char_p, ctypes.c_int, ctypes.c_uint)
_iscsi.restype = ctypes.c_uint


def extend(crc: int, data: bytes) -> int:
    """The CRC of the bytes that gave `crc`, followed by `data`."""
    return int(_iscsi(data, len(data), crc ^ _ONES)) ^ _ONES


def combine(first: int, second: int, second_size: int) -> int:
    """The CRC of two runs of bytes joined, from the CRC of each."""
    return _multiply(first, _power_of_x(8 * second_size)) ^ second


def _multiply(a: int, b: int) -> int:
    """Multiplies modulo the polynomial. The top bit is the coefficient of x^0."""
    product = 0
    for bit in range(31, -1, -1):
        if a >> bit & 1:
            product ^= b
        b = b >> 1 ^ (_POLYNOMIAL if b & 1 else 0)
    return product


@lru_cache(maxsize=4096)
def _power_of_x(exponent: int) -> int:
    if exponent < 32:
        return 1 << 31 - exponent
    return _multiply(_power_of_x(exponent // 2), _power_of_x(exponent - exponent // 2))

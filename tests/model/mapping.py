"""A shared mapping that behaves as one in C does. Python's own keeps a descriptor open."""

import ctypes
import mmap
import os

LIBC = ctypes.CDLL(None, use_errno=True)
LIBC.mmap.restype = ctypes.c_ssize_t
LIBC.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
LIBC.msync.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
LIBC.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
MS_SYNC = 4


def _checked(result: int) -> int:
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class Mapping:
    """The kernel copies the bytes in and out, so a failed page is an error and not SIGBUS."""

    def __init__(self, fd: int, size: int) -> None:
        access = mmap.PROT_READ | mmap.PROT_WRITE
        self.size = size
        self._address = _checked(LIBC.mmap(None, size, access, mmap.MAP_SHARED, fd, 0))
        self._view = memoryview((ctypes.c_char * size).from_address(self._address))
        self._buffer = os.memfd_create("mapping")

    def load(self, offset: int, size: int) -> bytes:
        copied = os.pwrite(self._buffer, self._view[offset:offset + size], 0)
        return os.pread(self._buffer, copied, 0)

    def store(self, offset: int, data: bytes) -> int:
        os.pwrite(self._buffer, data, 0)
        return os.preadv(self._buffer, [self._view[offset:offset + len(data)]], 0)

    def sync(self) -> None:
        _checked(LIBC.msync(self._address, self.size, MS_SYNC))

    def close(self) -> None:
        os.close(self._buffer)
        _checked(LIBC.munmap(self._address, self.size))

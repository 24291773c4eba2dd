/* A run of bytes to send: in memory, in a file, or zeros. */
#pragma once

#include <stdint.h>

struct chunk {
    const void *data; /* NULL if the bytes are in `fd`, or are zeros */
    int fd;           /* -1 unless they are in a file */
    uint64_t offset;  /* in `fd` */
    uint64_t length;
};

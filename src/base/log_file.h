/* The file behind the log, and its rotation. Calls on one file must not overlap. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct log_rotation {
    int64_t max_mib; /* 0 never rotates */
    int64_t backups; /* 0 keeps all */
    bool compress;
};

struct log_file;

/* Only a `path` that is itself a regular file is rotated. Sets errno if it fails. */
struct log_file *log_file_open(const char *path, struct log_rotation rotation);

/* Waits for any compression to end. */
void log_file_close(struct log_file *file);

/* The descriptor to append `length` bytes to, after a rotation if they would not fit. */
int log_file_prepare(struct log_file *file, size_t length);

/* Reading and writing local files without blocking the loop. */
#pragma once

#include "base/task.h"

struct disk_io {
    int fd;
    uint64_t offset;
    void *data;
    size_t length;
};

/* Each moves every byte, or returns a negative errno. Not cancellable. */
TASK_FN int disk_read(const struct disk_io *ios, size_t count);
TASK_FN int disk_write(const struct disk_io *ios, size_t count);

/* For the thread pool. */
int disk_read_blocking(struct disk_io io);
int disk_write_blocking(struct disk_io io);

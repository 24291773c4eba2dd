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

/* Sets whom disk_write asks for room before its second try at a full disk, or nobody for NULL. */
void disk_when_full(TASK_FN void (*make_room)(void *arg), void *arg);

/* For the thread pool. */
int disk_write_blocking(struct disk_io io);

/* The last part of an object's name, made short and plain enough to end the name of a file. */
char *disk_name_recalling(const char *name);

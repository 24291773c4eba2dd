/* One unnamed file for bytes that can be fetched again, and how much of its filesystem it may take.
 * A position is never given out twice, so a late read or write cannot meet another's bytes. */
#pragma once

#include <sys/uio.h>

#include "base/task.h"

struct temp_file;

/* Measures the room in `dir`. The file is made by the first write. */
TASK_FN struct temp_file *temp_file_new(const char *dir);
TASK_FN void temp_file_free(struct temp_file *file);

/* What may be kept in all, as last measured: half of the room that others leave on a disk, and on
 * tmpfs no more than a quarter of the memory. */
uint64_t temp_file_allowance(const struct temp_file *file);

/* Gives back what was released, and measures again. One call at a time. */
TASK_FN void temp_file_tend(struct temp_file *file);

/* Returns a position for so many bytes. They take room only once they are written. */
uint64_t temp_file_reserve(struct temp_file *file, uint64_t length);
/* No read or write of them may be in progress. */
void temp_file_release(struct temp_file *file, uint64_t position, uint64_t length);

/* Each moves every byte, or returns a negative errno: -ESTALE if the position was reserved before
 * temp_file_empty. Not cancellable. */
TASK_FN int temp_file_write(struct temp_file *file, uint64_t position, const struct iovec *iov,
                            size_t count);
TASK_FN int temp_file_read(struct temp_file *file, uint64_t position, const struct iovec *iov,
                           size_t count);

/* Returns once the filesystem has all of its room back. Not cancellable. */
TASK_FN void temp_file_empty(struct temp_file *file);

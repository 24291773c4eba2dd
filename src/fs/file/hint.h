/* What the kernel should know about the way a file will be read. */
#pragma once

struct handle;

/* The read-ahead that suits a file that has just been opened, in KiB, or 0 for the usual. */
unsigned fs_kernel_window(const struct handle *handle);

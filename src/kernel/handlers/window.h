/* The kernel's read-ahead. There is one setting for a mount, which only root may change, and a
 * file keeps the value that it had when `open` returned. Changing it just before that gives each
 * file its own. If two opens cross, one gets the other's window, which affects only its speed. */
#pragma once

#include <stdint.h>

struct kernel_window;

/* Sets it to `kib` for the mount on `path`, which must be answering. Returns 0 or a negative
 * errno. */
int kernel_window_new(const char *path, int64_t kib, struct kernel_window **window);

/* Both accept NULL. */
void kernel_window_free(struct kernel_window *window);
/* Call it before replying to an open. It only ever narrows; 0 is for the mount's own value. */
void kernel_window_choose(struct kernel_window *window, unsigned kib);

/* What the fuzz targets share. A target fails by crashing: through a sanitizer, a GLib warning or
 * an assertion. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "cli/options.h"

/* Each fuzz_*.c defines this, under the name that libFuzzer calls. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerInitialize(int *argc, char ***argv);

/* An empty directory of this process's own, removed with its files at exit. */
const char *fuzz_directory(void);
void fuzz_remove_files(const char *directory);
void fuzz_write(const char *path, const void *data, size_t size);

/* The lines of the input, up to its first NUL. NULL if they could name a config file, since that
 * could be any file of the machine. */
char **fuzz_words(const uint8_t *data, size_t size);

/* options_parse, with a check of what it promises whatever the words. */
enum options_outcome fuzz_parse(struct options *options, char **words);

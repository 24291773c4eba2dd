/* The YAML config file. Private to cli/. */
#pragma once

#include "cli/options.h"

/* Applies the file's settings where no flag has set them. An error names the file, and the line
 * and key if there is one. */
bool config_file_read(struct options *options, const char *path, GError **error);

/* What that takes for the content of any file, unless it is NULL. */
extern const GString *config_file_stand_in;

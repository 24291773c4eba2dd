/* One profile of AWS's shared files, ~/.aws/credentials and ~/.aws/config. */
#pragma once

#include <glib.h>

/* Its settings, by their names in lower case; empty if no file has it. `path` stands in for the
 * file of credentials, and then alone says who we are; `name` stands in for AWS_PROFILE. Either may
 * be NULL. Fails if a file is malformed, or if something that was named is missing. Blocks. */
GHashTable *aws_profile_read(const char *path, const char *name, GError **error);

/* Private to store/s3/: metadata as the rest of the daemon knows it, which is as on Cloud Storage,
 * and as headers of S3, where modes, owners and times have the forms of s3fs and rclone. No I/O. */
#pragma once

#include "store/object.h"

/* Each appends names and values in turn to an array that frees them. `name` is the object's. */
void metadata_to_headers(const char *name, pairs metadata, GPtrArray *headers);
void metadata_from_headers(const char *name, pairs headers, GPtrArray *metadata);

/* What the header for one pair takes, as the strictest servers count it; 0 for an attribute. */
size_t metadata_header_size(const char *key, const char *value);

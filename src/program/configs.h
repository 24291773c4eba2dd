/* What the options mean to each part. The results borrow strings from `options`. */
#pragma once

#include "auth/auth.h"
#include "base/budget.h"
#include "cli/options.h"
#include "fs/fs.h"
#include "read/cache/cache.h"

struct budget budget_of(const struct options *options);
size_t read_ahead_limit_of(const struct options *options);
size_t staging_limit_of(const struct options *options);
struct http_config http_config_of(const struct options *options, const struct budget *budget);
struct auth_config auth_config_of(const struct options *options);
struct store_config store_config_of(const struct options *options, const char *bucket);
struct cache_config cache_config_of(const struct options *options);
struct staging_config staging_config_of(const struct options *options, const struct budget *budget);
struct fs_config fs_config_of(const struct options *options, const struct budget *budget);

/* Picks the back end, and sends nothing. `http` and `auth` must outlive the store. */
struct store *store_of(const struct options *options, const struct budget *budget,
                       const char *bucket, struct http_client *http, struct auth *auth);

bool has_mount_option(const struct options *options, const char *name);

/* What stands for the server in the disk cache and the journal; NULL for Google's. */
char *endpoint_identity_of(const struct options *options);

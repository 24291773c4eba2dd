/* Private to program/: the parts of one mount. */
#pragma once

#include "program/configs.h"
#include "program/succession/deed.h"
#include "program/succession/succession.h"

struct mount {
    const struct options *options;
    struct budget budget;
    struct http_client *http;
    struct auth *auth;
    struct pool *pool;
    struct cache *cache; /* NULL without --cache-dir */
    struct read_ahead *read_ahead;
    struct staging *staging;
    GPtrArray *stores; /* one, unless the mount is dynamic */
    struct page_cache page_cache;
    struct node_watcher watcher;
    struct fs *fs;
    struct session *session;
    struct service_manager *service_manager;
    struct succession *succession;
    struct deed *deed;
};

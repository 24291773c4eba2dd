/* Following a listing from page to page. */
#pragma once

#include "store/store.h"

struct scan {
    struct store *store;
    struct store_query query;
    struct store_page page;
    int result; /* of the latest request, as store_list gives it */
};

/* Declares a scan that ends with its scope. The rest are the fields of its query. */
#define SCAN(name, of_store, ...)                                                                  \
    __attribute__((cleanup(scan_end))) struct scan name = {of_store, {__VA_ARGS__}}
void scan_end(struct scan *scan);

/* Replaces `page` with the next, which may be empty. False after the last, or a failure. */
TASK_FN bool scan_next(struct scan *scan);

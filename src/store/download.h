/* For a back end's `read`: one range over HTTP, resumed where it is cut and checked against the
 * span that was asked for. */
#pragma once

#include "store/call/call.h"
#include "store/fingerprint.h"

/* What is particular to a service. */
struct download_rules {
    /* Adds headers to each request. */
    void (*prepare)(struct http_request *request, const struct object *object);
    /* Judges the headers of a reply before any of its bytes count, and returns 0 or what call_fail
     * returned. It may give `content` a checksum that the object came without. */
    int (*judge)(struct call *call, const struct http_request *request, const struct object *object,
                 struct fingerprint *content);
};

/* As store_read. Frees `url`, which asks for the object's bytes. */
TASK_FN int download_range(struct service *service, const struct download_rules *rules,
                           GString *url, const struct store_range *range);

/* Whether the reply has the header `name`, with anything but `value`. */
bool header_contradicts(const struct http_request *request, const char *name, int64_t value);

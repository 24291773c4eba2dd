/* A connection that carries HTTP/2, in the clear or in TLS, for one task on the main loop. */
#pragma once

#include <openssl/ssl.h>

#include "base/sync.h"
#include "net/grpc/dial.h"

/* Where links go, and what they share. */
struct link_target {
    char *host;                /* NULL if the URL is bad */
    char *authority;           /* host:port */
    const char *local_address; /* may be NULL */
    bool tls;
    SSL_CTX *context; /* made by the first link that needs it */
    struct task_mutex making_context;
};

void link_target_init(struct link_target *target, const char *url);
void link_target_clear(struct link_target *target);

/* All zeros is a link that has not been opened. */
struct link {
    char error[CURL_ERROR_SIZE]; /* why the last call failed */
    struct waitq ready;          /* wake it to end link_wait early */

    bool has_socket;
    int fd;
    SSL *tls;
    uv_poll_t poll;
    int watched;
    bool needs_room; /* a call has to write before it can go on */
};

/* Returns 0, -EAGAIN if another try may work, or -EPROTO if none will. Close it in any case. */
TASK_FN int link_open(struct link *link, struct link_target *target, int64_t timeout);
TASK_FN void link_close(struct link *link);

/* These return how many bytes moved, which is 0 if none can now, or -EAGAIN if the link is lost.
 * A write that moved nothing must be repeated with the same bytes. */
ssize_t link_read(struct link *link, void *buffer, size_t length);
ssize_t link_write(struct link *link, const void *data, size_t length);

/* Waits until there is more to read, or a write that moved nothing can go on. As waitq_wait. */
TASK_FN int link_wait(struct link *link, int64_t timeout);

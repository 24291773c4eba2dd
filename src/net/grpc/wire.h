/* The rules of gRPC that need no I/O: message prefixes, statuses and receive windows. */
#pragma once

#include "base/units.h"
#include "net/grpc/status.h"

#define GRPC_PREFIX_SIZE 5
/* For all the headers and trailers of one reply. */
#define GRPC_HEADER_LIMIT (64 * KIB)

void grpc_prefix_encode(uint8_t prefix[GRPC_PREFIX_SIZE], uint32_t length);
/* False, with a permanent `refusal`, for a message that is compressed or too long. */
bool grpc_prefix_decode(const uint8_t prefix[GRPC_PREFIX_SIZE], size_t *length,
                        struct grpc_status *refusal);

struct grpc_status grpc_status_make(enum grpc_code code, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
/* For a stream that HTTP/2 closed with `http2_error` before any trailers came. */
struct grpc_status grpc_status_of_reset(uint32_t http2_error);
void grpc_status_clear(struct grpc_status *status);

/* What matters in the headers and trailers of a reply. All zeros is empty. */
struct grpc_headers {
    size_t bytes;
    char *http_status, *content_type, *code, *message, *details;
};

/* False once there is more than GRPC_HEADER_LIMIT. */
bool grpc_headers_add(struct grpc_headers *headers, const char *name, const char *value);
/* Whether the body is something else than messages, such as a proxy's error page. */
bool grpc_headers_foreign(const struct grpc_headers *headers);
/* For a reply that has ended or is foreign. */
struct grpc_status grpc_headers_status(const struct grpc_headers *headers);
void grpc_headers_clear(struct grpc_headers *headers);

/* Room for unread bytes, which a channel lends to its streams. */
struct grpc_credit {
    size_t total;
    size_t lent;
    unsigned borrowers;
};

/* Returns the new loan of a stream that has `loan` and reads `appetite` more bytes. It grows by
 * what is read, up to a fair share. A window cannot be taken back, so the loan never falls below
 * `committed`, the part of it that the server has used or still may. */
size_t grpc_credit_adjust(struct grpc_credit *credit, size_t loan, size_t appetite,
                          size_t committed);
void grpc_credit_repay(struct grpc_credit *credit, size_t loan);

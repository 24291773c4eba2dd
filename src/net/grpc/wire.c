#include "net/grpc/wire.h"

#include <nghttp2/nghttp2.h>

#include "net/grpc/grpc.h"

/* What HTTP/2 counts for a header besides its text, so that empty ones are not free. */
#define HEADER_OVERHEAD 32
#define LARGEST_LOAN (16 * MIB)

void grpc_prefix_encode(uint8_t prefix[GRPC_PREFIX_SIZE], uint32_t length)
{
    uint32_t big_endian = GUINT32_TO_BE(length);

    prefix[0] = 0;
    memcpy(prefix + 1, &big_endian, sizeof big_endian);
}

bool grpc_prefix_decode(const uint8_t prefix[GRPC_PREFIX_SIZE], size_t *length,
                        struct grpc_status *refusal)
{
    uint32_t big_endian;

    memcpy(&big_endian, prefix + 1, sizeof big_endian);
    *length = GUINT32_FROM_BE(big_endian);
    if (prefix[0] != 0)
        *refusal = grpc_status_make(GRPC_INTERNAL, "the server compressed a message unasked");
    else if (*length > GRPC_MESSAGE_LIMIT)
        *refusal = grpc_status_make(GRPC_RESOURCE_EXHAUSTED,
                                    "a message of %zu bytes is longer than allowed", *length);
    else
        return true;
    refusal->permanent = true;
    return false;
}

struct grpc_status grpc_status_make(enum grpc_code code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return (struct grpc_status){.code = code, .message = g_utf8_make_valid(message, -1)};
}

static enum grpc_code code_of_reset(uint32_t http2_error)
{
    switch (http2_error) {
    case NGHTTP2_REFUSED_STREAM:
        return GRPC_UNAVAILABLE;
    case NGHTTP2_CANCEL:
        return GRPC_CANCELLED;
    case NGHTTP2_ENHANCE_YOUR_CALM:
        return GRPC_RESOURCE_EXHAUSTED;
    case NGHTTP2_INADEQUATE_SECURITY:
        return GRPC_PERMISSION_DENIED;
    default:
        return GRPC_INTERNAL;
    }
}

struct grpc_status grpc_status_of_reset(uint32_t http2_error)
{
    return grpc_status_make(code_of_reset(http2_error), "the stream was reset (%s)",
                            nghttp2_http2_strerror(http2_error));
}

void grpc_status_clear(struct grpc_status *status)
{
    g_free(status->message);
    g_bytes_unref(status->details);
    *status = (struct grpc_status){0};
}

static char **field_for(struct grpc_headers *headers, const char *name)
{
    return g_str_equal(name, ":status")                   ? &headers->http_status
           : g_str_equal(name, "content-type")            ? &headers->content_type
           : g_str_equal(name, "grpc-status")             ? &headers->code
           : g_str_equal(name, "grpc-message")            ? &headers->message
           : g_str_equal(name, "grpc-status-details-bin") ? &headers->details
                                                          : NULL;
}

bool grpc_headers_add(struct grpc_headers *headers, const char *name, const char *value)
{
    char **field = field_for(headers, name);

    headers->bytes += strlen(name) + strlen(value) + HEADER_OVERHEAD;
    if (headers->bytes > GRPC_HEADER_LIMIT)
        return false;
    if (field) {
        g_free(*field);
        *field = g_strstrip(g_strdup(value));
    }
    return true;
}

static unsigned http_status(const struct grpc_headers *headers)
{
    return g_ascii_strtoull(headers->http_status ?: "", NULL, 10);
}

bool grpc_headers_foreign(const struct grpc_headers *headers)
{
    static const char ours[] = "application/grpc";
    unsigned status = http_status(headers);

    if (status / 100 == 1)
        return false;
    return status != 200 ||
           g_ascii_strncasecmp(headers->content_type ?: "", ours, sizeof ours - 1) != 0;
}

static enum grpc_code code_of_http(unsigned status)
{
    switch (status) {
    case 400:
        return GRPC_INTERNAL;
    case 401:
        return GRPC_UNAUTHENTICATED;
    case 403:
        return GRPC_PERMISSION_DENIED;
    case 404:
        return GRPC_UNIMPLEMENTED;
    case 429:
    case 502:
    case 503:
    case 504:
        return GRPC_UNAVAILABLE;
    default:
        return GRPC_UNKNOWN;
    }
}

static GBytes *decode_details(const char *base64)
{
    /* Servers mostly leave out the padding, without which GLib drops the last bytes. */
    char *padded = g_strdup_printf("%s%.*s", base64, (int)(-strlen(base64) % 4), "===");
    gsize length = 0;

    g_base64_decode_inplace(padded, &length);
    return g_bytes_new_take(padded, length);
}

struct grpc_status grpc_headers_status(const struct grpc_headers *headers)
{
    guint64 code;

    if (!headers->code && grpc_headers_foreign(headers))
        return grpc_status_make(code_of_http(http_status(headers)),
                                "the reply is HTTP %u, and not gRPC", http_status(headers));
    if (!headers->code)
        return grpc_status_make(GRPC_INTERNAL, "the reply ended without a status");
    if (!g_ascii_string_to_unsigned(headers->code, 10, 0, GRPC_UNAUTHENTICATED, &code, NULL))
        code = GRPC_UNKNOWN;

    /* A message that is badly encoded is still worth showing. */
    g_autofree char *decoded = g_uri_unescape_string(headers->message, NULL);
    struct grpc_status status = grpc_status_make(code, "%s", decoded ?: headers->message ?: "");

    if (headers->details && *headers->details)
        status.details = decode_details(headers->details);
    return status;
}

void grpc_headers_clear(struct grpc_headers *headers)
{
    g_free(headers->http_status);
    g_free(headers->content_type);
    g_free(headers->code);
    g_free(headers->message);
    g_free(headers->details);
    *headers = (struct grpc_headers){0};
}

void grpc_credit_repay(struct grpc_credit *credit, size_t loan)
{
    credit->lent -= loan;
    credit->borrowers -= loan > 0;
}

size_t grpc_credit_adjust(struct grpc_credit *credit, size_t loan, size_t appetite,
                          size_t committed)
{
    grpc_credit_repay(credit, loan);

    /* Shares for the others, for this stream, and for the next to come. */
    size_t share = MIN(credit->total / (credit->borrowers + 2), LARGEST_LOAN);
    size_t wanted = MIN(loan + appetite, share);
    size_t adjusted = MIN(MAX(wanted, committed), credit->total - credit->lent);

    credit->lent += adjusted;
    credit->borrowers += adjusted > 0;
    return adjusted;
}

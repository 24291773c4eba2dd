/* How a gRPC call ended. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum grpc_code {
    GRPC_OK,
    GRPC_CANCELLED,
    GRPC_UNKNOWN,
    GRPC_INVALID_ARGUMENT,
    GRPC_DEADLINE_EXCEEDED,
    GRPC_NOT_FOUND,
    GRPC_ALREADY_EXISTS,
    GRPC_PERMISSION_DENIED,
    GRPC_RESOURCE_EXHAUSTED,
    GRPC_FAILED_PRECONDITION,
    GRPC_ABORTED,
    GRPC_OUT_OF_RANGE,
    GRPC_UNIMPLEMENTED,
    GRPC_INTERNAL,
    GRPC_UNAVAILABLE,
    GRPC_DATA_LOSS,
    GRPC_UNAUTHENTICATED,
};

/* A failed or lost connection is GRPC_UNAVAILABLE, and a timeout GRPC_DEADLINE_EXCEEDED. */
struct grpc_status {
    enum grpc_code code;
    bool permanent;  /* whatever the code, no try will work: a bad certificate, URL or header */
    char *message;   /* valid UTF-8; never NULL */
    GBytes *details; /* an encoded google.rpc.Status, or NULL */
};

/* Between the store's values and the messages of storage.proto, trusting nothing. Pure. */
#pragma once

#include <storage.pb-c.h>

#include "net/grpc/status.h"
#include "store/change.h"

#define MESSAGE_SET(message, field, value) ((message).has_##field = true, (message).field = (value))

/* Declares a pointer to an unpacked message, freed when it goes out of scope. */
#define AUTO_MESSAGE(type) __attribute__((cleanup(message_auto_free))) __typeof__(type) *
void message_auto_free(void *pointer);

GByteArray *message_pack(const ProtobufCMessage *message);
/* NULL if it is malformed. */
void *message_unpack(const ProtobufCMessageDescriptor *type, GBytes *bytes);

/* NULL unless `message` describes the object `name` under `prefix`. */
struct object *message_to_object(const Pb__Object *message, const char *prefix, const char *name);

/* An Object to be sent. It borrows the strings that it is given. */
struct description {
    Pb__Object object;
    Pb__Timestamp custom_time;
    GPtrArray *pairs;
};

void description_init(struct description *description, const char *bucket, const char *name);
void description_clear(struct description *description);
/* False if the text is not UTF-8. */
bool description_add_metadata(struct description *description, const char *key, const char *value);
void description_add_properties(struct description *description, pairs properties);

/* How to get back to an object quickly. All zeros knows nothing. */
struct route {
    char *token;
    GBytes *handle;
};

void route_clear(struct route *route);
/* Takes NULL, which changes nothing. */
void route_keep_handle(struct route *route, const Pb__Handle *handle);
/* Fills and returns `handle`, or NULL if the route has none. */
Pb__Handle *route_handle(const struct route *route, Pb__Handle *handle);

bool status_is_redirect(const struct grpc_status *status);
/* Learns what a redirect says, and ignores any other status. Returns the generation that it names,
 * or 0. */
int64_t route_follow(struct route *route, const struct grpc_status *status);

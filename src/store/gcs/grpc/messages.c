#include "store/gcs/grpc/messages.h"

#include "base/timestamp.h"

#define READ_REDIRECT "type.googleapis.com/google.storage.v2.BidiReadObjectRedirectedError"
#define WRITE_REDIRECT "type.googleapis.com/google.storage.v2.BidiWriteObjectRedirectedError"

/* An object's properties go by their names in the JSON API. */
#define CUSTOM_TIME "customTime"
#define STORAGE_CLASS "storageClass"

static const struct {
    const char *key;
    size_t offset;
} text_properties[] = {
    {"contentType", offsetof(Pb__Object, content_type)},
    {"contentEncoding", offsetof(Pb__Object, content_encoding)},
    {"contentDisposition", offsetof(Pb__Object, content_disposition)},
    {"contentLanguage", offsetof(Pb__Object, content_language)},
    {"cacheControl", offsetof(Pb__Object, cache_control)},
};

void message_auto_free(void *pointer)
{
    protobuf_c_message_free_unpacked(*(ProtobufCMessage **)pointer, NULL);
}

GByteArray *message_pack(const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    GByteArray *packed = g_byte_array_set_size(g_byte_array_new(), size);

    protobuf_c_message_pack(message, packed->data);
    return packed;
}

void *message_unpack(const ProtobufCMessageDescriptor *type, GBytes *bytes)
{
    return protobuf_c_message_unpack(type, NULL, g_bytes_get_size(bytes),
                                     g_bytes_get_data(bytes, NULL));
}

static struct timespec time_of(const Pb__Timestamp *time)
{
    return time ? (struct timespec){time->seconds, CLAMP(time->nanos, 0, 999999999)}
                : (struct timespec){0};
}

static void add_pair(GPtrArray *list, const char *key, const char *value)
{
    if (key && value) {
        g_ptr_array_add(list, (char *)key);
        g_ptr_array_add(list, (char *)value);
    }
}

static bool is_named(const Pb__Object *message, const char *prefix, const char *name)
{
    return message->name && g_str_has_prefix(message->name, prefix) &&
           g_str_equal(message->name + strlen(prefix), name);
}

struct object *message_to_object(const Pb__Object *message, const char *prefix, const char *name)
{
    if (!message || !is_named(message, prefix, name) || message->generation <= 0 ||
        message->size < 0)
        return NULL;

    g_autoptr(GPtrArray) metadata = g_ptr_array_new();
    g_autoptr(GPtrArray) properties = g_ptr_array_new();
    g_autofree char *custom_time =
        message->custom_time ? timestamp_format(time_of(message->custom_time)) : NULL;
    bool has_crc32c =
        message->finalize_time && message->checksums && message->checksums->has_crc32c;

    for (size_t i = 0; i < message->n_metadata; i++)
        add_pair(metadata, message->metadata[i]->key, message->metadata[i]->value ?: "");
    for (size_t i = 0; i < G_N_ELEMENTS(text_properties); i++)
        add_pair(properties, text_properties[i].key,
                 G_STRUCT_MEMBER(char *, message, text_properties[i].offset));
    add_pair(properties, CUSTOM_TIME, custom_time);
    add_pair(properties, STORAGE_CLASS, message->storage_class);
    g_ptr_array_add(metadata, NULL);
    g_ptr_array_add(properties, NULL);
    return object_new(&(struct object){
        .name = name,
        .size = message->size,
        .version = version_from_number(message->generation),
        .metadata_version = version_from_number(message->metageneration),
        .updated = time_of(message->update_time),
        .crc32c = has_crc32c ? message->checksums->crc32c : 0,
        .has_crc32c = has_crc32c,
        .unfinalized = !message->finalize_time,
        .metadata = (pairs)metadata->pdata,
        .properties = (pairs)properties->pdata,
    });
}

void description_init(struct description *description, const char *bucket, const char *name)
{
    *description = (struct description){PB__OBJECT__INIT, PB__TIMESTAMP__INIT,
                                        g_ptr_array_new_with_free_func(g_free)};
    description->object.bucket = (char *)bucket;
    description->object.name = (char *)name;
}

void description_clear(struct description *description)
{
    g_ptr_array_unref(description->pairs);
}

bool description_add_metadata(struct description *description, const char *key, const char *value)
{
    Pb__Pair pair = PB__PAIR__INIT;

    pair.key = (char *)key;
    pair.value = (char *)value;
    g_ptr_array_add(description->pairs, g_memdup2(&pair, sizeof pair));
    description->object.metadata = (Pb__Pair **)description->pairs->pdata;
    description->object.n_metadata = description->pairs->len;
    return g_utf8_validate(key, -1, NULL) && g_utf8_validate(value, -1, NULL);
}

void description_add_properties(struct description *description, pairs properties)
{
    struct timespec time;

    for (size_t i = 0; i < G_N_ELEMENTS(text_properties); i++)
        G_STRUCT_MEMBER(const char *, &description->object, text_properties[i].offset) =
            pairs_get(properties, text_properties[i].key);
    if (timestamp_parse(pairs_get(properties, CUSTOM_TIME), &time)) {
        MESSAGE_SET(description->custom_time, seconds, time.tv_sec);
        MESSAGE_SET(description->custom_time, nanos, time.tv_nsec);
        description->object.custom_time = &description->custom_time;
    }
}

void route_clear(struct route *route)
{
    g_clear_pointer(&route->token, g_free);
    g_clear_pointer(&route->handle, g_bytes_unref);
}

void route_keep_handle(struct route *route, const Pb__Handle *handle)
{
    if (!handle || handle->handle.len == 0)
        return;
    g_bytes_unref(route->handle);
    route->handle = g_bytes_new(handle->handle.data, handle->handle.len);
}

Pb__Handle *route_handle(const struct route *route, Pb__Handle *handle)
{
    if (!route->handle)
        return NULL;
    pb__handle__init(handle);
    handle->has_handle = true;
    handle->handle.data = (uint8_t *)g_bytes_get_data(route->handle, &handle->handle.len);
    return handle;
}

static void *find_redirect(const struct grpc_status *status, const char *url,
                           const ProtobufCMessageDescriptor *type)
{
    if (status->code != GRPC_ABORTED || !status->details)
        return NULL;

    AUTO_MESSAGE(Pb__Status) all = message_unpack(&pb__status__descriptor, status->details);

    for (size_t i = 0; all && i < all->n_details; i++) {
        const Pb__Detail *detail = all->details[i];

        if (g_strcmp0(detail->type_url, url) == 0)
            return protobuf_c_message_unpack(type, NULL, detail->value.len, detail->value.data);
    }
    return NULL;
}

static void redirect(struct route *route, const char *token, const Pb__Handle *handle)
{
    if (token) {
        g_free(route->token);
        route->token = g_strdup(token);
    }
    route_keep_handle(route, handle);
}

static bool follow(struct route *route, const struct grpc_status *status, int64_t *generation)
{
    const ProtobufCMessageDescriptor *of_read = &pb__read_redirect__descriptor;
    const ProtobufCMessageDescriptor *of_write = &pb__write_redirect__descriptor;
    AUTO_MESSAGE(Pb__ReadRedirect) read = find_redirect(status, READ_REDIRECT, of_read);
    AUTO_MESSAGE(Pb__WriteRedirect) write = find_redirect(status, WRITE_REDIRECT, of_write);

    if (read)
        redirect(route, read->routing_token, read->handle);
    if (write)
        redirect(route, write->routing_token, write->handle);
    *generation = write ? write->generation : 0;
    return read || write;
}

bool status_is_redirect(const struct grpc_status *status)
{
    struct route route = {0};
    int64_t generation;
    bool found = follow(&route, status, &generation);

    route_clear(&route);
    return found;
}

int64_t route_follow(struct route *route, const struct grpc_status *status)
{
    int64_t generation;

    follow(route, status, &generation);
    return generation;
}

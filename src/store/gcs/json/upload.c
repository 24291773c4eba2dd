/* An object and its metadata in one request. */
#include <errno.h>

#include "base/metrics.h"
#include "store/gcs/json/creation.h"
#include "store/gcs/json/decode.h"
#include "store/gcs/json/json.h"
#include "store/gcs/json/url.h"

struct upload {
    struct creation creation; /* first, since it is the call's `arg` */
    const struct store_body *body;
    const char *type;
    const char *head;
    const char *tail;
};

static void add_parts(struct call *call, struct http_request *request)
{
    const struct upload *upload = call->arg;

    http_add_header(request, "Content-Type", upload->type);
    http_add_body(request, upload->head, strlen(upload->head));
    for (size_t i = 0; i < upload->body->count; i++)
        http_add_chunk(request, upload->body->chunks[i]);
    http_add_body(request, upload->tail, strlen(upload->tail));
}

static char *multipart_head(const char *boundary, const json_t *resource)
{
    g_autofree char *json = encode_json(resource);
    const char *type = json_string_at(resource, "contentType");

    if (!type || !*type || strpbrk(type, "\r\n"))
        type = "application/octet-stream";
    return g_strdup_printf("--%s\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n%s\r\n"
                           "--%s\r\nContent-Type: %s\r\n\r\n",
                           boundary, json, boundary, type);
}

int api_upload(struct api *api, const struct store_target *target, const struct store_body *body,
               struct object **made)
{
    struct creation creation;
    g_autoptr(json_t) resource = creation_begin(&creation, api, target);
    g_autofree char *crc32c = encode_crc32c(body->crc32c);

    if (!resource)
        return -EINVAL;
    creation.content = fingerprint_of_body(body);
    json_object_set_new(resource, "crc32c", json_string(crc32c));

    /* Drawn after the data was written, so that no data can hold it by design. */
    struct random_id boundary = random_id_new();
    g_autofree char *type = g_strconcat("multipart/related; boundary=", boundary.text, NULL);
    g_autofree char *head = multipart_head(boundary.text, resource);
    g_autofree char *tail = g_strdup_printf("\r\n--%s--\r\n", boundary.text);
    struct upload upload = {creation, body, type, head, tail};
    GString *url = g_string_append(url_new(api, "/upload"), "/o?uploadType=multipart");
    struct call call = creation_call(&upload.creation, api, "upload", target, url);

    url_param(url, "fields", OBJECT_FIELDS);
    call.prepare = add_parts;
    call.uploads = true;

    int result = call_run(&call);

    metrics.bytes_uploaded += result == 0 ? creation.content.size : 0;
    return creation_end(&upload.creation, &call, result, made);
}

#include "auth/sigv4.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdbool.h>

#define ALGORITHM "AWS4-HMAC-SHA256"

/* A header, or a parameter of the query, in its canonical form. */
struct field {
    char *name;
    char *value;
};

static void field_clear(void *field)
{
    g_free(((struct field *)field)->name);
    g_free(((struct field *)field)->value);
}

static GArray *fields_new(void)
{
    GArray *fields = g_array_new(FALSE, FALSE, sizeof(struct field));

    g_array_set_clear_func(fields, field_clear);
    return fields;
}

static int compare_fields(const void *a, const void *b)
{
    const struct field *left = a;
    const struct field *right = b;

    return strcmp(left->name, right->name) ?: strcmp(left->value, right->value);
}

static char *hex_of(const unsigned char digest[SHA256_DIGEST_LENGTH])
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
        g_string_append_printf(text, "%02x", digest[i]);
    return g_string_free(text, FALSE);
}

char *sigv4_hash(const void *data, size_t length)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];

    return hex_of(SHA256(data, length, digest));
}

static bool is_s3(const struct sigv4_request *request)
{
    return g_str_equal(request->service, "s3");
}

/* Escapes all but the unreserved characters and `allowed`, however `text` was escaped. */
static char *escape_afresh(const char *text, const char *allowed)
{
    g_autofree char *plain = g_uri_unescape_string(text, NULL);

    return g_uri_escape_string(plain ?: text, allowed, FALSE);
}

static char *canonical_path(const struct sigv4_request *request, const char *path)
{
    if (is_s3(request))
        return escape_afresh(*path ? path : "/", "/");

    g_autofree char *tidy = g_canonicalize_filename(path + strspn(path, "/"), "/");
    bool lost_slash = g_str_has_suffix(path, "/") && !g_str_has_suffix(tidy, "/");
    g_autofree char *whole = g_strconcat(tidy, lost_slash ? "/" : "", NULL);

    return g_uri_escape_string(whole, "/", FALSE);
}

static char *canonical_query(const char *query)
{
    g_auto(GStrv) parts = g_strsplit(query ?: "", "&", -1);
    g_autoptr(GArray) fields = fields_new();
    GString *text = g_string_new(NULL);

    for (char **part = parts; *part; part++) {
        char *value = *part;
        const char *name = strsep(&value, "=");

        if (!*name)
            continue;

        struct field field = {escape_afresh(name, NULL), escape_afresh(value ?: "", NULL)};

        g_array_append_val(fields, field);
    }
    g_array_sort(fields, compare_fields);
    for (unsigned i = 0; i < fields->len; i++) {
        const struct field *field = &g_array_index(fields, struct field, i);

        g_string_append_printf(text, "%s%s=%s", i > 0 ? "&" : "", field->name, field->value);
    }
    return g_string_free(text, FALSE);
}

static void add_header(GArray *headers, const char *name, const char *value)
{
    if (!value)
        return;

    struct field header = {g_ascii_strdown(name, -1), g_strstrip(g_strdup(value))};

    g_array_append_val(headers, header);
}

static char *host_header(GUri *uri)
{
    const char *host = g_uri_get_host(uri);
    int port = g_uri_get_port(uri);
    int usual_port = g_str_equal(g_uri_get_scheme(uri), "https") ? 443 : 80;
    GString *text = g_string_new(NULL);

    g_string_printf(text, strchr(host, ':') ? "[%s]" : "%s", host);
    if (port > 0 && port != usual_port)
        g_string_append_printf(text, ":%d", port);
    return g_string_free(text, FALSE);
}

/* Appends a line for each header to `text`, and returns the list of their names. */
static char *append_headers(GString *text, const GArray *headers)
{
    GString *names = g_string_new(NULL);

    for (unsigned i = 0; i < headers->len; i++) {
        const struct field *header = &g_array_index(headers, struct field, i);

        g_string_append_printf(names, "%s%s", i > 0 ? ";" : "", header->name);
        g_string_append_printf(text, "%s:", header->name);
        for (const char *at = header->value; *at; at++)
            if (at[0] != ' ' || at[1] != ' ')
                g_string_append_c(text, *at);
        g_string_append_c(text, '\n');
    }
    return g_string_free(names, FALSE);
}

/* Each part of the scope turns the key into the next, and the last key signs `text`. */
static char *signature_of(const char *secret, const char *scope, const char *text)
{
    g_autofree char *first = g_strconcat("AWS4", secret, NULL);
    g_auto(GStrv) parts = g_strsplit(scope, "/", -1);
    unsigned count = g_strv_length(parts);
    unsigned char digests[2][SHA256_DIGEST_LENGTH];
    const unsigned char *key = (unsigned char *)first;

    for (unsigned i = 0; i <= count; i++) {
        const char *message = i < count ? parts[i] : text;
        int key_length = i == 0 ? (int)strlen(first) : SHA256_DIGEST_LENGTH;

        HMAC(EVP_sha256(), key, key_length, (const unsigned char *)message, strlen(message),
             digests[i % 2], NULL);
        key = digests[i % 2];
    }
    return hex_of(key);
}

static char *authorization_of(const struct sigv4_request *request, const struct aws_keys *keys,
                              const GArray *headers, const char *stamp, const char *payload_hash)
{
    g_autofree char *path = NULL;
    g_autofree char *query = NULL;

    /* Parsing would take "." and ".." out of the path; splitting does not. */
    g_uri_split(request->url, G_URI_FLAGS_ENCODED, NULL, NULL, NULL, NULL, &path, &query, NULL,
                NULL);

    g_autofree char *signed_path = canonical_path(request, path);
    g_autofree char *signed_query = canonical_query(query);
    g_autoptr(GString) canonical = g_string_new(NULL);

    g_string_printf(canonical, "%s\n%s\n%s\n", request->method, signed_path, signed_query);

    g_autofree char *names = append_headers(canonical, headers);

    g_string_append_printf(canonical, "\n%s\n%s", names, payload_hash);

    g_autofree char *hash = sigv4_hash(canonical->str, canonical->len);
    g_autofree char *scope =
        g_strdup_printf("%.8s/%s/%s/aws4_request", stamp, request->region, request->service);
    g_autofree char *text = g_strjoin("\n", ALGORITHM, stamp, scope, hash, NULL);
    g_autofree char *signature = signature_of(keys->secret, scope, text);

    return g_strdup_printf(ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s", keys->id,
                           scope, names, signature);
}

char **sigv4_sign(const struct sigv4_request *request, const struct aws_keys *keys)
{
    g_autoptr(GUri) uri = g_uri_parse(request->url, G_URI_FLAGS_ENCODED, NULL);

    if (!uri || !g_uri_get_host(uri))
        return NULL;

    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(request->time);
    g_autofree char *stamp = g_date_time_format(time, "%Y%m%dT%H%M%SZ");
    g_autofree char *host = host_header(uri);
    g_autofree char *payload_hash = g_strdup(request->payload_hash) ?: sigv4_hash("", 0);
    g_autoptr(GArray) headers = fields_new();

    for (const char *const *at = request->headers; at && *at; at += 2)
        add_header(headers, at[0], at[1]);
    add_header(headers, "host", host);
    add_header(headers, "x-amz-date", stamp);
    add_header(headers, "x-amz-security-token", keys->session_token);
    add_header(headers, "x-amz-content-sha256", is_s3(request) ? payload_hash : NULL);
    g_array_sort(headers, compare_fields);

    g_autofree char *authorization = authorization_of(request, keys, headers, stamp, payload_hash);
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();

    for (unsigned i = 0; i < headers->len; i++) {
        const struct field *header = &g_array_index(headers, struct field, i);

        g_strv_builder_add_many(all, header->name, header->value, NULL);
    }
    g_strv_builder_add_many(all, "Authorization", authorization, NULL);
    return g_strv_builder_end(all);
}

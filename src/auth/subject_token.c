#include "auth/subject_token.h"

#include "auth/aws_source.h"
#include "auth/executable_source.h"
#include "auth/oauth.h"
#include "base/error.h"
#include "base/log.h"

#define FIELD_NAME "subject_token_field_name"
#define ADVICE "check \"credential_source\" in the key file"

static const char *format_of(const json_t *source)
{
    return credential_optional(json_object_get(source, "format"), "type") ?: "text";
}

static bool is_json(const json_t *source)
{
    return g_ascii_strcasecmp(format_of(source), "json") == 0;
}

static bool check_kind(const json_t *source, GError **error)
{
    if (json_object_get(source, "certificate"))
        return fail_with(error, ENOTSUP,
                         "its kind of \"credential_source\", \"certificate\", is not supported");
    return !credential_optional(source, "file") != !credential_optional(source, "url") ||
           fail_with(error, EINVAL, "its \"credential_source\" needs either \"file\" or \"url\"");
}

static bool check_format(const json_t *source, GError **error)
{
    if (is_json(source))
        return credential_require(json_object_get(source, "format"),
                                  (const char *[]){FIELD_NAME, NULL}, error);
    return g_ascii_strcasecmp(format_of(source), "text") == 0 ||
           fail_with(error, ENOTSUP, "its \"format\", \"%.64s\", is neither text nor json",
                     format_of(source));
}

static bool check_request(const json_t *source, GError **error)
{
    g_autofree char *url = oauth_url_at(source, "url", NULL, error);
    const char *name;
    json_t *value;

    if (!url)
        return false;
    json_object_foreach (json_object_get(source, "headers"), name, value) {
        if (!g_regex_match_simple("^[A-Za-z0-9_.-]+\\z", name, 0, 0) || !json_is_string(value) ||
            strpbrk(json_string_value(value), "\r\n"))
            return fail_with(error, EINVAL, "one of its \"headers\" is malformed");
    }
    return true;
}

bool subject_token_check(const json_t *file, GError **error)
{
    const json_t *source = subject_token_source(file);

    if (json_object_get(source, "environment_id"))
        return aws_source_check(file, error);
    if (json_object_get(source, "executable"))
        return executable_source_check(file, error);
    return check_kind(source, error) && check_format(source, error) &&
           (credential_optional(source, "file") || check_request(source, error));
}

/* `origin` says where `text` came from. */
static int extract(const json_t *source, const char *text, const char *origin, char **token,
                   GError **error)
{
    g_autoptr(json_t) fields = is_json(source) ? json_loads(text, 0, NULL) : NULL;

    if (is_json(source))
        text =
            json_string_at(fields, json_string_at(json_object_get(source, "format"), FIELD_NAME));

    g_autofree char *found = g_strstrip(g_strdup(text ?: ""));

    if (!*found)
        return fail_as(error, EACCES, "found no subject token in %s; " ADVICE, origin);
    *token = g_steal_pointer(&found);
    return 0;
}

static TASK_FN int read_file(const json_t *source, char **token, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    const char *path = json_string_at(source, "file");
    g_autofree char *shown = log_one_line(path);

    if (credential_load_text(path, text, &cause))
        return extract(source, text->str, shown, token, error);
    if (!cause)
        return fail_as(error, ECANCELED, "the request for a token was cancelled");
    return fail_as(error, EACCES, "cannot read the subject token in %s: %s; " ADVICE, shown,
                   cause->message);
}

static TASK_FN int read_url(const json_t *source, struct http_client *http, char **token,
                            GError **error)
{
    const char *url = json_string_at(source, "url");
    g_autofree char *server = oauth_server_name(url);
    g_autofree char *origin = g_strconcat("the reply of ", server, NULL);
    AUTO(http_request) request = http_request_new("GET", url);
    const char *name;
    json_t *value;

    json_object_foreach (json_object_get(source, "headers"), name, value) {
        http_add_header(request, name, json_string_value(value));
    }
    return oauth_send(http, request, server, ADVICE, error)
               ?: extract(source, request->reply->str, origin, token, error);
}

int subject_token_read(const json_t *file, struct http_client *http, char **token, GError **error)
{
    const json_t *source = subject_token_source(file);

    if (json_object_get(source, "environment_id"))
        return aws_source_read(file, http, token, error);
    if (json_object_get(source, "executable"))
        return executable_source_read(file, token, error);
    return credential_optional(source, "file") ? read_file(source, token, error)
                                               : read_url(source, http, token, error);
}

/* Acting as a service account: another credential's token is exchanged for one of the account's. */
#include "auth/oauth.h"
#include "base/error.h"

#define URL_FIELD "service_account_impersonation_url"
#define USUAL_SECONDS 3600
#define FEWEST_SECONDS 600
#define MOST_SECONDS 43200

struct impersonation {
    struct credential credential;
    struct credential *source;
    char *url;
    char *body;
};

static TASK_FN int fetch(struct credential *credential, struct http_client *http,
                         struct token *token, GError **error)
{
    struct impersonation *impersonation = (struct impersonation *)credential;
    struct token own;
    int result = impersonation->source->fetch(impersonation->source, http, &own, error);

    if (result != 0)
        return result;

    g_autofree char *bearer = g_strconcat("Bearer ", own.text, NULL);
    g_autofree char *server = oauth_server_name(impersonation->url);
    AUTO(http_request) request = http_request_new("POST", impersonation->url);

    g_free(own.text);
    http_add_header(request, "Authorization", bearer);
    http_add_header(request, "Content-Type", "application/json");
    http_add_body(request, impersonation->body, strlen(impersonation->body));
    return oauth_perform(http, request, server,
                         "to impersonate a service account, the caller needs the role "
                         "iam.serviceAccountTokenCreator on it",
                         token, error);
}

static void destroy(struct credential *credential)
{
    struct impersonation *impersonation = (struct impersonation *)credential;

    credential_free(impersonation->source);
    g_free(impersonation->url);
    g_free(impersonation->body);
    g_free(impersonation);
}

static bool read_lifetime(const json_t *file, gint64 *seconds, GError **error)
{
    const json_t *given = json_object_get(json_object_get(file, "service_account_impersonation"),
                                          "token_lifetime_seconds");

    *seconds = given ? json_integer_value(given) : USUAL_SECONDS;
    if (json_is_string(given))
        g_ascii_string_to_signed(json_string_value(given), 10, 0, G_MAXINT, seconds, NULL);
    return (*seconds >= FEWEST_SECONDS && *seconds <= MOST_SECONDS) ||
           fail_with(error, EINVAL, "its \"token_lifetime_seconds\" is not from %d to %d",
                     FEWEST_SECONDS, MOST_SECONDS);
}

static char *request_body(const json_t *file, const char *scope, GError **error)
{
    json_t *delegates = json_object_get(file, "delegates");
    gint64 seconds;

    if (!read_lifetime(file, &seconds, error))
        return NULL;

    g_autofree char *lifetime = g_strdup_printf("%" G_GINT64_FORMAT "s", seconds);
    g_autoptr(json_t) body =
        json_pack("{s[s] ss sO*}", "scope", scope, "lifetime", lifetime, "delegates",
                  json_array_size(delegates) > 0 ? delegates : NULL);

    return json_dumps(body, JSON_COMPACT);
}

static char *identity_of(const char *url, const struct credential *source)
{
    g_auto(GStrv) parts = g_regex_split_simple("/serviceAccounts/([^/:?]+):", url, 0, 0);

    return g_strdup_printf("the service account %s, impersonated by %s", parts[1] ?: "of the file",
                           source->identity);
}

struct credential *impersonation_new(struct credential *source, const json_t *file,
                                     const char *scope, GError **error)
{
    g_autofree char *url = oauth_url_at(file, URL_FIELD, NULL, error);
    char *body = url ? request_body(file, scope, error) : NULL;

    if (!body) {
        credential_free(source);
        return NULL;
    }

    struct impersonation *impersonation = g_new(struct impersonation, 1);

    *impersonation = (struct impersonation){
        .credential = {fetch, destroy, identity_of(url, source), g_strdup(source->universe)},
        .source = source,
        .url = g_strdup(url),
        .body = body,
    };
    return &impersonation->credential;
}

struct credential *impersonated_account_new(const json_t *file, const char *scope, GError **error)
{
    const json_t *inner = json_object_get(file, "source_credentials");

    if (json_object_get(inner, "source_credentials")) {
        g_set_error(error, GCSFUSE_ERROR, ENOTSUP,
                    "its \"source_credentials\" have a source of their own, which is what "
                    "\"delegates\" are for");
        return NULL;
    }

    struct credential *source = credential_from_json(inner, PLATFORM_SCOPE, error);

    g_prefix_error(error, "\"source_credentials\": ");
    return source ? impersonation_new(source, file, scope, error) : NULL;
}

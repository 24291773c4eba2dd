#include "auth/oauth.h"

#include "base/error.h"

#define GOOGLE_TOKEN_URI "https://oauth2.googleapis.com/token"
#define REPLY_LIMIT (64 * KIB)
/* Google's longest tokens, those of its Security Token Service, have 12 KiB. */
#define TOKEN_LIMIT (16 * KIB)
#define USUAL_LIFETIME_SECONDS 3600
#define LONGEST_LIFETIME_SECONDS (24 * 3600)

#define fail_as(error, code, ...) (g_set_error(error, GCSFUSE_ERROR, code, __VA_ARGS__), -(code))

char *oauth_token_uri(const json_t *file, GError **error)
{
    const json_t *given = json_object_get(file, "token_uri");
    const char *text = given ? json_string_value(given) : GOOGLE_TOKEN_URI;
    g_autoptr(GUri) uri = text ? g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL) : NULL;

    if (uri && g_regex_match_simple("^https?://[^/][!-~]*\\z", text, G_REGEX_CASELESS, 0))
        return g_strdup(text);
    g_set_error(error, GCSFUSE_ERROR, EINVAL, "its \"token_uri\" is not an HTTP or HTTPS URL");
    return NULL;
}

/* Where the server does not say, a guess is safe: a token that is refused gets replaced. */
static int64_t lifetime_of(const json_t *reply)
{
    const json_t *given = json_object_get(reply, "expires_in");
    double seconds = USUAL_LIFETIME_SECONDS;

    if (json_is_number(given))
        seconds = json_number_value(given);
    else if (json_is_string(given))
        seconds = g_ascii_strtod(json_string_value(given), NULL);
    return seconds > 0 ? (int64_t)(MIN(seconds, LONGEST_LIFETIME_SECONDS) * SECOND) : 0;
}

/* Why `text` cannot go into a header, or NULL if it can. */
static const char *token_fault(const char *text)
{
    if (!text || !*text)
        return "no access token";
    if (strlen(text) > TOKEN_LIMIT)
        return "a token longer than 16 KiB";
    for (; *text; text++)
        if (!g_ascii_isgraph(*text))
            return "a token with characters that are not allowed";
    return NULL;
}

/* Only OAuth's short error code is repeated: free text could quote what we sent. */
static char *describe_status(int status, const json_t *reply)
{
    const char *code = json_string_at(reply, "error");

    if (code && g_regex_match_simple("^[a-z_]{1,32}\\z", code, 0, 0))
        return g_strdup_printf("HTTP %d, %s", status, code);
    return g_strdup_printf("HTTP %d", status);
}

static int read_reply(const struct http_request *request, const char *server, const char *advice,
                      struct token *token, GError **error)
{
    g_autoptr(json_t) reply = json_loadb(request->reply->str, request->reply->len, 0, NULL);
    g_autofree char *status = describe_status(request->status, reply);
    const char *text = json_string_at(reply, "access_token");
    const char *fault = token_fault(text);

    if (request->status == 408 || request->status == 429 || request->status >= 500)
        return fail_as(error, EAGAIN, "%s is unavailable (%s); try again later", server, status);
    if (request->status != 200)
        return fail_as(error, EACCES, "%s refused to give a token (%s); %s", server, status,
                       advice);
    if (fault)
        return fail_as(error, EACCES, "%s sent %s; check that it is the right server", server,
                       fault);
    *token = (struct token){.text = g_strdup(text), .lifetime = lifetime_of(reply)};
    return 0;
}

int oauth_perform(struct http_client *http, struct http_request *request, const char *server,
                  const char *advice, struct token *token, GError **error)
{
    request->reply_limit = REPLY_LIMIT;

    int result = http_perform(http, request);

    if (result == 0)
        return read_reply(request, server, advice, token, error);
    if (result == -ECANCELED)
        return fail_as(error, ECANCELED, "the request for a token was cancelled");
    if (result == -EAGAIN)
        return fail_as(error, EAGAIN, "cannot reach %s: %s; check the network", server,
                       request->error);
    return fail_as(error, EACCES, "cannot get a token from %s: %s; check its address%s", server,
                   request->error,
                   result == -EPROTO ? ", and that SSL_CERT_FILE or the system trusts it" : "");
}

int oauth_post(struct http_client *http, const char *token_uri, const char *const *form,
               const char *advice, struct token *token, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(token_uri, G_URI_FLAGS_ENCODED, NULL);
    g_autofree char *server = g_strconcat("the token server ", g_uri_get_host(uri), NULL);
    g_autoptr(GString) body = g_string_new(NULL);
    AUTO(http_request) request = http_request_new("POST", token_uri);

    for (; *form; form += 2) {
        g_string_append_printf(body, "%s%s=", body->len > 0 ? "&" : "", form[0]);
        g_string_append_uri_escaped(body, form[1], NULL, FALSE);
    }
    http_add_header(request, "Content-Type", "application/x-www-form-urlencoded");
    http_add_body(request, body->str, body->len);
    return oauth_perform(http, request, server, advice, token, error);
}

#include "auth/oauth.h"

#include "base/timestamp.h"

#define REPLY_LIMIT (64 * KIB)
/* Google's longest tokens, those of its Security Token Service, have 12 KiB. */
#define TOKEN_LIMIT (16 * KIB)
#define USUAL_LIFETIME_SECONDS 3600
#define LONGEST_LIFETIME_SECONDS (24 * 3600)

bool oauth_is_http_url(const char *text)
{
    return text && g_uri_is_valid(text, G_URI_FLAGS_ENCODED, NULL) &&
           g_regex_match_simple("^https?://[^/][!-~]*\\z", text, G_REGEX_CASELESS, 0);
}

char *oauth_url_at(const json_t *file, const char *key, const char *usual, GError **error)
{
    const json_t *given = json_object_get(file, key);
    const char *text = given ? json_string_value(given) : usual;

    if (oauth_is_http_url(text))
        return g_strdup(text);
    g_set_error(error, GCSFUSE_ERROR, EINVAL, "its \"%s\" is not an HTTP or HTTPS URL", key);
    return NULL;
}

char *oauth_server_name(const char *url)
{
    g_autofree char *host = NULL;

    g_uri_split_network(url, G_URI_FLAGS_ENCODED, NULL, &host, NULL, NULL);
    return g_strconcat("the token server ", host, NULL);
}

/* Where the server does not say, a guess is safe: a token that is refused gets replaced. */
static int64_t lifetime_of(const json_t *reply)
{
    const json_t *given = json_object_get(reply, "expires_in");
    const char *end = json_string_at(reply, "expiry") ?: json_string_at(reply, "expireTime");
    double seconds = USUAL_LIFETIME_SECONDS;
    struct timespec expiry;

    /* A server written in Go gives the year 1 for "never". */
    if (timestamp_parse(end, &expiry) && expiry.tv_sec > 0)
        seconds = (double)(expiry.tv_sec - timestamp_now().tv_sec);
    else if (json_is_number(given))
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

/* A server may say in words that it is busy, under a status that looks final. */
static bool is_transient(int status, const json_t *reply)
{
    static const char *const busy[] = {"internal_failure", "server_error",
                                       "temporarily_unavailable", NULL};

    return status == 408 || status == 429 || status >= 500 ||
           g_strv_contains(busy, json_string_at(reply, "error") ?: "") ||
           g_strv_contains(busy, json_string_at(reply, "error_description") ?: "");
}

static int judge_status(const struct http_request *request, const char *server, const char *advice,
                        GError **error)
{
    g_autoptr(json_t) reply = json_parse_text(request->reply);
    g_autofree char *status = describe_status(request->status, reply);

    if (request->status / 100 == 2)
        return 0;
    if (is_transient(request->status, reply))
        return fail_as(error, EAGAIN, "%s is unavailable (%s); try again later", server, status);
    return fail_as(error, EACCES, "%s refused to give a token (%s); %s", server, status, advice);
}

int oauth_read_token(const GString *body, const char *server, struct token *token, GError **error)
{
    g_autoptr(json_t) reply = json_parse_text(body);
    const char *text =
        json_string_at(reply, "access_token") ?: json_string_at(reply, "accessToken");
    const char *fault = token_fault(text);

    if (fault)
        return fail_as(error, EACCES, "%s sent %s; check that it is the right server", server,
                       fault);
    *token = (struct token){.text = g_strdup(text), .lifetime = lifetime_of(reply)};
    return 0;
}

int oauth_send(struct http_client *http, struct http_request *request, const char *server,
               const char *advice, GError **error)
{
    request->reply_limit = REPLY_LIMIT;

    int result = http_perform(http, request);

    if (result == 0)
        return judge_status(request, server, advice, error);
    if (result == -ECANCELED)
        return fail_as(error, ECANCELED, "the request for a token was cancelled");
    if (result == -EAGAIN)
        return fail_as(error, EAGAIN, "cannot reach %s: %s; check the network", server,
                       request->error);
    return fail_as(error, EACCES, "cannot get a token from %s: %s; check its address%s", server,
                   request->error,
                   result == -EPROTO ? ", and that SSL_CERT_FILE or the system trusts it" : "");
}

int oauth_perform(struct http_client *http, struct http_request *request, const char *server,
                  const char *advice, struct token *token, GError **error)
{
    return oauth_send(http, request, server, advice, error)
               ?: oauth_read_token(request->reply, server, token, error);
}

void oauth_identify_client(struct http_request *request, const json_t *file)
{
    const char *id = credential_optional(file, "client_id");

    if (!id)
        return;

    g_autofree char *pair = g_strconcat(id, ":", json_string_at(file, "client_secret"), NULL);
    g_autofree char *encoded = g_base64_encode((unsigned char *)pair, strlen(pair));
    g_autofree char *basic = g_strconcat("Basic ", encoded, NULL);

    http_add_header(request, "Authorization", basic);
}

char *oauth_exchange_url(const json_t *file, const char *method, GError **error)
{
    g_autofree char *usual =
        g_strdup_printf("https://sts.%s/v1/%s", credential_universe(file), method);

    return oauth_url_at(file, "token_url", usual, error);
}

int oauth_post(struct http_client *http, struct http_request *request, const char *url,
               const struct form_field *form, const char *advice, struct token *token,
               GError **error)
{
    g_autofree char *server = oauth_server_name(url);
    g_autoptr(GString) body = g_string_new(NULL);

    for (; form->name; form++) {
        if (!form->value)
            continue;
        g_string_append_printf(body, "%s%s=", body->len > 0 ? "&" : "", form->name);
        g_string_append_uri_escaped(body, form->value, NULL, FALSE);
    }
    http_add_header(request, "Content-Type", "application/x-www-form-urlencoded");
    http_add_body(request, body->str, body->len);
    return oauth_perform(http, request, server, advice, token, error);
}

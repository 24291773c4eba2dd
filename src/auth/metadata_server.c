/* The service account attached to a machine on Google Cloud, whose metadata server has tokens. */
#include "auth/oauth.h"
#include "base/error.h"

#define DEFAULT_HOST "metadata.google.internal"
#define TOKEN_PATH "/computeMetadata/v1/instance/service-accounts/default/token"
/* Elsewhere the request may just vanish, and the user is waiting to hear what is wrong. */
#define FIRST_ANSWER_TIMEOUT (5 * SECOND)

struct metadata_server {
    struct credential credential;
    char *url;
    char *other_url; /* of the same server, for when `url` gives no answer; may be NULL */
    bool known;      /* to exist, so that silence is an outage */
};

static TASK_FN int ask(struct metadata_server *server, struct http_client *http,
                       struct token *token, bool *answered, GError **error)
{
    AUTO(http_request) request = http_request_new("GET", server->url);

    http_add_header(request, "Metadata-Flavor", "Google");
    request->bypass_proxy = true;
    if (!server->known)
        request->idle_timeout = FIRST_ANSWER_TIMEOUT;

    int result =
        oauth_perform(http, request, "the metadata server",
                      "attach a service account to this machine, or pass --key-file", token, error);

    *answered = request->status != 0;
    server->known |= *answered;
    if (server->known || result == -ECANCELED)
        return result;
    g_clear_error(error);
    g_set_error(error, GCSFUSE_ERROR, ENOKEY,
                "found no credentials, and no metadata server (%s); pass --key-file, run `gcloud "
                "auth application-default login`, or pass --anonymous-access for a public bucket",
                request->error);
    return -ENOKEY;
}

static TASK_FN int fetch(struct credential *credential, struct http_client *http,
                         struct token *token, GError **error)
{
    struct metadata_server *server = (struct metadata_server *)credential;
    bool answered;
    int result = ask(server, http, token, &answered, error);

    if (answered || result == -ECANCELED || !server->other_url)
        return result;

    char *silent = server->url;

    server->url = server->other_url;
    server->other_url = silent;
    g_clear_error(error);
    return ask(server, http, token, &answered, error);
}

static TASK_FN char **fetch_scopes(struct credential *credential, struct http_client *http)
{
    g_autofree char *account = g_path_get_dirname(((struct metadata_server *)credential)->url);
    g_autofree char *url = g_strconcat(account, "/scopes", NULL);
    AUTO(http_request) request = http_request_new("GET", url);

    http_add_header(request, "Metadata-Flavor", "Google");
    request->bypass_proxy = true;
    request->idle_timeout = FIRST_ANSWER_TIMEOUT;
    if (http_perform(http, request) < 0 || request->status != 200)
        return NULL;
    return g_regex_split_simple("\\s+", g_strstrip(request->reply->str), G_REGEX_RAW, 0);
}

static void destroy(struct credential *credential)
{
    struct metadata_server *server = (struct metadata_server *)credential;

    g_free(server->url);
    g_free(server->other_url);
    g_free(server);
}

const char *metadata_server_host(char **environment)
{
    static const char *const names[] = {"GCE_METADATA_HOST", "GCE_METADATA_ROOT",
                                        "GCE_METADATA_IP"};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *host = g_environ_getenv(environment, names[i]);

        if (host && *host)
            return host;
    }
    return DEFAULT_HOST;
}

bool metadata_server_is_known(const char *host, const char *product_file)
{
    g_autofree char *product = NULL;

    return g_str_equal(host, DEFAULT_HOST) &&
           g_file_get_contents(product_file, &product, NULL, NULL) &&
           g_str_has_prefix(product, "Google");
}

struct credential *metadata_server_new(const char *host, const char *address)
{
    struct metadata_server *server = g_new(struct metadata_server, 1);

    *server = (struct metadata_server){
        .credential = {fetch, destroy, g_strconcat("the metadata server ", host, NULL),
                       .scopes = fetch_scopes},
        .url = g_strconcat("http://", address ?: host, TOKEN_PATH, NULL),
        .other_url = address ? g_strconcat("http://", host, TOKEN_PATH, NULL) : NULL,
        .known = address != NULL,
    };
    return &server->credential;
}

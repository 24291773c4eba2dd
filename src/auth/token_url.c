/* A server of the user's own that answers a GET with a token. */
#include "auth/oauth.h"
#include "base/error.h"

struct token_url {
    struct credential credential;
    char *url;
    char *socket; /* NULL for TCP */
    bool reuse;
};

static TASK_FN int fetch(struct credential *credential, struct http_client *http,
                         struct token *token, GError **error)
{
    struct token_url *server = (struct token_url *)credential;
    AUTO(http_request) request = http_request_new("GET", server->url);

    request->unix_socket = server->socket;
    request->bypass_proxy = server->socket != NULL;

    int result =
        oauth_perform(http, request, credential->identity, "check --token-url", token, error);

    if (!server->reuse)
        token->lifetime = 0;
    return result;
}

static void destroy(struct credential *credential)
{
    struct token_url *server = (struct token_url *)credential;

    g_free(server->url);
    g_free(server->socket);
    g_free(server);
}

static bool locate_socket(struct token_url *server, const char *url)
{
    g_autoptr(GUri) uri =
        g_uri_parse(url, G_URI_FLAGS_ENCODED_QUERY | G_URI_FLAGS_ENCODED_FRAGMENT, NULL);

    if (!uri || !g_str_equal(g_uri_get_scheme(uri), "unix") || *(g_uri_get_host(uri) ?: "") ||
        !g_path_is_absolute(g_uri_get_path(uri)))
        return false;

    const char *path = g_uri_get_fragment(uri) ?: "";
    const char *query = strchr(path, '?') ? NULL : g_uri_get_query(uri);

    server->socket = g_strdup(g_uri_get_path(uri));
    server->url =
        g_strconcat("http://unix/", path + (*path == '/'), query ? "?" : NULL, query, NULL);
    server->credential.identity = g_strconcat("the token server at ", server->socket, NULL);
    return true;
}

struct credential *token_url_new(const char *url, bool reuse, GError **error)
{
    struct token_url server = {.credential = {fetch, destroy}, .reuse = reuse};

    if (oauth_is_http_url(url)) {
        server.url = g_strdup(url);
        server.credential.identity = oauth_server_name(url);
    } else if (!locate_socket(&server, url)) {
        /* The URL is not repeated, since it may hold a secret. */
        g_set_error(error, GCSFUSE_ERROR, EINVAL,
                    "--token-url must be an http:// or https:// URL, or unix:///PATH/OF/SOCKET");
        return NULL;
    }
    return g_memdup2(&server, sizeof server);
}

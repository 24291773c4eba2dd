/* A service account's key: a JWT signed with it is exchanged for a token or, outside Google's
 * own universe, is the token. */
#include <openssl/err.h>
#include <openssl/pem.h>

#include "auth/oauth.h"
#include "base/error.h"

#define GRANT_TYPE "urn:ietf:params:oauth:grant-type:jwt-bearer"
#define JWT_SECONDS 3600

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

struct service_account {
    struct credential credential;
    char *email;
    char *key_id; /* may be NULL */
    char *token_uri;
    const char *scope;
    bool self_signed;
    EVP_PKEY *key;
};

static void append_base64url(GString *jwt, const void *data, size_t length)
{
    g_autofree char *text = g_base64_encode(data, length);

    g_strdelimit(text, "+", '-');
    g_strdelimit(text, "/", '_');
    g_string_append_len(jwt, text, (gssize)strcspn(text, "="));
}

static void append_json(GString *jwt, const json_t *part)
{
    g_autofree char *text = json_dumps(part, JSON_COMPACT);

    append_base64url(jwt, text, strlen(text));
}

static bool append_signature(GString *jwt, EVP_PKEY *key)
{
    g_autoptr(EVP_MD_CTX) context = EVP_MD_CTX_new();
    size_t length = EVP_PKEY_get_size(key);
    g_autofree unsigned char *signature = g_malloc(length);

    if (EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) != 1 ||
        EVP_DigestSign(context, signature, &length, (unsigned char *)jwt->str, jwt->len) != 1)
        return false;
    g_string_append_c(jwt, '.');
    append_base64url(jwt, signature, length);
    return true;
}

static GString *unsigned_jwt(const struct service_account *account)
{
    json_int_t now = g_get_real_time() / SECOND;
    g_autoptr(json_t) header =
        json_pack("{ss ss ss*}", "alg", "RS256", "typ", "JWT", "kid", account->key_id);
    g_autoptr(json_t) claims = json_pack("{ss ss ss sI sI}", "iss", account->email, "scope",
                                         account->scope, account->self_signed ? "sub" : "aud",
                                         account->self_signed ? account->email : GOOGLE_TOKEN_URI,
                                         "iat", now, "exp", now + JWT_SECONDS);
    GString *jwt = g_string_new(NULL);

    append_json(jwt, header);
    g_string_append_c(jwt, '.');
    append_json(jwt, claims);
    return jwt;
}

static TASK_FN int fetch(struct credential *credential, struct http_client *http,
                         struct token *token, GError **error)
{
    struct service_account *account = (struct service_account *)credential;
    g_autoptr(GString) jwt = unsigned_jwt(account);

    if (!append_signature(jwt, account->key)) {
        g_set_error(error, GCSFUSE_ERROR, EACCES,
                    "cannot sign with the service account's key; create a new key");
        return -EACCES;
    }
    if (account->self_signed) {
        *token = (struct token){.text = g_strdup(jwt->str), .lifetime = JWT_SECONDS * SECOND};
        return 0;
    }

    const struct form_field form[] = {{"grant_type", GRANT_TYPE}, {"assertion", jwt->str}, {0}};
    AUTO(http_request) request = http_request_new("POST", account->token_uri);

    return oauth_post(http, request, account->token_uri, form,
                      "check that the service account and its key are still enabled, and that "
                      "this machine's clock is right",
                      token, error);
}

static void destroy(struct credential *credential)
{
    struct service_account *account = (struct service_account *)credential;

    g_free(account->email);
    g_free(account->key_id);
    g_free(account->token_uri);
    EVP_PKEY_free(account->key);
    g_free(account);
}

static EVP_PKEY *parse_key(const char *pem, GError **error)
{
    g_autoptr(BIO) source = BIO_new_mem_buf(pem, -1);
    /* Without a passphrase, OpenSSL would ask the terminal for one. */
    EVP_PKEY *key = PEM_read_bio_PrivateKey(source, NULL, NULL, "");

    ERR_clear_error();
    if (key && EVP_PKEY_is_a(key, "RSA"))
        return key;
    EVP_PKEY_free(key);
    g_set_error(error, GCSFUSE_ERROR, EINVAL,
                "its \"private_key\" is not an unencrypted RSA key in PEM form");
    return NULL;
}

struct credential *service_account_new(const json_t *file, const char *scope, GError **error)
{
    if (!credential_require(file, (const char *[]){"client_email", "private_key", NULL}, error))
        return NULL;

    g_autofree char *token_uri = oauth_url_at(file, "token_uri", GOOGLE_TOKEN_URI, error);
    EVP_PKEY *key = token_uri ? parse_key(json_string_at(file, "private_key"), error) : NULL;

    if (!key)
        return NULL;

    struct service_account *account = g_new(struct service_account, 1);

    *account = (struct service_account){
        .credential = {fetch, destroy,
                       g_strconcat("the service account ", json_string_at(file, "client_email"),
                                   NULL)},
        .email = g_strdup(json_string_at(file, "client_email")),
        .key_id = g_strdup(json_string_at(file, "private_key_id")),
        .token_uri = g_steal_pointer(&token_uri),
        .scope = scope,
        .self_signed = !g_str_equal(credential_universe(file), GOOGLE_UNIVERSE),
        .key = key,
    };
    return &account->credential;
}

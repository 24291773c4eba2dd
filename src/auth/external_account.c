/* Identity federation: another provider's token is exchanged for one of Google's (RFC 8693). */
#include "auth/oauth.h"
#include "auth/subject_token.h"

struct external_account {
    struct credential credential;
    json_t *file;
    char *token_url;
    const char *scope;
};

/* A workforce pool has no project of its own to charge, unless a client brings one. May be NULL. */
static char *options_of(const json_t *file)
{
    const char *project = credential_optional(file, "workforce_pool_user_project");

    if (!project || credential_optional(file, "client_id"))
        return NULL;

    g_autoptr(json_t) options = json_pack("{ss}", "userProject", project);

    return json_dumps(options, JSON_COMPACT);
}

static TASK_FN int fetch(struct credential *credential, struct http_client *http,
                         struct token *token, GError **error)
{
    struct external_account *account = (struct external_account *)credential;
    const json_t *file = account->file;
    g_autofree char *subject = NULL;
    int result = subject_token_read(file, http, &subject, error);

    if (result != 0)
        return result;

    g_autofree char *options = options_of(file);
    const struct form_field form[] = {
        {"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
        {"requested_token_type", "urn:ietf:params:oauth:token-type:access_token"},
        {"audience", json_string_at(file, "audience")},
        {"scope", account->scope},
        {"subject_token", subject},
        {"subject_token_type", json_string_at(file, "subject_token_type")},
        {"options", options},
        {0},
    };
    AUTO(http_request) request = http_request_new("POST", account->token_url);

    oauth_identify_client(request, file);
    return oauth_post(http, request, account->token_url, form,
                      "check that the subject token is current, and that the identity pool in "
                      "\"audience\" trusts its issuer",
                      token, error);
}

static void destroy(struct credential *credential)
{
    struct external_account *account = (struct external_account *)credential;

    json_decref(account->file);
    g_free(account->token_url);
    g_free(account);
}

struct credential *external_account_new(const json_t *file, const char *scope, GError **error)
{
    if (!credential_require(file, (const char *[]){"audience", "subject_token_type", NULL},
                            error) ||
        !subject_token_check(file, error))
        return NULL;

    char *token_url = oauth_exchange_url(file, "token", error);

    if (!token_url)
        return NULL;

    bool impersonates = credential_optional(file, "service_account_impersonation_url") != NULL;
    struct external_account *account = g_new(struct external_account, 1);

    *account = (struct external_account){
        .credential = {fetch, destroy,
                       g_strconcat("an external account of ", json_string_at(file, "audience"),
                                   NULL)},
        .file = json_deep_copy(file),
        .token_url = token_url,
        .scope = impersonates ? PLATFORM_SCOPE : scope,
    };
    return impersonates ? impersonation_new(&account->credential, file, scope, error)
                        : &account->credential;
}

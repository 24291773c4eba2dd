#include "auth/executable_source.h"

#include "auth/oauth.h"
#include "auth/program.h"
#include "auth/subject_token.h"
#include "base/environment.h"

#define VARIABLE(name) "GOOGLE_EXTERNAL_ACCOUNT_" name
#define TOKEN_TYPE(name) "urn:ietf:params:oauth:token-type:" name
#define PROGRAM "the key file's \"executable\""
#define OUTPUT_LIMIT MIB
#define USUAL_MILLIS 30000
#define FEWEST_MILLIS 5000
#define MOST_MILLIS 120000

static const json_t *executable_of(const json_t *file)
{
    return json_object_get(subject_token_source(file), "executable");
}

static const char *output_file_of(const json_t *file)
{
    return credential_optional(executable_of(file), "output_file");
}

static json_int_t millis_of(const json_t *file)
{
    const json_t *given = json_object_get(executable_of(file), "timeout_millis");

    return given ? json_integer_value(given) : USUAL_MILLIS;
}

/* NULL if it is malformed. */
static char **command_of(const json_t *file)
{
    char **argv = NULL;

    g_shell_parse_argv(json_string_at(executable_of(file), "command") ?: "", NULL, &argv, NULL);
    return argv;
}

bool executable_source_check(const json_t *file, GError **error)
{
    g_auto(GStrv) argv = command_of(file);

    if (g_strcmp0(environment_get(VARIABLE("ALLOW_EXECUTABLES")), "1") != 0)
        return fail_with(error, EPERM,
                         "it runs a program, which needs " VARIABLE("ALLOW_EXECUTABLES") "=1");
    if (!argv || !g_path_is_absolute(argv[0]))
        return fail_with(error, EINVAL, "its \"command\" does not begin with an absolute path");
    if (output_file_of(file) && !g_path_is_absolute(output_file_of(file)))
        return fail_with(error, EINVAL, "its \"output_file\" is not an absolute path");
    return (millis_of(file) >= FEWEST_MILLIS && millis_of(file) <= MOST_MILLIS) ||
           fail_with(error, EINVAL, "its \"timeout_millis\" is not from %d to %d", FEWEST_MILLIS,
                     MOST_MILLIS);
}

static const char *token_in(const json_t *response)
{
    const char *type = json_string_at(response, "token_type") ?: "";

    if (g_str_equal(type, TOKEN_TYPE("saml2")))
        return credential_optional(response, "saml_response");
    if (g_str_equal(type, TOKEN_TYPE("jwt")) || g_str_equal(type, TOKEN_TYPE("id_token")))
        return credential_optional(response, "id_token");
    return NULL;
}

static bool succeeded(const json_t *response)
{
    return json_is_true(json_object_get(response, "success"));
}

static bool has_expired(const json_t *response)
{
    const json_t *expiry = json_object_get(response, "expiration_time");

    return expiry && json_number_value(expiry) <= (double)time(NULL);
}

/* What is wrong with the form of a response, or NULL. */
static const char *fault_of(const json_t *file, const json_t *response)
{
    if (!json_is_object(response))
        return "is not a JSON object";
    if (json_integer_value(json_object_get(response, "version")) != 1)
        return "is not of \"version\" 1";
    if (!json_is_boolean(json_object_get(response, "success")))
        return "has no \"success\"";
    if (!succeeded(response))
        return NULL;
    if (output_file_of(file) && !json_is_number(json_object_get(response, "expiration_time")))
        return "has no \"expiration_time\"";
    return token_in(response) ? NULL : "has no token of a known \"token_type\"";
}

/* Leaves `token` alone unless the program's last response still holds. */
static TASK_FN int read_saved(const json_t *file, char **token, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);

    if (!output_file_of(file) || !credential_load_text(output_file_of(file), text, NULL) ||
        text->len == 0)
        return 0;

    g_autoptr(json_t) response = json_parse_text(text);
    const char *fault = fault_of(file, response);

    if (fault)
        return fail_as(error, EACCES, "the \"output_file\" of " PROGRAM " %s; remove it", fault);
    if (succeeded(response) && !has_expired(response))
        *token = g_strdup(token_in(response));
    return 0;
}

static char **environment_for(const json_t *file)
{
    const char *url = json_string_at(file, "service_account_impersonation_url") ?: "";
    g_auto(GStrv) account = g_regex_split_simple("/serviceAccounts/([^/:?]+):", url, 0, 0);
    const char *variables[][2] = {
        {VARIABLE("AUDIENCE"), json_string_at(file, "audience")},
        {VARIABLE("TOKEN_TYPE"), json_string_at(file, "subject_token_type")},
        {VARIABLE("INTERACTIVE"), "0"},
        {VARIABLE("IMPERSONATED_EMAIL"), account[0] ? account[1] : NULL},
        {VARIABLE("OUTPUT_FILE"), output_file_of(file)},
    };
    char **environment = g_get_environ();

    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        environment = variables[i][1]
                          ? g_environ_setenv(environment, variables[i][0], variables[i][1], TRUE)
                          : g_environ_unsetenv(environment, variables[i][0]);
    return environment;
}

/* Of a refusal only the code is shown, since the program's message may hold a secret. */
static int take_response(const json_t *file, const GString *output, int status, char **token,
                         GError **error)
{
    g_autoptr(json_t) response = json_parse_text(output);
    g_autoptr(GError) ending = NULL;
    const char *fault = fault_of(file, response);
    const char *code = json_string_at(response, "code") ?: "";

    if (!fault && !succeeded(response))
        return fail_as(error, EACCES, PROGRAM " refused (code %s); run it to see why",
                       g_regex_match_simple("^[\\w.-]{1,32}\\z", code, 0, 0) ? code : "unknown");
    if (!g_spawn_check_wait_status(status, &ending))
        return fail_as(error, EACCES, PROGRAM " failed (%s); run it to see why", ending->message);
    if (fault || has_expired(response))
        return fail_as(error, EACCES, "the response of " PROGRAM " %s; check the program",
                       fault ?: "has expired");
    *token = g_strdup(token_in(response));
    return 0;
}

static TASK_FN int run(const json_t *file, char **token, GError **error)
{
    g_auto(GStrv) argv = command_of(file);
    g_auto(GStrv) environment = environment_for(file);
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GError) cause = NULL;
    int status = 0;

    switch (program_run(argv, environment, millis_of(file) * MILLISECOND, OUTPUT_LIMIT, output,
                        &status, &cause)) {
    case 0:
        return take_response(file, output, status, token, error);
    case -ECANCELED:
        return fail_as(error, ECANCELED, "the request for a token was cancelled");
    case -ETIMEDOUT:
        return fail_as(error, EAGAIN, PROGRAM " did not end in time; raise \"timeout_millis\"");
    case -EFBIG:
        return fail_as(error, EACCES, PROGRAM " printed more than 1 MiB; check the program");
    default:
        return fail_as(error, EACCES, "cannot run " PROGRAM ": %s; check its \"command\"",
                       cause->message);
    }
}

int executable_source_read(const json_t *file, char **token, GError **error)
{
    *token = NULL;

    int result = read_saved(file, token, error);

    return result != 0 || *token ? result : run(file, token, error);
}

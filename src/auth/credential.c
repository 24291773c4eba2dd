#include "auth/credential.h"

#include <stdio.h>

#include "base/error.h"
#include "base/log.h"
#include "base/path.h"

/* Changing an object's metadata needs more than read_write. */
#define STORAGE_SCOPE "https://www.googleapis.com/auth/devstorage.full_control"
#define FILE_LIMIT (1 * MIB)

static const struct {
    const char *type;
    struct credential *(*create)(const json_t *file, const char *scope, GError **error);
} KINDS[] = {
    {"service_account", service_account_new},
    {"authorized_user", authorized_user_new},
    {"external_account", external_account_new},
    {"external_account_authorized_user", federated_user_new},
    {"impersonated_service_account", impersonated_account_new},
};

void credential_free(struct credential *credential)
{
    g_free(credential->identity);
    g_free(credential->universe);
    g_free(credential->quota_project);
    credential->free(credential);
}

const char *credential_optional(const json_t *file, const char *key)
{
    const char *text = json_string_at(file, key);

    return text && *text ? text : NULL;
}

const char *credential_universe(const json_t *file)
{
    return credential_optional(file, "universe_domain") ?: GOOGLE_UNIVERSE;
}

bool credential_require(const json_t *file, const char *const *keys, GError **error)
{
    for (; *keys; keys++)
        if (json_string_length(json_object_get(file, *keys)) == 0)
            return fail_with(error, EINVAL, "it has no \"%s\"", *keys);
    return true;
}

/* Windows editors put a byte-order mark first, and PowerShell's `>` writes UTF-16. */
static bool decode_text(GString *text, GError **error)
{
    if (g_str_has_prefix(text->str, "\xEF\xBB\xBF"))
        g_string_erase(text, 0, 3);
    if (!g_str_has_prefix(text->str, "\xFF\xFE") && !g_str_has_prefix(text->str, "\xFE\xFF"))
        return true;

    g_autofree char *utf8 =
        g_convert(text->str, (gssize)text->len, "UTF-8", "UTF-16", NULL, NULL, error);

    if (utf8)
        g_string_assign(text, utf8);
    return utf8 != NULL;
}

bool credential_read_text(const char *path, GString *text, GError **error)
{
    int cause = -path_read(path, FILE_LIMIT, text);

    if (cause)
        return fail_with(error, cause, "%s",
                         cause == EFBIG ? "it is larger than 1 MiB" : g_strerror(cause));
    return decode_text(text, error);
}

struct reading {
    const char *path;
    GString *text;
    GError **error;
};

static int read_off_the_loop(void *arg)
{
    struct reading *reading = arg;

    return credential_read_text(reading->path, reading->text, reading->error) ? 0 : -EIO;
}

bool credential_load_text(const char *path, GString *text, GError **error)
{
    return task_offload(read_off_the_loop, &(struct reading){path, text, error}) == 0;
}

static json_t *load_json(const char *path, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    json_error_t where;

    if (!credential_read_text(path, text, error))
        return NULL;

    json_t *file = json_loadb(text->str, text->len, JSON_REJECT_DUPLICATES, &where);

    /* jansson's own message quotes the text near the fault, which may be the secret. */
    if (!file)
        g_set_error(error, GCSFUSE_ERROR, EINVAL, "%s (line %d, column %d)",
                    json_error_code(&where) == json_error_duplicate_key ? "it gives a field twice"
                                                                        : "it is not valid JSON",
                    where.line, where.column);
    return file;
}

static struct credential *create_kind(const json_t *file, const char *scope, GError **error)
{
    const char *type = json_string_at(file, "type");

    if (!credential_require(file, (const char *[]){"type", NULL}, error))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
        if (g_str_equal(type, KINDS[i].type))
            return KINDS[i].create(file, scope, error);
    g_set_error(error, GCSFUSE_ERROR, ENOTSUP, "its type, \"%.64s\", is not supported", type);
    return NULL;
}

struct credential *credential_from_json(const json_t *file, const char *scope, GError **error)
{
    struct credential *credential = create_kind(file, scope, error);

    if (!credential)
        return NULL;
    /* An impersonated account already has the universe of its source. */
    if (!credential->universe)
        credential->universe = g_strdup(credential_universe(file));
    credential->quota_project = g_strdup(credential_optional(file, "quota_project_id"));
    return credential;
}

struct credential *credential_from_file(const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) file = load_json(path, &cause);
    struct credential *credential = file ? credential_from_json(file, STORAGE_SCOPE, &cause) : NULL;

    if (credential)
        return credential;

    g_autofree char *text = g_strdup_printf("%s: %s", path, cause->message);
    g_autofree char *line = log_one_line(text);

    g_set_error(error, GCSFUSE_ERROR, EINVAL,
                "cannot use the key file %s; give a service account's JSON key, or the file that "
                "`gcloud auth application-default login` writes",
                line);
    return NULL;
}

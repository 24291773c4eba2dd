#include "auth/aws_profile.h"

#include <errno.h>

#include "auth/credential.h"
#include "base/environment.h"
#include "base/error.h"

/* GKeyFile knows no comments that begin with a semicolon, nor a colon for `=`, and its errors would
 * quote secrets. */
static GKeyFile *load(const char *path, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GRegex) comments =
        g_regex_new("(^|[ \\t])[;#].*$", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) colons =
        g_regex_new("^([ \\t\\w.-]+):", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);

    if (!credential_read_text(path, text, error)) {
        g_prefix_error(error, "cannot use %s: ", path);
        return NULL;
    }

    g_autofree char *bare = g_regex_replace_literal(comments, text->str, -1, 0, "", 0, NULL);
    g_autofree char *plain = g_regex_replace(colons, bare, -1, 0, "\\1=", 0, NULL);

    if (g_key_file_load_from_data(file, plain, -1, G_KEY_FILE_NONE, NULL))
        return g_steal_pointer(&file);
    g_set_error(
        error, GCSFUSE_ERROR, EINVAL,
        "cannot use %s: each line must be [PROFILE] or NAME = VALUE, and the first a [PROFILE]",
        path);
    return NULL;
}

static void add_group(GHashTable *settings, GKeyFile *file, const char *group)
{
    g_auto(GStrv) keys = g_key_file_get_keys(file, group, NULL, NULL);

    for (char **key = keys; key && *key; key++) {
        g_autofree char *value = g_key_file_get_value(file, group, *key, NULL);
        g_autofree char *unquoted = g_shell_unquote(g_strstrip(value), NULL);
        const char *meant = unquoted && (*value == '"' || *value == '\'') ? unquoted : value;

        if (*meant)
            g_hash_table_insert(settings, g_ascii_strdown(*key, -1), g_strdup(meant));
    }
}

/* A token belongs to the keys beside it. */
static void add_profile(GHashTable *settings, GKeyFile *file, const char *name)
{
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *long_name = g_strconcat("profile ", name, NULL);
    GHashTableIter each;
    void *key, *value;

    add_group(found, file, long_name);
    add_group(found, file, name);
    if (g_hash_table_contains(found, "aws_access_key_id"))
        g_hash_table_remove(settings, "aws_session_token");
    g_hash_table_iter_init(&each, found);
    while (g_hash_table_iter_next(&each, &key, &value))
        g_hash_table_insert(settings, g_strdup(key), g_strdup(value));
}

static gboolean is_about_identity(void *key, void *value, void *unused)
{
    return !g_str_equal(key, "region") && !g_str_equal(key, "endpoint_url");
}

static bool add_file(GHashTable *settings, const char *path, const char *name, GError **error)
{
    g_autoptr(GKeyFile) file = load(path, error);

    if (file)
        add_profile(settings, file, name);
    return file != NULL;
}

static bool add_usual_file(GHashTable *settings, const char *variable, const char *file,
                           const char *name, GError **error)
{
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".aws", file, NULL);
    const char *path = environment_get(variable) ?: usual;

    return !g_file_test(path, G_FILE_TEST_EXISTS) || add_file(settings, path, name, error);
}

GHashTable *aws_profile_read(const char *path, const char *name, GError **error)
{
    g_autoptr(GHashTable) settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const char *chosen = name ?: environment_get("AWS_PROFILE");
    const char *profile = chosen ?: "default";

    if (!add_usual_file(settings, "AWS_CONFIG_FILE", "config", profile, error))
        return NULL;
    if (path)
        g_hash_table_foreach_remove(settings, is_about_identity, NULL);
    if (path ? !add_file(settings, path, profile, error)
             : !add_usual_file(settings, "AWS_SHARED_CREDENTIALS_FILE", "credentials", profile,
                               error))
        return NULL;
    if ((chosen || path) && g_hash_table_size(settings) == 0) {
        g_set_error(
            error, GCSFUSE_ERROR, EINVAL,
            "there is no profile [%.64s] in %s; add it, or choose another with --s3-profile",
            profile, path ?: "~/.aws/credentials or ~/.aws/config");
        return NULL;
    }
    return g_steal_pointer(&settings);
}

#include "program/recover_list.h"

#include <stdio.h>

#include "base/error.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "store/s3/s3.h"
#include "write/saved/files.h"

void print_json(const json_t *json)
{
    json_dumpf(json, stdout, JSON_INDENT(2));
    putchar('\n');
}

void print_line(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *line = log_one_line(text);

    puts(line);
}

char *saved_uri(const struct saved *saved)
{
    return saved->bucket
               ? g_strconcat(g_str_has_prefix(saved->endpoint ?: "", S3_ENDPOINT_MARK) ? "s3://"
                                                                                       : "gs://",
                             saved->bucket, "/", saved->prefix, saved->name, NULL)
               : NULL;
}

static json_t *facts_of(const struct saved *saved)
{
    struct saved_totals totals = saved_totals(saved);
    g_autofree char *uri = saved_uri(saved);
    g_autofree char *time = timestamp_format((struct timespec){saved->time.tv_sec});

    if (!uri)
        return json_pack("{ss ss sI}", "state", "undescribed", "time", time, "size",
                         (json_int_t)saved->size);
    return json_pack("{ss ss sI ss ss sI sI sI}", "state", totals.missing ? "gaps" : "whole",
                     "time", time, "size", (json_int_t)saved->size, "uri", uri, "reason",
                     saved->reason, "local_bytes", (json_int_t)totals.local, "bucket_bytes",
                     (json_int_t)totals.in_bucket, "missing_bytes", (json_int_t)totals.missing);
}

static json_t *entry_for(const char *path)
{
    g_autoptr(GError) error = NULL;
    AUTO(saved) saved = saved_load(path, &error);
    g_autofree char *id = saved_id(path);
    g_autofree char *valid_id = g_utf8_make_valid(id, -1);
    g_autofree char *valid_path = g_utf8_make_valid(path, -1);
    json_t *entry = json_pack("{ss ss}", "id", valid_id, "path", valid_path);

    json_object_update_new(
        entry, saved ? facts_of(saved)
                     : json_pack("{ss ss}", "state", "unreadable", "reason", error->message));
    return entry;
}

static void print_amount(const json_t *entry, const char *key, const char *remark)
{
    json_int_t bytes = json_integer_value(json_object_get(entry, key));
    g_autofree char *amount = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);

    if (bytes > 0 || g_str_equal(key, "size"))
        print_line("    %s%s", amount, remark);
}

static void print_entry(const json_t *entry)
{
    const char *time = json_string_at(entry, "time");
    g_autofree char *when = g_strconcat(", saved at ", time, NULL);

    print_line("%s  %s", json_string_at(entry, "id"),
               json_string_at(entry, "uri") ?: "(its name in the bucket is unknown)");
    print_line("    in %s", json_string_at(entry, "path"));
    if (time)
        print_amount(entry, "size", when);
    print_amount(entry, "bucket_bytes",
                 " of it only in the bucket, which will not keep it for long");
    print_amount(entry, "missing_bytes", " of it missing");
    print_line("    %s", json_string_at(entry, "reason")
                             ?: "it has no description, and may have zeros where bytes were lost");
    putchar('\n');
}

void recover_list(char **dirs, bool as_json)
{
    g_autoptr(GPtrArray) paths = saved_find(dirs);
    g_autoptr(json_t) entries = json_array();
    g_autofree char *places = g_strjoinv(", ", dirs);

    for (unsigned i = 0; i < paths->len; i++)
        json_array_append_new(entries, entry_for(paths->pdata[i]));
    if (as_json) {
        print_json(entries);
        return;
    }
    for (unsigned i = 0; i < paths->len; i++)
        print_entry(json_array_get(entries, i));
    if (paths->len > 0)
        puts("Next: gcsfuse recover upload ID, rebuild ID FILE, or discard ID.");
    else
        print_line("This user has nothing saved in %s. To look elsewhere, give the mount's "
                   "--temp-dir or --write-back.",
                   places);
}

static char *path_with_id(char **dirs, const char *wanted, GError **error)
{
    g_autoptr(GPtrArray) paths = saved_find(dirs);
    const char *found = NULL;

    for (unsigned i = 0; i < paths->len; i++) {
        g_autofree char *id = saved_id(paths->pdata[i]);

        if (!g_str_equal(id, wanted))
            continue;
        if (found) {
            g_set_error(error, GCSFUSE_ERROR, EINVAL, "both %s and %s have that id; give a path",
                        found, (char *)paths->pdata[i]);
            return NULL;
        }
        found = paths->pdata[i];
    }
    if (!found)
        g_set_error(error, GCSFUSE_ERROR, ENOENT,
                    "no saved draft has the id '%s'; see `gcsfuse recover list`, with the mount's "
                    "--temp-dir or --write-back",
                    wanted);
    return g_strdup(found);
}

struct saved *recover_choose(char **dirs, const char *word, GError **error)
{
    g_autofree char *id = saved_id(word);

    /* Discarding deletes the file, so no other may pass for one. */
    if (!id && strchr(word, '/')) {
        g_set_error(error, GCSFUSE_ERROR, EINVAL,
                    "%s is not a saved draft, whose name begins with " SAVED_PREFIX
                    " or " KEPT_PREFIX,
                    word);
        return NULL;
    }

    g_autofree char *path = id ? g_strdup(word) : path_with_id(dirs, word, error);
    struct saved *saved = path ? saved_load(path, error) : NULL;

    if (path && !saved)
        g_prefix_error(error, "cannot use %s: ", path);
    return saved;
}

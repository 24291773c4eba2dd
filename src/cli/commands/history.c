#include "cli/commands/history.h"

#include <errno.h>
#include <stdio.h>

#include "base/error.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "cli/commands/job_client.h"

static struct timespec created_of(const json_t *version)
{
    struct timespec created = {0};

    timestamp_parse(json_string_at(version, "created"), &created);
    return created;
}

static int compare_versions(const void *a, const void *b)
{
    const json_t *left = *(json_t *const *)a, *right = *(json_t *const *)b;

    return g_strcmp0(json_string_at(left, "path"), json_string_at(right, "path"))
               ?: timestamp_compare(created_of(right), created_of(left));
}

/* By path, and then the newest first. */
static json_t *sorted(const json_t *items)
{
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    json_t *result = json_array();

    for (size_t i = 0; i < json_array_size(items); i++)
        g_ptr_array_add(order, json_array_get(items, i));
    g_ptr_array_sort(order, compare_versions);
    for (unsigned i = 0; i < order->len; i++)
        json_array_append(result, order->pdata[i]);
    return result;
}

static void print_versions(const json_t *versions)
{
    for (size_t i = 0; i < json_array_size(versions); i++) {
        const json_t *version = json_array_get(versions, i);
        g_autofree char *generation = log_one_line(json_string_at(version, "generation") ?: "");

        if (i == 0)
            printf("%-27s  %-12s  %13s  %s\n", "CREATED", "STATE", "BYTES", "GENERATION");
        printf("%-27s  %-12s  %13lld  %s\n", json_string_at(version, "created"),
               json_string_at(version, "state"), figure(version, "size"), generation);
    }
}

bool versions_run(char **arguments, GError **error)
{
    static const GOptionEntry options[] = {{0}};
    JOB_CLIENT(client, "versions");

    if (job_line_means_mount(arguments, options))
        return false;
    if (!job_client_parse(
            &client, arguments, "FILE",
            "Lists the generations that the bucket has of a name, which may be deleted.", options,
            error) ||
        !job_client_connect(&client, 1, error))
        return true;

    g_autoptr(json_t) figures =
        job_client_run(&client, json_pack("{ss}", "kind", "versions"), error);
    g_autoptr(json_t) versions = sorted(client.items);

    if (figures && !client.as_json)
        print_versions(versions);
    if (figures)
        job_client_conclude(&client, json_pack("{sO}", "versions", versions), error);
    return true;
}

static void print_restored(const json_t *versions, bool dry_run)
{
    for (size_t i = 0; i < json_array_size(versions); i++) {
        const json_t *version = json_array_get(versions, i);
        g_autofree char *text =
            g_strdup_printf("%s %s, as written at %s", dry_run ? "Would restore" : "Restored",
                            json_string_at(version, "path"), json_string_at(version, "created"));
        g_autofree char *line = log_one_line(text);

        puts(line);
    }
}

/* A time with no zone is in the caller's, which the daemon may not share. */
static char *settle_zone(const char *as_of, GError **error)
{
    struct timespec first, second;

    if (!timestamp_parse_moment(as_of, (struct timespec){0}, &first)) {
        g_set_error(error, GCSFUSE_ERROR, EINVAL, "--as-of is '%s'; give " MOMENT_FORMS, as_of);
        return NULL;
    }
    timestamp_parse_moment(as_of, (struct timespec){1}, &second);
    return timestamp_compare(first, second) == 0 ? timestamp_format(first) : g_strdup(as_of);
}

static void restore(struct job_client *client, const char *generation, const char *as_of,
                    bool dry_run, GError **error)
{
    g_autofree char *moment = as_of ? settle_zone(as_of, error) : NULL;
    json_t *order = *error ? NULL
                           : json_pack("{ss ss? ss? sb}", "kind", "restore", "generation",
                                       generation, "as_of", moment, "dry_run", dry_run);
    g_autoptr(json_t) figures = order ? job_client_run(client, order, error) : NULL;
    g_autoptr(json_t) versions = sorted(client->items);

    if (!order && !*error)
        g_set_error(error, GCSFUSE_ERROR, EINVAL, "no generation is called %s", generation);
    if (!client->as_json)
        print_restored(versions, dry_run);
    if (!figures)
        return;
    if (!client->as_json && json_array_size(versions) == 0 && client->failures == 0)
        puts("It is as it was already.");
    job_client_conclude(client, json_pack("{sO sb}", "restored", versions, "dry_run", dry_run),
                        error);
}

bool restore_run(char **arguments, GError **error)
{
    g_autofree char *generation = NULL;
    g_autofree char *as_of = NULL;
    gboolean dry_run = FALSE;
    const GOptionEntry options[] = {
        {"generation", 0, 0, G_OPTION_ARG_FILENAME, &generation,
         "the one to bring back; by default the last of a deleted file", "ID"},
        {"as-of", 0, 0, G_OPTION_ARG_FILENAME, &as_of, "bring back a file or a tree as it was then",
         "TIME"},
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &dry_run, "only say what would be done"},
        {0},
    };
    JOB_CLIENT(client, "restore");

    if (job_line_means_mount(arguments, options))
        return false;
    if (!job_client_parse(&client, arguments, "PATH",
                          "Brings back earlier generations. Nothing is deleted.", options, error))
        return true;
    if (generation && as_of)
        g_set_error(error, GCSFUSE_ERROR, EINVAL, "give only one of --generation and --as-of");
    else if (job_client_connect(&client, 1, error))
        restore(&client, generation, as_of, dry_run, error);
    return true;
}

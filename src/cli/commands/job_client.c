#include "cli/commands/job_client.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/path.h"
#include "cli/commands/commands.h"
#include "cli/commands/control_client.h"

/* For the rest of an order. */
#define ROOM_FOR_PATHS (CONTROL_DATA_SIZE - 512)
#define MOST_RESTARTS 20

struct job_client job_client_new(const char *command)
{
    return (struct job_client){.command = command,
                               .operands = g_ptr_array_new_with_free_func(g_free),
                               .dir = -1,
                               .paths = g_ptr_array_new_with_free_func(g_free),
                               .items = json_array(),
                               .errors = json_array()};
}

void job_client_clear(struct job_client *client)
{
    if (client->dir >= 0)
        close(client->dir);
    g_clear_pointer(&client->target, mounted_free);
    g_ptr_array_unref(client->operands);
    g_ptr_array_unref(client->paths);
    json_decref(client->items);
    json_decref(client->errors);
}

static bool is_own_option(const char *word, const GOptionEntry *options)
{
    g_autofree char *name = g_strndup(word, strcspn(word, "="));

    for (; options->long_name; options++)
        if (g_str_has_prefix(name, "--") && g_str_equal(name + 2, options->long_name))
            return !g_str_equal(name, "--as-of"); /* which a mount has too */
    return g_str_equal(name, "--json");
}

static bool could_be_mounted_on(const char *word)
{
    g_autofree char *relative = NULL;
    AUTO(mounted) holder = control_find_holder(word, &relative);
    struct stat file;

    if (stat(word, &file) < 0)
        return errno == ENOTCONN;
    return path_descriptor(word) >= 0 || (S_ISDIR(file.st_mode) && !holder);
}

bool job_line_means_mount(char **arguments, const GOptionEntry *options)
{
    bool has_mount_point = false;

    for (char **word = arguments; *word; word++)
        if (is_own_option(*word, options))
            return false;
    for (char **word = arguments; *word && !has_mount_point; word++)
        has_mount_point = **word != '-' && could_be_mounted_on(*word);
    return has_mount_point;
}

bool job_client_parse(struct job_client *client, char **arguments, const char *operands,
                      const char *summary, const GOptionEntry *options, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_autofree char *name = g_strconcat("gcsfuse ", client->command, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) rest = NULL;
    const GOptionEntry shared[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &client->as_json, "print JSON"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &rest, NULL, operands},
        {0},
    };

    g_set_prgname(name);
    g_strv_builder_add(builder, name);
    for (char **word = arguments; *word; word++)
        g_strv_builder_add(builder, *word);

    g_auto(GStrv) line = g_strv_builder_end(builder);

    g_option_context_set_summary(context, summary);
    g_option_context_add_main_entries(context, options, NULL);
    g_option_context_add_main_entries(context, shared, NULL);
    if (!g_option_context_parse_strv(context, &line, error))
        return false;
    for (char **word = rest; word && *word; word++)
        g_ptr_array_add(client->operands, g_strdup(*word));
    return true;
}

static bool add_path(struct job_client *client, const char *path, GError **error)
{
    g_autofree char *relative = NULL;
    AUTO(mounted) holder = control_find_holder(path, &relative);

    if (!holder)
        return fail_with(error, EINVAL, "%s is not in a gcsfuse mount", path);
    if (client->target && !g_str_equal(holder->path, client->target->path))
        return fail_with(error, EINVAL, "%s is not in %s; give the paths of one mount at a time",
                         path, client->target->path);
    if (!g_utf8_validate(relative, -1, NULL) || strlen(relative) > ROOM_FOR_PATHS / 6)
        return fail_with(error, EINVAL, "no object can have the name %s", path);
    client->target = client->target ?: g_steal_pointer(&holder);
    g_ptr_array_add(client->paths, g_steal_pointer(&relative));
    return true;
}

bool job_client_connect(struct job_client *client, unsigned most, GError **error)
{
    if (client->operands->len == 0 || client->operands->len > most)
        return fail_with(error, EINVAL, "give %s in a mount; see `gcsfuse %s --help`",
                         most == 1 ? "one path" : "paths", client->command);
    for (unsigned i = 0; i < client->operands->len; i++)
        if (!add_path(client, client->operands->pdata[i], error))
            return false;
    client->dir = control_open(client->target);
    return client->dir >= 0 || fail_with(error, -client->dir, "cannot open %s: %s",
                                         client->target->path, g_strerror(-client->dir));
}

/* As many of the paths from `*next` on as one request holds. */
static json_t *take_batch(const struct job_client *client, unsigned *next)
{
    json_t *batch = json_array();

    for (size_t used = 0; *next < client->paths->len; ++*next) {
        g_autoptr(json_t) path = json_string(client->paths->pdata[*next]);

        used += json_dumpb(path, NULL, 0, JSON_ENCODE_ANY) + 1;
        if (used > ROOM_FOR_PATHS)
            break;
        json_array_append(batch, path);
    }
    return batch;
}

static json_t *sum_of(const json_t *before, json_t *more)
{
    json_t *sum = json_object();
    const char *name;
    json_t *value;

    json_object_foreach (more, name, value)
        json_object_set_new(sum, name,
                            json_integer(figure(before, name) + json_integer_value(value)));
    return sum;
}

static void take_items(struct job_client *client, const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        g_autofree char *path =
            g_build_filename(client->target->path, json_string_at(item, "path"), NULL);
        g_autofree char *valid = g_utf8_make_valid(path, -1);

        json_object_set_new(item, "path", json_string(valid));
        json_array_append(json_object_get(item, "error") ? client->errors : client->items, item);
    }
}

/* Replaces `*sums` once the job is done. */
static int follow_job(struct job_client *client, json_t **sums, GString *reply)
{
    static const struct control_request request = {JOB_POLL_REQUEST, JOB_VERSION};
    int result;

    while ((result = control_converse(client->dir, &request, reply)) == 0) {
        g_autoptr(json_t) news = json_parse_text(reply);
        g_autoptr(json_t) so_far = sum_of(*sums, json_object_get(news, "figures"));

        take_items(client, json_object_get(news, "items"));
        if (client->show_progress)
            client->show_progress(so_far, client->arg);
        if (!json_is_false(json_object_get(news, "done"))) {
            client->failures += figure(news, "failures");
            json_decref(*sums);
            *sums = g_steal_pointer(&so_far);
            break;
        }
    }
    return result;
}

static int run_batch(struct job_client *client, const json_t *order, json_t **sums, GString *reply)
{
    g_autofree char *text = json_dumps(order, JSON_COMPACT);
    struct control_request request = {JOB_REQUEST, JOB_VERSION, text, strlen(text)};
    size_t earlier_items = json_array_size(client->items);
    bool keeps_items = g_str_equal(json_string_at(order, "kind"), "restore");
    int result = -ESRCH;

    /* What was restored is not listed again, as it needs no restoring then. */
    for (int tries = 0;
         tries < MOST_RESTARTS && (result == -ESRCH || result == -ENODATA || result == -EIO);
         tries++) {
        while (!keeps_items && json_array_size(client->items) > earlier_items)
            json_array_remove(client->items, json_array_size(client->items) - 1);
        result = control_converse(client->dir, &request, reply) ?: follow_job(client, sums, reply);
    }
    return result;
}

json_t *job_client_run(struct job_client *client, json_t *order, GError **error)
{
    g_autoptr(json_t) owned = order;
    g_autoptr(json_t) sums = json_object();
    g_autoptr(GString) reply = g_string_new(NULL);

    for (unsigned next = 0; next < client->paths->len;) {
        json_object_set_new(owned, "paths", take_batch(client, &next));

        int result = run_batch(client, owned, &sums, reply);

        if (result < 0) {
            g_set_error(error, GCSFUSE_ERROR, -result, "cannot ask the mount on %s: %s",
                        client->target->path, reply->str);
            return NULL;
        }
    }
    return g_steal_pointer(&sums);
}

static char *describe_error(const json_t *item)
{
    g_autofree char *text =
        g_strconcat(json_string_at(item, "path"), ": ", json_string_at(item, "error"), NULL);

    return log_one_line(text);
}

void job_client_conclude(struct job_client *client, json_t *report, GError **error)
{
    g_autoptr(json_t) owned = report;
    size_t count = json_array_size(client->errors);

    json_object_set(owned, "errors", client->errors);
    if (client->as_json)
        command_print_json(owned, error);
    fflush(stdout);
    for (size_t i = 0; i < count && !*error; i++) {
        g_autofree char *line = describe_error(json_array_get(client->errors, i));

        if (i + 1 < count)
            fprintf(stderr, "gcsfuse: %s\n", line);
        else if (client->failures > (json_int_t)count)
            g_set_error(error, GCSFUSE_ERROR, EIO, "%s; and %lld more failed", line,
                        client->failures - (json_int_t)count);
        else
            g_set_error_literal(error, GCSFUSE_ERROR, EIO, line);
    }
}

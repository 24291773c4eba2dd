#include "cli/commands/warm.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "base/units.h"
#include "cli/commands/job_client.h"

#define LONGEST_LIST (256 * MIB)
#define BAR_WIDTH 30
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct wishes {
    char *from;
    gboolean pin, status, evict;
};

static char *size_text(json_int_t bytes)
{
    g_autofree char *with_fixed_space = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_auto(GStrv) words = g_strsplit(with_fixed_space, "\u00a0", -1);

    return g_strjoinv(" ", words);
}

static bool read_list(struct job_client *client, const char *from, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int result = path_read(g_str_equal(from, "-") ? "/dev/stdin" : from, LONGEST_LIST, text);

    if (result < 0)
        return fail_with(error, -result, "cannot read the list %s: %s", from, g_strerror(-result));
    if (strlen(text->str) != text->len)
        return fail_with(error, EINVAL, "%s is not text; give one path a line, in UTF-8", from);

    g_auto(GStrv) lines = g_strsplit_set(
        text->str + (g_str_has_prefix(text->str, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0),
        "\r\n", -1);

    for (char **line = lines; *line; line++)
        if ((*line)[strspn(*line, " \t")])
            g_ptr_array_add(client->operands, g_strdup(*line));
    return true;
}

static void show_bar(const json_t *figures, void *survey)
{
    json_int_t total = MAX(figure(survey, "bytes"), 1);
    json_int_t done = MIN(figure(figures, "bytes"), total);
    g_autofree char *filled = g_strnfill(BAR_WIDTH * done / total, '#');
    g_autofree char *size = size_text(done);

    fprintf(stderr, "\r[%-*s] %3lld%%  %lld of %lld files, %s\033[K", BAR_WIDTH, filled,
            100 * done / total, figure(figures, "files"), figure(survey, "files"), size);
}

static json_t *ask_for_room(struct job_client *client, GError **error)
{
    g_autoptr(GPtrArray) first = g_ptr_array_new();
    GPtrArray *all = client->paths;

    g_ptr_array_add(first, all->pdata[0]);
    client->paths = first;

    json_t *room = job_client_run(client, json_pack("{ss}", "kind", "room"), error);

    client->paths = all;
    return room;
}

/* Under a cap, eviction makes room on the disk too. */
static bool check_fit(struct job_client *client, const json_t *survey, GError **error)
{
    g_autoptr(json_t) room = ask_for_room(client, error);
    json_int_t missing = figure(survey, "bytes") - figure(survey, "cached_bytes");
    bool has_cap = figure(room, "under_cap") < INT64_MAX;
    json_int_t needed =
        has_cap ? figure(survey, "footprint") : MIN(missing, figure(survey, "footprint"));
    json_int_t available = figure(room, has_cap ? "under_cap" : "on_disk");
    g_autofree char *needed_text = size_text(needed);
    g_autofree char *available_text = size_text(available);

    if (!room || needed <= available || json_array_size(client->errors) > 0)
        return room != NULL;
    return fail_with(
        error, ENOSPC, "that cannot fit: it needs %s, and %s %s; %s", needed_text,
        has_cap ? "beside what is pinned the cache holds" : "the cache's disk has", available_text,
        has_cap ? "raise --file-cache-max-size-mb, or evict another set" : "make room there");
}

static void report_totals(struct job_client *client, const char *verb, const json_t *figures,
                          GError **error)
{
    g_autofree char *size = size_text(figure(figures, "bytes"));

    if (!client->as_json && (figure(figures, "files") > 0 || client->failures == 0))
        printf("%s %lld files, %s.\n", verb, figure(figures, "files"), size);
    job_client_conclude(
        client,
        json_pack("{sI sI}", "files", figure(figures, "files"), "bytes", figure(figures, "bytes")),
        error);
}

static void fill(struct job_client *client, json_t *survey, bool pin, GError **error)
{
    /* What failed in the survey fails again, and is told then. */
    json_array_clear(client->errors);
    client->failures = 0;
    if (!check_fit(client, survey, error))
        return;
    json_array_clear(client->errors);
    client->failures = 0;
    client->show_progress = isatty(STDERR_FILENO) ? show_bar : NULL;
    client->arg = survey;

    g_autoptr(json_t) figures =
        job_client_run(client, json_pack("{ss sb}", "kind", "warm", "pin", pin), error);

    if (client->show_progress)
        fputs("\r\033[K", stderr);
    if (figures)
        report_totals(client, pin ? "Warmed and pinned" : "Warmed", figures, error);
}

static void report_status(struct job_client *client, const json_t *survey, GError **error)
{
    static const char *const names[] = {"files", "bytes", "cached_files", "cached_bytes",
                                        "pinned_bytes"};
    g_autofree char *all = size_text(figure(survey, "bytes"));
    g_autofree char *cached = size_text(figure(survey, "cached_bytes"));
    g_autofree char *pinned = size_text(figure(survey, "pinned_bytes"));
    json_t *report = json_object();

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        json_object_set_new(report, names[i], json_integer(figure(survey, names[i])));
    if (!client->as_json && (figure(survey, "files") > 0 || client->failures == 0))
        printf("Cached: %lld of %lld files, %s of %s. Pinned: %s.\n",
               figure(survey, "cached_files"), figure(survey, "files"), cached, all, pinned);
    job_client_conclude(client, report, error);
}

static void carry_out(struct job_client *client, const struct wishes *wishes, GError **error)
{
    g_autoptr(json_t) figures = job_client_run(
        client, json_pack("{ss}", "kind", wishes->evict ? "evict" : "status"), error);

    if (!figures)
        return;
    if (wishes->evict)
        report_totals(client, "Evicted", figures, error);
    else if (wishes->status)
        report_status(client, figures, error);
    else
        fill(client, figures, wishes->pin, error);
}

bool warm_run(char **arguments, GError **error)
{
    struct wishes wishes = {0};
    const GOptionEntry options[] = {
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &wishes.from,
         "take paths from a file, one a line; - is standard input", "FILE"},
        {"pin", 0, 0, G_OPTION_ARG_NONE, &wishes.pin, "keep them from eviction"},
        {"status", 0, 0, G_OPTION_ARG_NONE, &wishes.status, "only say how much of them is cached"},
        {"evict", 0, 0, G_OPTION_ARG_NONE, &wishes.evict,
         "drop them from the cache, pinned or not"},
        {0},
    };
    JOB_CLIENT(client, "warm");

    if (job_line_means_mount(arguments, options))
        return false;

    bool is_parsed =
        job_client_parse(&client, arguments, "PATH...",
                         "Fills the disk cache with files and trees of a mount.", options, error);
    g_autofree char *from = wishes.from;

    if (is_parsed && wishes.pin + wishes.status + wishes.evict > 1)
        g_set_error(error, GCSFUSE_ERROR, EINVAL, "give only one of --pin, --status and --evict");
    else if (is_parsed && (!from || read_list(&client, from, error)) &&
             job_client_connect(&client, UINT_MAX, error))
        carry_out(&client, &wishes, error);
    return true;
}

bool refresh_run(char **arguments, GError **error)
{
    static const GOptionEntry options[] = {{0}};
    JOB_CLIENT(client, "refresh");

    if (job_line_means_mount(arguments, options))
        return false;
    if (!job_client_parse(&client, arguments, "PATH...",
                          "Forgets the names and attributes that are known of files and trees.",
                          options, error) ||
        !job_client_connect(&client, UINT_MAX, error))
        return true;

    g_autoptr(json_t) figures =
        job_client_run(&client, json_pack("{ss}", "kind", "refresh"), error);

    if (figures)
        job_client_conclude(&client, json_pack("{sI}", "names", figure(figures, "names")), error);
    return true;
}

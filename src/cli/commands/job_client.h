/* Private to cli/commands/: what the commands on paths share. They read their line, and have the
 * daemon of the mount that holds the paths run jobs (fs/jobs/jobs.h). */
#pragma once

#include <stdbool.h>

#include "base/json.h"
#include "kernel/mount_point.h"

struct job_client {
    const char *command;
    gboolean as_json;
    GPtrArray *operands;
    struct mounted *target;
    int dir;
    GPtrArray *paths; /* within the target */
    json_t *items;    /* with whole paths */
    json_t *errors;
    json_int_t failures;
    /* Called now and then with the figures so far; may be NULL. */
    void (*show_progress)(const json_t *figures, void *arg);
    void *arg;
};

#define JOB_CLIENT(name, of_command)                                                               \
    __attribute__((cleanup(job_client_clear))) struct job_client name = job_client_new(of_command)
struct job_client job_client_new(const char *command);
void job_client_clear(struct job_client *client);

/* Whether the line rather asks to mount a bucket that has the command's name: it has none of the
 * command's own `options`, and a word that is a directory outside any mount of ours, or /dev/fd/N.
 */
bool job_line_means_mount(char **arguments, const GOptionEntry *options);

/* Reads the line, with --json and --help added to `options`, and fills `operands`. */
bool job_client_parse(struct job_client *client, char **arguments, const char *operands,
                      const char *summary, const GOptionEntry *options, GError **error);

/* Finds the mount of the operands, of which there must be one at least and `most` at most. */
bool job_client_connect(struct job_client *client, unsigned most, GError **error);

/* Runs `order`, which this takes, on all the paths, and gives the sums of the figures. The job is
 * begun again if the daemon is replaced. What fails for one path is added to `errors`. */
json_t *job_client_run(struct job_client *client, json_t *order, GError **error);

static inline json_int_t figure(const json_t *figures, const char *name)
{
    return json_integer_value(json_object_get(figures, name));
}

/* Prints `report` with the errors if the line has --json, and otherwise the errors alone, on
 * stderr. Sets `error` if there were any. Takes `report`. */
void job_client_conclude(struct job_client *client, json_t *report, GError **error);

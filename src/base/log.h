/* The log, in gcsfuse's formats: one record a line, whatever bytes a message holds.
 *
 * Any thread may log, and errno is left alone. log_open and log_close must not overlap with
 * another thread's logging. While no log is open, warnings and errors go to stderr as text. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/log_file.h"

enum log_severity {
    SEVERITY_TRACE,
    SEVERITY_DEBUG,
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_ERROR,
    SEVERITY_OFF,
};

enum log_format {
    LOG_FORMAT_JSON,
    LOG_FORMAT_TEXT,
};

struct log_config {
    char *file;             /* appended to; NULL for stdout or syslog */
    bool use_syslog;        /* with no file: syslog rather than stdout */
    const char *mount_name; /* begins the mount-id of each record */
    char *mount_id;         /* follows `mount_name`; may be NULL */
    struct log_rotation rotation;
    enum log_format format;
    enum log_severity severity; /* the lowest that is written */
};

/* Keeps no pointer into `config`. Fails if the file cannot be opened. */
bool log_open(const struct log_config *config, GError **error);
void log_close(void);

/* The arguments are not evaluated when the severity is switched off. */
#define log_trace(...) log_at(SEVERITY_TRACE, __VA_ARGS__)
#define log_debug(...) log_at(SEVERITY_DEBUG, __VA_ARGS__)
#define log_info(...) log_at(SEVERITY_INFO, __VA_ARGS__)
#define log_warning(...) log_at(SEVERITY_WARNING, __VA_ARGS__)
#define log_error(...) log_at(SEVERITY_ERROR, __VA_ARGS__)

#define log_at(severity, ...)                                                                      \
    ((severity) >= log_threshold ? log_write(severity, __VA_ARGS__) : (void)0)

/* For the macros above. */
extern enum log_severity log_threshold;
void log_write(enum log_severity severity, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A copy of `text` that is safe to print as one line: valid UTF-8, control characters escaped.
 * Free it with g_free. */
char *log_one_line(const char *text);

#include "base/log.h"

#include "base/error.h"

#include <jansson.h>
#include <stdlib.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

static const struct {
    const char *name;
    int syslog_priority;
} severities[] = {
    [SEVERITY_TRACE] = {"TRACE", LOG_DEBUG}, [SEVERITY_DEBUG] = {"DEBUG", LOG_DEBUG},
    [SEVERITY_INFO] = {"INFO", LOG_INFO},    [SEVERITY_WARNING] = {"WARNING", LOG_WARNING},
    [SEVERITY_ERROR] = {"ERROR", LOG_ERR},
};

struct sink {
    int fd;
    struct log_file *file; /* in place of `fd`; may be NULL */
    bool use_syslog;
    enum log_format format;
    char *mount_id; /* as the format writes it */
};

static const struct sink closed_sink = {.fd = STDERR_FILENO, .format = LOG_FORMAT_TEXT};
static struct sink open_sink;
static const struct sink *sink = &closed_sink;
static GMutex write_lock;

enum log_severity log_threshold = SEVERITY_WARNING;

/* Makes `text` valid UTF-8 and escapes its control characters and those in `also`. */
static char *escape(const char *text, const char *also)
{
    char keep[256] = "";
    size_t kept = 0;

    for (int byte = ' '; byte <= UCHAR_MAX; byte++) {
        if (byte != 0x7f && !strchr(also, byte))
            keep[kept++] = (char)byte;
    }
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return g_strescape(valid, keep);
}

char *log_one_line(const char *text)
{
    return escape(text, "");
}

static char *format_json(struct timespec now, const char *severity, const char *message)
{
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    json_t *record = json_pack("{s:{s:I,s:I},s:s,s:s,s:s}", "timestamp", "seconds",
                               (json_int_t)now.tv_sec, "nanos", (json_int_t)now.tv_nsec, "severity",
                               severity, "message", valid, "mount-id", sink->mount_id);
    char *text = json_dumps(record, JSON_COMPACT);
    char *line = g_strconcat(text, "\n", NULL);

    free(text);
    json_decref(record);
    return line;
}

static char *format_text(struct timespec now, const char *severity, const char *message)
{
    g_autofree char *quoted = escape(message, "\"\\");
    struct tm local;
    char clock[32];

    /* Twelve hours with no AM or PM is what parsers of gcsfuse's logs expect. */
    strftime(clock, sizeof clock, "%d/%m/%Y %I:%M:%S", localtime_r(&now.tv_sec, &local));
    return g_strdup_printf("time=\"%s.%06ld\" severity=%s message=\"%s\" mount-id=%s\n", clock,
                           now.tv_nsec / 1000, severity, quoted, sink->mount_id ?: "gcsfuse");
}

/* A log that cannot be written has nowhere to say so, and must not stop the filesystem. */
static void write_line(const char *line)
{
    size_t left = strlen(line);

    g_mutex_lock(&write_lock);
    int fd = sink->file ? log_file_prepare(sink->file, left) : sink->fd;
    while (left > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, line, left));
        if (written <= 0)
            break;
        line += written;
        left -= written;
    }
    g_mutex_unlock(&write_lock);
}

void log_write(enum log_severity severity, const char *format, ...)
{
    int saved_errno = errno;
    struct timespec now;
    va_list arguments;

    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    clock_gettime(CLOCK_REALTIME, &now);
    const char *name = severities[severity].name;
    char *line = sink->format == LOG_FORMAT_JSON ? format_json(now, name, message)
                                                 : format_text(now, name, message);
    if (sink->use_syslog)
        syslog(severities[severity].syslog_priority, "%s", line);
    else
        write_line(line);

    g_free(line);
    g_free(message);
    errno = saved_errno;
}

static char *new_mount_id(const struct log_config *config)
{
    const char *extra = config->mount_id ?: "";
    g_autofree char *id = g_strdup_printf("%s%s%s-%08x", config->mount_name ?: "gcsfuse",
                                          *extra ? "-" : "", extra, g_random_int());

    if (config->format == LOG_FORMAT_JSON)
        return g_utf8_make_valid(id, -1);

    g_autofree char *escaped = escape(id, "\"\\");
    return g_strdup_printf(strpbrk(escaped, " =\\") ? "\"%s\"" : "%s", escaped);
}

bool log_open(const struct log_config *config, GError **error)
{
    struct log_file *file = config->file ? log_file_open(config->file, config->rotation) : NULL;
    if (config->file && !file)
        return fail_with(error, errno,
                         "cannot open the log file %s: %s; give --log-file a writable path",
                         config->file, g_strerror(errno));

    log_close();
    open_sink = (struct sink){
        .fd = STDOUT_FILENO,
        .file = file,
        .use_syslog = !config->file && config->use_syslog,
        .format = config->format,
        .mount_id = new_mount_id(config),
    };
    if (open_sink.use_syslog)
        openlog("gcsfuse", LOG_PID, LOG_LOCAL7);
    sink = &open_sink;
    log_threshold = config->severity;
    return true;
}

void log_close(void)
{
    g_clear_pointer(&open_sink.file, log_file_close);
    if (open_sink.use_syslog)
        closelog();
    g_free(open_sink.mount_id);
    open_sink = (struct sink){0};
    sink = &closed_sink;
    log_threshold = SEVERITY_WARNING;
}

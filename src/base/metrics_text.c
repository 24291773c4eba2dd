#include "base/metrics_text.h"

#include <inttypes.h>

#include "base/metrics.h"
#include "base/traffic.h"

/* Labels as they stand between braces. Each list ends with NULL. */
#define FS_OP_LABEL(name) "fs_op=\"" #name "\"",
#define FS_ERROR_LABEL(name) "fs_error_category=\"" #name "\"",
#define GCS_METHOD_LABEL(name) "gcs_method=\"" #name "\"",
#define READ_TYPE_LABEL(name) "read_type=\"" #name "\"",
#define RETRY_CAUSE_LABEL(name) "retry_error_category=\"" #name "\"",

static const char *const by_op[] = {FS_OPS(FS_OP_LABEL) NULL};
static const char *const by_error[] = {FS_ERRORS(FS_ERROR_LABEL) NULL};
static const char *const by_method[] = {GCS_METHODS(GCS_METHOD_LABEL) NULL};
static const char *const by_read_type[] = {READ_TYPES(READ_TYPE_LABEL) NULL};
static const char *const by_retry_cause[] = {RETRY_CAUSES(RETRY_CAUSE_LABEL) NULL};
static const char *const by_hit[] = {"cache_hit=\"false\"", "cache_hit=\"true\"", NULL};
static const char *const by_io_method[] = {"io_method=\"opened\"", "io_method=\"closed\"", NULL};
static const char *const unlabelled[] = {"", NULL};

static void declare(GString *out, const char *name, const char *type, const char *help)
{
    g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void begin_sample(GString *out, const char *name, const char *suffix, const char *labels)
{
    g_string_append_printf(out, *labels ? "%s%s{%s} " : "%s%s%s ", name, suffix, labels);
}

static void put_sample(GString *out, const char *name, const char *suffix, const char *labels,
                       uint64_t value)
{
    begin_sample(out, name, suffix, labels);
    g_string_append_printf(out, "%" PRIu64 "\n", value);
}

static void put_gauge(GString *out, const char *name, uint64_t value, const char *help)
{
    declare(out, name, "gauge", help);
    put_sample(out, name, "", "", value);
}

static void put_counters(GString *out, const char *name, const char *const *labels,
                         const uint64_t *values, const char *help)
{
    declare(out, name, "counter", help);
    for (size_t i = 0; labels[i]; i++)
        put_sample(out, name, "", labels[i], values[i]);
}

static void put_counts(GString *out, const char *name, const char *const *labels,
                       const struct histogram *histograms, const char *help)
{
    declare(out, name, "counter", help);
    for (size_t i = 0; labels[i]; i++)
        put_sample(out, name, "", labels[i], histograms[i].count);
}

/* One row of a counter with two labels. Most pairs never occur, so zeros are left out. */
static void put_row(GString *out, const char *name, const char *row, const char *const *labels,
                    const uint64_t *values)
{
    for (size_t i = 0; labels[i]; i++) {
        g_autofree char *both = g_strjoin(",", row, labels[i], NULL);

        if (values[i] > 0)
            put_sample(out, name, "", both, values[i]);
    }
}

/* A query matches a bound as text, so it is spelt as Go spells it: 500000, but 1.048576e+06. */
static char *bound_text(uint64_t bound)
{
    int decimals = 0;

    if (bound == HISTOGRAM_UNBOUNDED)
        return g_strdup("+Inf");
    if (bound < 1000000)
        return g_strdup_printf("%" PRIu64, bound);
    for (uint64_t rest = bound; rest >= 10; rest /= 10)
        decimals += decimals > 0 || rest % 10 != 0;
    return g_strdup_printf("%.*e", decimals, (double)bound);
}

static void put_histogram(GString *out, const char *name, const char *label,
                          const struct histogram *histogram, const struct scale *scale)
{
    uint64_t so_far = 0;
    char sum[G_ASCII_DTOSTR_BUF_SIZE];

    for (size_t i = 0; i == 0 || scale->bounds[i - 1] != HISTOGRAM_UNBOUNDED; i++) {
        g_autofree char *text = bound_text(scale->bounds[i]);
        g_autofree char *labels = g_strdup_printf("%s%sle=\"%s\"", label, *label ? "," : "", text);

        so_far += histogram->buckets[i];
        put_sample(out, name, "_bucket", labels, so_far);
    }
    begin_sample(out, name, "_sum", label);
    g_ascii_formatd(sum, sizeof sum, "%.15g", (double)histogram->sum / (double)scale->unit);
    g_string_append_printf(out, "%s\n", sum);
    put_sample(out, name, "_count", label, histogram->count);
}

static void put_histograms(GString *out, const char *name, const char *const *labels,
                           const struct histogram *histograms, const struct scale *scale,
                           const char *help)
{
    declare(out, name, "histogram", help);
    for (size_t i = 0; labels[i]; i++)
        if (histograms[i].count > 0)
            put_histogram(out, name, labels[i], &histograms[i], scale);
}

static void render_operations(GString *out)
{
    put_counts(out, "fs_ops_count", by_op, metrics.fs_ops, "Requests from the kernel.");
    declare(out, "fs_ops_error_count", "counter", "Requests from the kernel that failed.");
    for (size_t op = 0; op < FS_OP_COUNT; op++)
        put_row(out, "fs_ops_error_count", by_op[op], by_error, metrics.fs_errors[op]);
    put_histograms(out, "fs_ops_latency", by_op, metrics.fs_ops, &scale_microseconds,
                   "Microseconds spent on a request from the kernel.");
    put_histograms(out, "read_block_sizes", unlabelled, &metrics.read_sizes, &scale_bytes,
                   "Bytes in the answer to a read.");
}

static void render_requests(GString *out, const struct metrics_summary *now)
{
    uint64_t readers[] = {0, metrics.downloads_ended};

    for (size_t i = 0; i < READ_TYPE_COUNT; i++)
        readers[0] += metrics.downloads[i];
    put_counts(out, "gcs_request_count", by_method, metrics.requests, "Calls to the server.");
    put_histograms(out, "gcs_request_latencies", by_method, metrics.requests, &scale_milliseconds,
                   "Milliseconds that a call took, with its retries.");
    put_counters(out, "gcs_retry_count", by_retry_cause, metrics.retries, "Repeated requests.");
    put_counters(out, "gcs_reader_count", by_io_method, readers, "Downloads begun and ended.");
    put_counters(out, "gcs_read_count", by_read_type, metrics.downloads, "Downloads begun.");
    put_counters(out, "gcs_read_bytes_count", unlabelled, &now->bytes_downloaded,
                 "Bytes downloaded.");
    put_counters(out, "gcs_download_bytes_count", by_read_type, metrics.bytes_downloaded,
                 "Bytes downloaded, by type of read.");
}

static void render_file_cache(GString *out)
{
    declare(out, "file_cache_read_count", "counter", "Reads that asked the disk cache.");
    for (size_t hit = 0; hit < 2; hit++)
        put_row(out, "file_cache_read_count", by_hit[hit], by_read_type,
                metrics.file_cache_reads[hit]);
    put_counters(out, "file_cache_read_bytes_count", by_read_type, metrics.file_cache_bytes,
                 "Bytes read through the disk cache.");
    put_histograms(out, "file_cache_read_latencies", by_hit, metrics.file_cache_latencies,
                   &scale_microseconds, "Microseconds that a read through the disk cache took.");
}

static void render_our_own(GString *out, const struct metrics_summary *now)
{
    uint64_t download_delivered = traffic_download_delivered();

    put_counters(out, "gcsfuse_download_delivered_bytes_total", unlabelled, &download_delivered,
                 "Downloaded bytes that were then given to the kernel, each counted once.");
    put_counters(out, "gcsfuse_read_bytes_total", unlabelled, &now->bytes_read,
                 "Bytes given to the kernel.");
    put_counters(out, "gcsfuse_written_bytes_total", unlabelled, &now->bytes_written,
                 "Bytes taken from the kernel.");
    put_counters(out, "gcsfuse_uploaded_bytes_total", unlabelled, &now->bytes_uploaded,
                 "Bytes uploaded.");
    put_counters(out, "gcsfuse_metadata_cache_lookups_total", by_hit, metrics.lookups,
                 "Names looked for in the metadata cache.");
    put_counters(out, "gcsfuse_read_ahead_used_bytes_total", unlabelled, &now->read_ahead_used,
                 "Bytes fetched ahead and then read.");
    put_counters(out, "gcsfuse_read_ahead_wasted_bytes_total", unlabelled, &now->read_ahead_wasted,
                 "Bytes fetched ahead and dropped unread.");
    put_counters(out, "gcsfuse_stale_answers_total", unlabelled, &metrics.stale_answers,
                 "Lookups, opens and listings answered without the server, by --serve-stale.");
    put_gauge(out, "gcsfuse_unsent_bytes", now->unsent_bytes,
              "Written bytes that are only on this machine.");
    put_gauge(out, "gcsfuse_buffer_bytes", now->buffer_bytes, "Memory that holds file data.");
    put_gauge(out, "gcsfuse_metadata_cache_bytes", now->metadata_bytes,
              "Memory that holds names which nobody is using.");
    put_gauge(out, "gcsfuse_memory_limit_bytes", now->memory_limit, "The memory limit.");
    put_gauge(out, "process_resident_memory_bytes", now->resident_bytes, "Resident memory.");
}

void metrics_render(GString *out)
{
    struct metrics_summary now = metrics_summarise();

    render_operations(out);
    render_requests(out, &now);
    render_file_cache(out);
    render_our_own(out, &now);
}

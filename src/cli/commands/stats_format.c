#include "cli/commands/stats_format.h"

#include <inttypes.h>

static char *size_text(uint64_t size)
{
    char *text = g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS);
    g_auto(GStrv) words = g_strsplit(text, "\u00a0", -1);

    /* GLib's no-break space would upset columns and scripts. */
    g_free(text);
    return g_strjoinv(" ", words);
}

static char *count_text(uint64_t count)
{
    return g_strdup_printf("%" PRIu64, count);
}

/* `elapsed` is 0 if there is no rate to show. */
static void put_flow(GString *out, const char *title, char *(*text_of)(uint64_t), uint64_t now,
                     uint64_t before, uint64_t elapsed)
{
    g_autofree char *total = text_of(now);

    g_string_append_printf(out, "%-18s %12s", title, total);
    if (elapsed > 0) {
        uint64_t milliseconds = MAX(elapsed / MILLISECOND, 1);
        g_autofree char *rate = text_of(((now - before) * 1000 + milliseconds / 2) / milliseconds);

        g_string_append_printf(out, " %12s/s", rate);
    }
    g_string_append_c(out, '\n');
}

static void put_size(GString *out, const char *title, uint64_t size)
{
    put_flow(out, title, size_text, size, 0, 0);
}

static void put_share(GString *out, const char *title, char *(*text_of)(uint64_t), uint64_t part,
                      uint64_t whole)
{
    g_autofree char *part_text = text_of(part);
    g_autofree char *whole_text = text_of(whole);

    g_string_append_printf(out, "%-18s %12s", title, part_text);
    if (whole > 0)
        g_string_append_printf(out, "   %.0f%% of %s", 100 * (double)part / (double)whole,
                               whole_text);
    g_string_append_c(out, '\n');
}

void stats_format(GString *out, const struct metrics_summary *now,
                  const struct metrics_summary *before)
{
    const struct metrics_summary *then = before ?: now;
    uint64_t elapsed = now->taken_at - then->taken_at;

    put_flow(out, "Read", size_text, now->bytes_read, then->bytes_read, elapsed);
    put_flow(out, "Written", size_text, now->bytes_written, then->bytes_written, elapsed);
    put_flow(out, "Downloaded", size_text, now->bytes_downloaded, then->bytes_downloaded, elapsed);
    put_flow(out, "Uploaded", size_text, now->bytes_uploaded, then->bytes_uploaded, elapsed);
    put_flow(out, "File operations", count_text, now->operations, then->operations, elapsed);
    put_flow(out, "Requests", count_text, now->requests, then->requests, elapsed);
    put_flow(out, "Retries", count_text, now->retries, then->retries, elapsed);
    g_string_append_c(out, '\n');
    put_share(out, "Metadata hits", count_text, now->lookup_hits,
              now->lookup_hits + now->lookup_misses);
    if (now->file_cache_hits + now->file_cache_misses > 0)
        put_share(out, "Disk cache hits", count_text, now->file_cache_hits,
                  now->file_cache_hits + now->file_cache_misses);
    put_share(out, "Read-ahead used", size_text, now->read_ahead_used,
              now->read_ahead_used + now->read_ahead_wasted);
    g_string_append_c(out, '\n');
    put_share(out, "Memory", size_text, now->resident_bytes, now->memory_limit);
    put_size(out, "  file data", now->buffer_bytes);
    put_size(out, "  metadata cache", now->metadata_bytes);
    put_size(out, "Unsent", now->unsent_bytes);
}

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

static uint64_t count_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* Whoever can write to the bucket chooses names, so nothing in one may act on the terminal. */
static void put_text(GString *out, const json_t *object, const char *key, size_t width)
{
    const char *text = json_string_value(json_object_get(object, key)) ?: "";
    size_t end = out->len + width;

    for (; *text; text = g_utf8_next_char(text)) {
        gunichar letter = g_utf8_get_char(text);

        if (letter == '\\')
            g_string_append(out, "\\\\");
        else if (g_unichar_isgraph(letter) || letter == ' ')
            g_string_append_unichar(out, letter);
        else
            g_string_append_printf(out, letter > 0xffff ? "\\U%08x" : "\\u%04x", letter);
    }
    while (out->len < end)
        g_string_append_c(out, ' ');
}

static void put_bound(GString *out, const json_t *kind, const char *key)
{
    if (json_is_integer(json_object_get(kind, key)))
        g_string_append_printf(out, " %8" PRIu64 " ms", count_at(kind, key));
    else
        g_string_append_printf(out, " %11s", "minutes");
}

static void put_requests(GString *out, const json_t *kinds)
{
    if (json_array_size(kinds) > 0)
        g_string_append_printf(out, "\n%-29s%-5s %8s %11s %11s %11s\n", "Requests by kind", "class",
                               "count", "mean", "50% within", "99% within");
    for (size_t i = 0; i < json_array_size(kinds); i++) {
        const json_t *kind = json_array_get(kinds, i);

        put_text(out, kind, "kind", 29);
        put_text(out, kind, "class", 5);
        g_string_append_printf(out, " %8" PRIu64 " %8.1f ms", count_at(kind, "count"),
                               number_at(kind, "mean_ms"));
        put_bound(out, kind, "p50_ms");
        put_bound(out, kind, "p99_ms");
        g_string_append_c(out, '\n');
    }
}

static void put_price(GString *out, const json_t *price)
{
    if (!price)
        return;
    g_string_append_printf(
        out,
        "\nPrice of requests  about $%.6f for %" PRIu64 " of class A and %" PRIu64
        " of class B,\n  at list prices of $%g and $%g for 1,000, which assume\n  ",
        number_at(price, "usd"), count_at(price, "class_a"), count_at(price, "class_b"),
        number_at(price, "usd_per_1000_a"), number_at(price, "usd_per_1000_b"));
    put_text(out, price, "assumes", 0);
    g_string_append_c(out, '\n');
}

static void put_files(GString *out, const json_t *files, const char *bucket)
{
    if (json_array_size(files) > 0)
        g_string_append_printf(out, "\n%12s  %12s   Busiest files\n", "read", "downloaded");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        g_autofree char *read = size_text(count_at(file, "bytes_read"));
        g_autofree char *downloaded = size_text(count_at(file, "bytes_downloaded"));
        char more = json_is_true(json_object_get(file, "exact")) ? ' ' : '+';

        g_string_append_printf(out, "%12s%c %12s%c  ", read, more, downloaded, more);
        if (g_strcmp0(json_string_value(json_object_get(file, "bucket")), bucket) != 0) {
            put_text(out, file, "bucket", 0);
            g_string_append_c(out, '/');
        }
        put_text(out, file, "name", 0);
        g_string_append_c(out, '\n');
    }
}

static void put_flows(GString *out, const struct metrics_summary *now,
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
}

static void put_levels(GString *out, const struct metrics_summary *now, const json_t *report)
{
    g_string_append_c(out, '\n');
    put_share(out, "Metadata hits", count_text, now->lookup_hits,
              now->lookup_hits + now->lookup_misses);
    if (now->file_cache_hits + now->file_cache_misses > 0)
        put_share(out, "Disk cache hits", count_text, now->file_cache_hits,
                  now->file_cache_hits + now->file_cache_misses);
    if (json_object_get(report, "download_delivered")) {
        put_share(out, "Reached the kernel", size_text, count_at(report, "download_delivered"),
                  now->bytes_downloaded);
        if (count_at(report, "download_untracked") > 0)
            put_size(out, "  lost track of", count_at(report, "download_untracked"));
        g_string_append(out, "  This and Read include the kernel's own read-ahead,\n"
                             "  so programs may have used much less.\n");
    }
    g_string_append_c(out, '\n');
    put_share(out, "Memory", size_text, now->resident_bytes, now->memory_limit);
    put_size(out, "  file data", now->buffer_bytes);
    put_size(out, "  metadata cache", now->metadata_bytes);
    put_size(out, "Unsent", now->unsent_bytes);
}

void stats_format(GString *out, const json_t *report, const struct metrics_summary *before,
                  const char *bucket)
{
    struct metrics_summary now = metrics_summary_from_json(report);

    put_flows(out, &now, before);
    put_levels(out, &now, report);
    put_requests(out, json_object_get(report, "requests_by_kind"));
    put_price(out, json_object_get(report, "price"));
    put_files(out, json_object_get(report, "busiest_files"), bucket);
}

void stats_fit(GString *page, unsigned rows)
{
    size_t cut = 0;
    unsigned lines = 0;

    /* The cursor needs a row, and so does the notice. */
    for (size_t i = 0; i < page->len; i++)
        if (page->str[i] == '\n' && ++lines + 2 == rows)
            cut = i + 1;
    if (cut == 0 || lines < rows)
        return;
    g_string_truncate(page, cut);
    g_string_append_printf(page, "(%u more lines: enlarge the window, or add `| cat`)\n",
                           lines + 2 - rows);
}

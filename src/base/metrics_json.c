#include "base/metrics_json.h"

#include "base/traffic.h"

#define BUSIEST_SHOWN 10

/* List prices in US dollars for 1,000 requests. */
#define PRICED_AS "Standard storage in one region, without hierarchical namespace"
#define CLASS_A_PRICE 0.005
#define CLASS_B_PRICE 0.0004

/* clang-format off */
#define SUMMARY_KEYS(X) \
    X(taken_at) X(bytes_read) X(bytes_written) X(bytes_downloaded) X(bytes_uploaded) \
    X(operations) X(requests) X(retries) X(lookup_hits) X(lookup_misses) X(file_cache_hits) \
    X(file_cache_misses) X(read_ahead_used) X(read_ahead_wasted) X(resident_bytes) \
    X(memory_limit) X(buffer_bytes) X(metadata_bytes) X(unsent_bytes)
#define PUT_KEY(key) json_object_set_new(report, #key, json_integer((json_int_t)summary->key));
#define GET_KEY(key) .key = json_integer_value(json_object_get(report, #key)),
#define AS_TEXT(name) #name,
/* clang-format on */

enum price_class {
    CLASS_A,
    CLASS_B,
    CLASS_FREE,
    CLASS_COUNT
};

static const char *const class_names[] = {"A", "B", "free"};
static const char *const method_names[] = {GCS_METHODS(AS_TEXT)};

json_t *metrics_summary_to_json(const struct metrics_summary *summary)
{
    json_t *report = json_object();

    SUMMARY_KEYS(PUT_KEY)
    return report;
}

struct metrics_summary metrics_summary_from_json(const json_t *report)
{
    return (struct metrics_summary){SUMMARY_KEYS(GET_KEY)};
}

static enum price_class class_of(enum gcs_method method)
{
    switch (method) {
    case GCS_Others:
    case GCS_StatObject:
    case GCS_NewReader:
    case GCS_GetFolder:
    case GCS_GetStorageLayout:
    case GCS_GetBucket:
        return CLASS_B;
    case GCS_DeleteObject:
    case GCS_DeleteFolder:
    case GCS_FlushPendingWrites: /* these two are part of a stream, which pays as it opens */
    case GCS_FinalizeUpload:
        return CLASS_FREE;
    default:
        return CLASS_A;
    }
}

/* The least bound, in milliseconds, that `percent` of the calls kept to; null if there is none. */
static json_t *bound_of(const struct histogram *calls, unsigned percent)
{
    uint64_t so_far = 0;

    for (size_t i = 0; scale_milliseconds.bounds[i] != HISTOGRAM_UNBOUNDED; i++) {
        so_far += calls->buckets[i];
        if (so_far * 100 >= calls->count * percent)
            return json_integer((json_int_t)scale_milliseconds.bounds[i]);
    }
    return json_null();
}

static json_t *requests_by_kind(void)
{
    json_t *kinds = json_array();

    for (enum gcs_method method = 0; method < GCS_METHOD_COUNT; method++) {
        const struct histogram *calls = &metrics.requests[method];

        if (calls->count == 0)
            continue;
        json_array_append_new(
            kinds, json_pack("{s:s,s:s,s:I,s:f,s:o,s:o}", "kind", method_names[method], "class",
                             class_names[class_of(method)], "count", (json_int_t)calls->count,
                             "mean_ms", (double)calls->sum / (double)calls->count / MILLISECOND,
                             "p50_ms", bound_of(calls, 50), "p99_ms", bound_of(calls, 99)));
    }
    return kinds;
}

static json_t *price(void)
{
    json_int_t counts[CLASS_COUNT] = {0};

    for (enum gcs_method method = 0; method < GCS_METHOD_COUNT; method++)
        counts[class_of(method)] += (json_int_t)metrics.requests[method].count;
    counts[CLASS_A] -= (json_int_t)metrics.upload_steps;

    double dollars =
        ((double)counts[CLASS_A] * CLASS_A_PRICE + (double)counts[CLASS_B] * CLASS_B_PRICE) / 1000;

    return json_pack("{s:f,s:I,s:I,s:f,s:f,s:s}", "usd", dollars, "class_a", counts[CLASS_A],
                     "class_b", counts[CLASS_B], "usd_per_1000_a", CLASS_A_PRICE, "usd_per_1000_b",
                     CLASS_B_PRICE, "assumes", PRICED_AS);
}

static json_t *busiest_files(void)
{
    g_autoptr(GPtrArray) busiest = traffic_busiest(BUSIEST_SHOWN);
    json_t *files = json_array();

    for (unsigned i = 0; i < busiest->len; i++) {
        const struct traffic_file *file = busiest->pdata[i];
        g_autofree char *bucket = g_utf8_make_valid(file->bucket, -1);
        g_autofree char *name = g_utf8_make_valid(file->name, -1);

        json_array_append_new(files, json_pack("{s:s,s:s,s:I,s:I,s:b}", "bucket", bucket, "name",
                                               name, "bytes_read", (json_int_t)file->read,
                                               "bytes_downloaded", (json_int_t)file->downloaded,
                                               "exact", file->uncounted == 0));
    }
    return files;
}

json_t *metrics_report(void)
{
    struct metrics_summary summary = metrics_summarise();
    json_t *report = metrics_summary_to_json(&summary);

    json_object_set_new(report, "download_delivered",
                        json_integer((json_int_t)traffic_download_delivered()));
    json_object_set_new(report, "download_untracked",
                        json_integer((json_int_t)traffic_download_untracked()));
    json_object_set_new(report, "requests_by_kind", requests_by_kind());
    json_object_set_new(report, "price", price());
    json_object_set_new(report, "busiest_files", busiest_files());
    return report;
}

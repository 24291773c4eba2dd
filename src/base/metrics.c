#include "base/metrics.h"

#include <errno.h>

#include "base/pool.h"

struct metrics metrics;

void metrics_count_op(enum fs_op op, int64_t duration)
{
    histogram_observe(&metrics.fs_ops[op], &scale_microseconds, duration);
}

static enum fs_error category_of(int error)
{
    switch (error) {
    case ENOENT:
        return FS_ERROR_NO_FILE_OR_DIR;
    case EEXIST:
        return FS_ERROR_FILE_EXISTS;
    case ENOTEMPTY:
        return FS_ERROR_DIR_NOT_EMPTY;
    case EACCES:
    case EPERM:
    case EROFS:
        return FS_ERROR_PERM_ERROR;
    case EIO:
        return FS_ERROR_IO_ERROR;
    case ENOSYS:
    case ENOTTY:
    case EOPNOTSUPP:
        return FS_ERROR_NOT_IMPLEMENTED;
    case ENOTDIR:
        return FS_ERROR_NOT_A_DIR;
    case EISDIR:
    case ENAMETOOLONG:
    case EFBIG:
        return FS_ERROR_FILE_DIR_ERROR;
    case EINVAL:
        return FS_ERROR_INVALID_ARGUMENT;
    case EINTR:
    case ECANCELED:
        return FS_ERROR_INTERRUPT_ERROR;
    default:
        return FS_ERROR_MISC_ERROR;
    }
}

void metrics_count_op_error(enum fs_op op, int error)
{
    metrics.fs_errors[op][category_of(error)]++;
}

void metrics_count_read_size(size_t size)
{
    histogram_observe(&metrics.read_sizes, &scale_bytes, size);
}

void metrics_count_request(enum gcs_method method, int64_t duration)
{
    histogram_observe(&metrics.requests[method], &scale_milliseconds, duration);
}

void metrics_count_file_cache_read(bool hit, enum read_type type, size_t size, int64_t duration)
{
    metrics.file_cache_reads[hit][type]++;
    metrics.file_cache_bytes[type] += size;
    histogram_observe(&metrics.file_cache_latencies[hit], &scale_microseconds, duration);
}

static uint64_t total_of(const uint64_t *values, size_t count)
{
    uint64_t total = 0;

    for (size_t i = 0; i < count; i++)
        total += values[i];
    return total;
}

static uint64_t count_of(const struct histogram *histograms, size_t count)
{
    uint64_t total = 0;

    for (size_t i = 0; i < count; i++)
        total += histograms[i].count;
    return total;
}

struct metrics_summary metrics_summarise(void)
{
    size_t resident = 0;

    uv_resident_set_memory(&resident);
    return (struct metrics_summary){
        .taken_at = g_get_monotonic_time(),
        .bytes_read = metrics.bytes_read,
        .bytes_written = metrics.bytes_written,
        .bytes_downloaded = total_of(metrics.bytes_downloaded, READ_TYPE_COUNT),
        .bytes_uploaded = metrics.bytes_uploaded,
        .operations = count_of(metrics.fs_ops, FS_OP_COUNT),
        .requests = count_of(metrics.requests, GCS_METHOD_COUNT),
        .retries = total_of(metrics.retries, RETRY_CAUSE_COUNT),
        .lookup_hits = metrics.lookups[true],
        .lookup_misses = metrics.lookups[false],
        .file_cache_hits = metrics.file_cache_latencies[true].count,
        .file_cache_misses = metrics.file_cache_latencies[false].count,
        .read_ahead_used = metrics.read_ahead_used,
        .read_ahead_wasted = metrics.read_ahead_wasted,
        .resident_bytes = resident,
        .memory_limit = metrics.memory_limit,
        .buffer_bytes = metrics.pool ? pool_used(metrics.pool) : 0,
        .metadata_bytes = metrics.metadata_bytes,
        .unsent_bytes = metrics.unsent_bytes,
    };
}

/* What the process counts. Counting is an addition to a field of `metrics`, on the main loop only;
 * all the work of naming and formatting waits until somebody asks. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/histogram.h"
#include "base/units.h"

/* The values of gcsfuse's labels, spelt as it spells them. */
/* clang-format off */
#define FS_OPS(X) \
    X(Others) X(LookUpInode) X(GetInodeAttributes) X(SetInodeAttributes) X(ForgetInode) \
    X(BatchForget) X(MkDir) X(MkNode) X(CreateFile) X(CreateLink) X(CreateSymlink) X(ReadSymlink) \
    X(Rename) X(RmDir) X(Unlink) X(OpenDir) X(ReadDir) X(ReadDirPlus) X(ReleaseDirHandle) \
    X(OpenFile) X(ReadFile) X(WriteFile) X(SyncFile) X(FlushFile) X(ReleaseFileHandle)
#define FS_ERRORS(X) \
    X(MISC_ERROR) X(NO_FILE_OR_DIR) X(FILE_EXISTS) X(DIR_NOT_EMPTY) X(PERM_ERROR) X(IO_ERROR) \
    X(NOT_IMPLEMENTED) X(NOT_A_DIR) X(FILE_DIR_ERROR) X(INVALID_ARGUMENT) X(INTERRUPT_ERROR)
#define GCS_METHODS(X) \
    X(Others) X(StatObject) X(ListObjects) X(NewReader) X(CreateObject) \
    X(CreateObjectChunkWriter) X(CreateAppendableObjectWriter) X(FlushPendingWrites) \
    X(FinalizeUpload) X(ComposeObjects) X(CopyObject) X(MoveObject) X(UpdateObject) \
    X(DeleteObject) X(GetFolder) X(CreateFolder) X(DeleteFolder) X(RenameFolder) \
    X(GetStorageLayout) X(GetBucket)
#define READ_TYPES(X) X(Sequential) X(Random) X(Parallel)
#define RETRY_CAUSES(X) X(OTHER_ERRORS) X(STALLED_READ_REQUEST)

#define AS_FS_OP(name) FS_OP_##name,
#define AS_FS_ERROR(name) FS_ERROR_##name,
#define AS_GCS_METHOD(name) GCS_##name,
#define AS_READ_TYPE(name) READ_TYPE_##name,
#define AS_RETRY_CAUSE(name) RETRY_CAUSE_##name,
enum fs_op { FS_OPS(AS_FS_OP) FS_OP_COUNT };
enum fs_error { FS_ERRORS(AS_FS_ERROR) FS_ERROR_COUNT };
enum gcs_method { GCS_METHODS(AS_GCS_METHOD) GCS_METHOD_COUNT };
enum read_type { READ_TYPES(AS_READ_TYPE) READ_TYPE_COUNT };
enum retry_cause { RETRY_CAUSES(AS_RETRY_CAUSE) RETRY_CAUSE_COUNT };
/* clang-format on */

struct pool;

/* An index of 2 is whether a cache was hit. */
struct metrics {
    struct histogram fs_ops[FS_OP_COUNT];
    uint64_t fs_errors[FS_OP_COUNT][FS_ERROR_COUNT];
    struct histogram read_sizes;
    uint64_t bytes_read;
    uint64_t bytes_written;

    struct histogram requests[GCS_METHOD_COUNT];
    uint64_t upload_steps; /* the CreateObject requests within a resumable upload: not billed */
    uint64_t retries[RETRY_CAUSE_COUNT];
    uint64_t downloads[READ_TYPE_COUNT];
    uint64_t downloads_ended;
    uint64_t bytes_downloaded[READ_TYPE_COUNT];
    uint64_t bytes_uploaded;

    uint64_t file_cache_reads[2][READ_TYPE_COUNT];
    uint64_t file_cache_bytes[READ_TYPE_COUNT];
    struct histogram file_cache_latencies[2];

    uint64_t lookups[2];
    uint64_t stale_answers;
    uint64_t read_ahead_used;
    uint64_t read_ahead_wasted;

    uint64_t unsent_bytes;
    uint64_t metadata_bytes;
    uint64_t memory_limit;
    const struct pool *pool; /* may be NULL */
};

extern struct metrics metrics;

void metrics_count_op(enum fs_op op, int64_t duration);
/* `error` is a positive errno. */
void metrics_count_op_error(enum fs_op op, int error);
void metrics_count_read_size(size_t size);
void metrics_count_request(enum gcs_method method, int64_t duration);
void metrics_count_file_cache_read(bool hit, enum read_type type, size_t size, int64_t duration);

/* Totals since the process began, and levels now. It passes between processes, which may be of
 * different releases, so a new field goes at the end. */
struct metrics_summary {
    uint64_t taken_at; /* on the monotonic clock */
    uint64_t bytes_read, bytes_written, bytes_downloaded, bytes_uploaded;
    uint64_t operations, requests, retries;
    uint64_t lookup_hits, lookup_misses;
    uint64_t file_cache_hits, file_cache_misses;
    uint64_t read_ahead_used, read_ahead_wasted;
    uint64_t resident_bytes, memory_limit, buffer_bytes, metadata_bytes, unsent_bytes;
};

struct metrics_summary metrics_summarise(void);

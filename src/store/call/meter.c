#include "store/call/meter.h"

#include "base/iov.h"

static enum gcs_method method_of(const char *action)
{
    static const struct {
        const char *action;
        enum gcs_method method;
    } methods[] = {
        {"read", GCS_NewReader},
        {"stat", GCS_StatObject},
        {"measure", GCS_StatObject},
        {"list", GCS_ListObjects},
        {"upload", GCS_CreateObject},
        {"begin upload", GCS_CreateObjectChunkWriter},
        {"create", GCS_CreateAppendableObjectWriter},
        {"take over", GCS_CreateAppendableObjectWriter},
        {"append to", GCS_FlushPendingWrites},
        {"finalize", GCS_FinalizeUpload},
        {"compose", GCS_ComposeObjects},
        {"copy to", GCS_CopyObject},
        {"move to", GCS_MoveObject},
        {"patch", GCS_UpdateObject},
        {"delete", GCS_DeleteObject},
        {"look up folder", GCS_GetFolder},
        {"create folder", GCS_CreateFolder},
        {"delete folder", GCS_DeleteFolder},
        {"rename folder", GCS_RenameFolder},
        {"layout", GCS_GetStorageLayout},
        {"examine", GCS_GetBucket},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
        if (g_str_equal(action, methods[i].action))
            return methods[i].method;
    return GCS_Others;
}

void meter_call(const char *action, int64_t began)
{
    metrics_count_request(method_of(action), g_get_monotonic_time() - began);
}

static enum read_type type_of(const struct store_range *range)
{
    return range->random ? READ_TYPE_Random : READ_TYPE_Sequential;
}

static void count_up_to(struct download_meter *meter, size_t filled)
{
    if (filled <= meter->counted)
        return;
    metrics.bytes_downloaded[type_of(&meter->range)] += filled - meter->counted;
    meter->counted = filled;
}

static void on_progress(void *arg, size_t filled)
{
    struct download_meter *meter = arg;

    count_up_to(meter, filled);
    if (meter->original->progress)
        meter->original->progress(meter->original->arg, filled);
}

static TASK_FN int await_memory(void *arg)
{
    const struct store_range *original = ((struct download_meter *)arg)->original;

    return original->await_memory(original->arg);
}

const struct store_range *meter_download(struct download_meter *meter,
                                         const struct store_range *range)
{
    *meter = (struct download_meter){.original = range, .range = *range};
    meter->range.progress = on_progress;
    meter->range.await_memory = range->await_memory ? await_memory : NULL;
    meter->range.arg = meter;
    metrics.downloads[type_of(range)]++;
    return &meter->range;
}

int meter_download_end(struct download_meter *meter, int result)
{
    if (result == 0)
        count_up_to(meter, iov_length(meter->range.iov, meter->range.count));
    metrics.downloads_ended++;
    return result;
}

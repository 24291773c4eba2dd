#include "store/call/meter.h"

#include <glib.h>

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

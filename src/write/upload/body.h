/* Turns a map of buffers and holes into the body of an upload, without copying. */
#pragma once

#include "store/change.h"
#include "write/content/buffer.h"

struct body {
    struct store_body bytes;

    GArray *chunks;
    GPtrArray *pinned;
};

/* `local` must outlive the body, unchanged. Fails with the disk's errno. */
TASK_FN int body_new(const struct map *local, struct body **body);
void body_free(struct body *body);
DEFINE_AUTO(body, body_free)

/* store_upload of such a body. */
TASK_FN int body_upload(struct store *store, const struct store_target *target,
                        const struct map *local, struct object **made);

#include "fs/file/permit.h"

#include <fcntl.h>

#include "store/change.h"
#include "store/rights.h"

int permit_creation(struct fs *fs, const char *path)
{
    int result = fs->backlog ? 0 : store_permit(fs->store, STORE_CREATE, path);

    if (result == 0)
        store_expect_writing(fs->store, path);
    return result;
}

int permit_opening(struct node *node, int flags)
{
    if (!node->object || !node_is_linked(node) ||
        ((flags & O_ACCMODE) == O_RDONLY && !(flags & O_TRUNC)))
        return 0;

    struct fs *fs = node->fs;
    AUTO(object) object = object_ref(node->object);

    /* Databases and editors open for both, and may only ever read. */
    if ((flags & O_ACCMODE) == O_RDWR && !(flags & O_TRUNC)) {
        store_expect_writing(fs->store, object->name);
        return 0;
    }

    bool may_append = object->unfinalized && (object->size == 0 || !(flags & O_TRUNC));
    int result =
        may_append || fs->backlog ? 0 : store_permit(fs->store, STORE_DELETE, object->name);

    return result ?: permit_creation(fs, object->name);
}

bool is_written_once(struct fs *fs, const char *path)
{
    return !fs->backlog && !store_may(fs->store, STORE_DELETE, path);
}

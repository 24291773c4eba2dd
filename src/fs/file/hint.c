#include "fs/file/hint.h"

#include "fs/file/handle.h"
#include "read/columnar.h"
#include "read/guess.h"

unsigned fs_kernel_window(const struct handle *handle)
{
    const struct node *node = handle->node;

    if (!node->object || !guess_may_fetch(node->fs->config.read_ahead, node->object))
        return 0;
    return columnar_kernel_window(node->object);
}

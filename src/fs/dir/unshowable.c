#include "fs/dir/unshowable.h"

#include "base/log.h"

/* Bounds both the log and the memory. */
#define MOST_WARNINGS 1000

void warn_of_unshowable(struct fs *fs, const struct listing *listing)
{
    if (!listing->hides_names)
        return;
    fs->hiding_dirs =
        fs->hiding_dirs ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (g_hash_table_size(fs->hiding_dirs) == MOST_WARNINGS ||
        !g_hash_table_add(fs->hiding_dirs, g_strdup(listing->prefix)))
        return;
    log_warning("The directory %s%s/%s holds objects that cannot be shown, because the next part "
                "of their names is empty, . or .. as in a//b. With "
                "--rmdir-unshowable, removing the directory deletes them.",
                *fs->root->name ? "/" : "", fs->root->name, listing->prefix);
    if (g_hash_table_size(fs->hiding_dirs) == MOST_WARNINGS)
        log_warning("Further directories with objects that cannot be shown will not be logged.");
}

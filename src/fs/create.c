#include "fs/create.h"

#include <errno.h>
#include <fcntl.h>

#include "base/crc32c.h"
#include "base/timestamp.h"
#include "fs/attr/attributes.h"
#include "fs/attr/metadata.h"
#include "fs/file/handle.h"
#include "fs/file/permit.h"
#include "fs/fs.h"
#include "fs/node/claim.h"
#include "fs/write_back/defer.h"
#include "store/append.h"
#include "store/dirs.h"

int name_new_object(const struct node *dir, const char *name, enum node_kind kind, char **path)
{
    /* Not ENOSYS, after which the kernel would stop sending CREATE for the whole mount. */
    if (dir->fs->dynamic_root)
        return -EOPNOTSUPP;
    if (!node_is_linked(dir))
        return dir->removed ? -ENOENT : -ESTALE;
    if (fs_check_fence(dir->fs) < 0)
        return -EIO;
    if (strlen(name) > LONGEST_NAME)
        return -ENAMETOOLONG;
    if (is_scratch(dir, name))
        return -EPERM;

    g_autofree char *last = g_strconcat(name, kind == NODE_DIR ? "/" : "", NULL);

    *path = node_path(dir, last);
    return kind == NODE_DIR ? store_check_dir_name(dir->fs->store, *path)
                            : store_check_name(dir->fs->store, *path);
}

static bool is_taken(struct node *dir, const char *name)
{
    AUTO(node) known = node_child(dir, name);

    return known && node_exists(known);
}

static bool is_long_missing(struct node *dir, const char *name)
{
    AUTO(node) known = node_child(dir, name);

    return !known || ttl_left(known->known_at, LOOKUP_FRESHNESS) == 0;
}

/* The old form cannot hold a target that JSON cannot. */
static bool links_by_body(const struct fs *fs, const struct fs_template *template)
{
    return S_ISLNK(template->mode) &&
           (!fs->config.old_symlinks || !g_utf8_validate(template->target, -1, NULL));
}

static GHashTable *first_metadata(struct node *dir, const struct fs_template *template)
{
    GHashTable *patch = patch_new();
    struct stat parent = node_entry(dir).attributes;
    bool inherits_group = parent.st_mode & S_ISGID;
    mode_t mode = template->mode;

    put_mode(patch, dir->fs, mode | (inherits_group && S_ISDIR(mode) ? S_ISGID : 0));
    put_uid(patch, dir->fs, template->caller.uid);
    put_gid(patch, dir->fs, inherits_group ? parent.st_gid : template->caller.gid);
    if (S_ISCHR(mode) || S_ISBLK(mode))
        put_device(patch, template->device);
    if (links_by_body(dir->fs, template))
        patch_put(patch, KEY_IS_SYMLINK, g_strdup("true"));
    /* For gcsfuse before 3.9, if JSON can hold it. */
    if (S_ISLNK(mode) && g_utf8_validate(template->target, -1, NULL))
        patch_put(patch, KEY_SYMLINK_TARGET, g_strdup(template->target));
    return patch;
}

static gboolean is_unset(void *key, void *value, void *unused)
{
    return !value;
}

static TASK_FN int make_node(struct node *dir, const char *name, const char *path,
                             const struct fs_template *template, struct node **node)
{
    bool is_dir = S_ISDIR(template->mode);
    const char *content = links_by_body(dir->fs, template) ? template->target : "";
    struct chunk chunk = {.data = content, .fd = -1, .length = strlen(content)};
    struct store_body body = {&chunk, chunk.length > 0, crc32c_extend(0, content, chunk.length)};
    g_autoptr(GHashTable) patch = first_metadata(dir, template);

    g_hash_table_foreach_remove(patch, is_unset, NULL);

    bool has_attributes = g_hash_table_size(patch) > 0;

    put_mtime(patch, timestamp_now());
    *node = is_dir ? write_back_mkdir(dir, name, patch, has_attributes) : NULL;
    if (*node)
        return 0;

    g_autoptr(GPtrArray) metadata = metadata_merge(NULL, patch);
    struct store_target target = {.name = path, .metadata = (pairs)metadata->pdata};
    AUTO(object) made = NULL;
    int result = backlog_await_name(dir->fs, path);

    if (result == 0)
        result = is_dir
                     ? store_make_dir(dir->fs->store, path, target.metadata, has_attributes, &made)
                     : store_upload(dir->fs->store, &target, &body, &made);
    if (result == 0)
        *node = node_make(dir, name, is_dir ? NODE_DIR : NODE_FILE, made);
    return result;
}

int fs_make(struct node *dir, const char *name, const struct fs_template *template,
            struct fs_entry *entry)
{
    enum node_kind kind = S_ISDIR(template->mode) ? NODE_DIR : NODE_FILE;
    g_autofree char *path = NULL;
    struct node *node = NULL;
    CLAIM(claim);

    claim_paths(&claim, dir, NULL);

    int result = name_new_object(dir, name, kind, &path);

    if (result < 0)
        return result;
    if (is_taken(dir, name))
        return -EEXIST;
    result = make_node(dir, name, path, template, &node);
    if (result == -ESTALE) {
        node_expire_child(dir, name);
        return -EEXIST;
    }
    if (result == 0)
        *entry = node_entry(node);
    return result;
}

static TASK_FN int create_in_bucket(struct node *dir, const char *name, int flags,
                                    const struct fs_template *template, struct fs_entry *entry,
                                    struct handle **handle)
{
    int result = fs_make(dir, name, template, entry);

    if (result < 0)
        return result == -EEXIST && !(flags & O_EXCL) ? -ESTALE : result;
    *handle = handle_open(entry->node, O_RDWR, template->caller.thread);
    return 0;
}

static TASK_FN int create_draft(struct node *dir, const char *name, int flags,
                                const struct fs_template *template, struct fs_entry *entry,
                                struct handle **handle)
{

    g_autofree char *path = NULL;
    CLAIM(claim);

    claim_paths(&claim, dir, NULL);

    int result = name_new_object(dir, name, NODE_FILE, &path) ?: permit_creation(dir->fs, path);
    bool is_final = result == 0 && is_written_once(dir->fs, path);

    /* Appending takes the name before the commit does. */
    if (result == 0 && dir->fs->backlog && store_can_append(dir->fs->store))
        result = backlog_await_name(dir->fs, path);
    if (result < 0)
        return result;
    if (is_taken(dir, name))
        return flags & O_EXCL ? -EEXIST : -ESTALE;

    g_autoptr(GHashTable) patch = first_metadata(dir, template);
    bool is_old_word = is_long_missing(dir, name);
    struct node *node = node_make(dir, name, NODE_FILE, NULL);

    metadata_defer(node, patch);
    /* Even one that can only read has made the file, and so must commit it. */
    *handle = handle_open(node, O_RDWR, template->caller.thread);
    handle_note_change(*handle, template->caller.thread, 0);
    /* The empty object that a shell's first close makes could never be replaced. */
    if (is_final)
        node->file->only_emptied = node->file->revision;
    if ((flags & (O_TRUNC | O_EXCL)) == O_TRUNC && is_old_word)
        node->file->replaces_before = g_get_real_time();
    *entry = node_entry(node);
    return 0;
}

/* It takes no claim, since the lock may have to wait for files to be sent. */
static TASK_FN int keep_if_first(struct fs_entry *entry, struct handle *handle)
{
    int result = locks_reserve_name(handle);

    if (result == 0)
        return 0;

    AUTO(node) node = entry->node;

    node->removed = true;
    node_detach(node);
    fs_release(handle);
    return result;
}

int fs_create(struct node *dir, const char *name, int flags, const struct fs_template *template,
              struct fs_entry *entry, struct handle **handle)
{
    if (dir->fs->config.create_empty)
        return create_in_bucket(dir, name, flags, template, entry, handle);

    int result = create_draft(dir, name, flags, template, entry, handle);

    return result == 0 && (flags & O_EXCL) && dir->fs->config.shared_locks
               ? keep_if_first(entry, *handle)
               : result;
}

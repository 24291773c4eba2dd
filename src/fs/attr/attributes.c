#include "fs/attr/attributes.h"

#include "base/timestamp.h"
#include "fs/attr/metadata.h"
#include "fs/node/growth.h"
#include "fs/node/inode_number.h"
#include "fs/node/open_file.h"

#define MAX_ID (UINT32_MAX - 1)
#define PREFERRED_IO_SIZE MIB

bool key_is_reserved(const char *key)
{
    return g_str_equal(key, KEY_RCLONE_MTIME) || g_str_has_prefix(key, "goog-reserved-") ||
           g_str_has_prefix(key, "gcsfuse_") || g_str_has_prefix(key, "gcsfuse-c-");
}

bool key_holds_mtime(const char *key)
{
    return g_str_equal(key, KEY_MTIME) || g_str_equal(key, KEY_RCLONE_MTIME) ||
           g_str_equal(key, KEY_GSUTIL_MTIME);
}

bool node_links_by_body(const struct node *node)
{
    return g_strcmp0(node_metadata(node, KEY_IS_SYMLINK), "true") == 0;
}

static int64_t stored_number(const struct node *node, const char *key, unsigned base, int64_t max,
                             int64_t otherwise)
{
    const char *text = node_metadata(node, key);
    int64_t value;

    return text && g_ascii_string_to_signed(text, base, 0, max, &value, NULL) ? value : otherwise;
}

static bool is_special(mode_t mode)
{
    return S_ISFIFO(mode) || S_ISSOCK(mode) || S_ISCHR(mode) || S_ISBLK(mode);
}

static int64_t fixed_permissions(const struct fs *fs, mode_t type)
{
    return S_ISDIR(type) ? fs->config.dir_mode : fs->config.file_mode;
}

static mode_t type_of(const struct node *node, mode_t extra)
{
    if (node->kind == NODE_DIR)
        return S_IFDIR;
    if (node_links_by_body(node) || node_metadata(node, KEY_SYMLINK_TARGET))
        return S_IFLNK;
    return is_special(extra) && file_size(node) == 0 ? extra & S_IFMT : S_IFREG;
}

mode_t node_mode(const struct node *node)
{
    mode_t extra = stored_number(node, KEY_EXTRA_MODE, 8, S_IFMT | ALLPERMS, 0);
    mode_t type = type_of(node, extra);
    int64_t fixed = fixed_permissions(node->fs, type);

    if (fixed >= 0)
        return type | fixed;
    return type | (extra & ALLPERMS & ~ACCESSPERMS) |
           stored_number(node, KEY_MODE, 8, ACCESSPERMS, default_permissions(type));
}

void put_mode(GHashTable *patch, const struct fs *fs, mode_t mode)
{
    bool fixed = fixed_permissions(fs, mode) >= 0;
    mode_t permissions = mode & ACCESSPERMS;
    mode_t extra = (is_special(mode) ? mode & S_IFMT : 0) | (mode & ALLPERMS & ~ACCESSPERMS);

    if (!fixed || is_special(mode))
        patch_put(patch, KEY_EXTRA_MODE, extra ? g_strdup_printf("%o", extra) : NULL);
    if (!fixed)
        patch_put(patch, KEY_MODE,
                  permissions == default_permissions(mode) ? NULL
                                                           : g_strdup_printf("%03o", permissions));
}

static uint32_t id_of(const struct node *node, const char *key, int64_t fixed, uint32_t own)
{
    return fixed >= 0 ? fixed : stored_number(node, key, 10, MAX_ID, own);
}

uid_t node_owner(const struct node *node)
{
    return id_of(node, KEY_UID, node->fs->config.uid, node->fs->own_uid);
}

gid_t node_group(const struct node *node)
{
    return id_of(node, KEY_GID, node->fs->config.gid, node->fs->own_gid);
}

static void put_id(GHashTable *patch, const char *key, int64_t fixed, uint32_t own, uint32_t id)
{
    if (fixed < 0)
        patch_put(patch, key, id == own ? NULL : g_strdup_printf("%u", id));
}

void put_uid(GHashTable *patch, const struct fs *fs, uid_t uid)
{
    put_id(patch, KEY_UID, fs->config.uid, fs->own_uid, uid);
}

void put_gid(GHashTable *patch, const struct fs *fs, gid_t gid)
{
    put_id(patch, KEY_GID, fs->config.gid, fs->own_gid, gid);
}

void put_device(GHashTable *patch, dev_t device)
{
    patch_put(patch, KEY_DEVICE, g_strdup_printf("%" G_GUINT64_FORMAT, (guint64)device));
}

static struct timespec stored_time(const struct node *node, const char *key,
                                   const char *seconds_key, struct timespec otherwise)
{
    struct timespec time;

    if (timestamp_parse(node_metadata(node, key), &time))
        return time;
    time = (struct timespec){.tv_sec = stored_number(node, seconds_key, 10, INT64_MAX, -1)};
    return time.tv_sec >= 0 ? time : otherwise;
}

/* gsutil discards a negative time. */
static char *seconds_text(const struct timespec *time)
{
    return time && time->tv_sec >= 0 ? g_strdup_printf("%" G_GINT64_FORMAT, (gint64)time->tv_sec)
                                     : NULL;
}

static struct timespec mtime_of(const struct node *node, struct timespec otherwise)
{
    struct timespec time = node->modified;

    if (time.tv_sec || timestamp_parse(node_metadata(node, KEY_MTIME), &time))
        return time;
    return stored_time(node, KEY_RCLONE_MTIME, KEY_GSUTIL_MTIME, otherwise);
}

void put_mtime(GHashTable *patch, struct timespec time)
{
    patch_put(patch, KEY_MTIME, timestamp_format(time));
    patch_put(patch, KEY_RCLONE_MTIME, timestamp_format(time));
    patch_put(patch, KEY_GSUTIL_MTIME, seconds_text(&time));
}

static struct timespec updated_at(const struct node *node)
{
    return node->object ? node->object->updated : node->fs->mounted_at;
}

void keep_mtime(GHashTable *patch, const struct node *node)
{
    if (!g_hash_table_contains(patch, KEY_MTIME) && !node_metadata(node, KEY_MTIME))
        put_mtime(patch, mtime_of(node, updated_at(node)));
}

void put_atime(GHashTable *patch, const struct timespec *time)
{
    bool needs_ours = time && (time->tv_nsec > 0 || time->tv_sec < 0);

    patch_put(patch, KEY_ATIME, needs_ours ? timestamp_format(*time) : NULL);
    patch_put(patch, KEY_GSUTIL_ATIME, seconds_text(time));
}

static uint64_t size_of(const struct node *node)
{
    const char *target = node_metadata(node, KEY_SYMLINK_TARGET);

    if (node->kind == NODE_DIR)
        return 0;
    return target && !node_links_by_body(node) ? strlen(target) : file_size(node);
}

struct fs_entry node_entry(struct node *node)
{
    struct timespec updated = updated_at(node);
    struct timespec mtime = mtime_of(node, updated);
    uint64_t size = size_of(node);
    struct stat attributes = {
        .st_ino = node_number(node),
        .st_mode = node_mode(node),
        .st_nlink = node_is_linked(node),
        .st_uid = node_owner(node),
        .st_gid = node_group(node),
        .st_rdev = stored_number(node, KEY_DEVICE, 10, UINT32_MAX, 0),
        .st_size = size,
        .st_blksize = PREFERRED_IO_SIZE,
        .st_blocks = (size + 511) / 512,
        .st_atim = stored_time(node, KEY_ATIME, KEY_GSUTIL_ATIME, mtime),
        .st_mtim = mtime,
        .st_ctim = node->changed.tv_sec ? node->changed : updated,
    };

    /* The kernel reads no further than the size that it has cached. */
    int64_t ttl = growth_is_possible(node) ? 0 : node_ttl(node);

    node->size_is_news = false;
    return (struct fs_entry){.node = node, .attributes = attributes, .ttl = ttl};
}

#include "fs/attributes.h"

#include "base/timestamp.h"

#define KEY_MTIME "gcsfuse_mtime"
#define KEY_RCLONE_MTIME "mtime"
#define KEY_GSUTIL_MTIME "goog-reserved-file-mtime"
#define KEY_MODE "goog-reserved-posix-mode"
#define KEY_UID "goog-reserved-posix-uid"
#define KEY_GID "goog-reserved-posix-gid"

#define DEFAULT_FILE_MODE 0644
#define DEFAULT_DIR_MODE 0755
#define MAX_ID (UINT32_MAX - 1)
#define PREFERRED_IO_SIZE MIB

const char *node_metadata(const struct node *node, const char *key)
{
    return node->object ? pairs_get(node->object->metadata, key) : NULL;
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

static mode_t mode_of(const struct node *node)
{
    const struct fs_config *config = &node->fs->config;
    bool is_dir = node->kind == NODE_DIR;
    int64_t mode = is_dir ? config->dir_mode : config->file_mode;

    if (mode < 0)
        mode =
            stored_number(node, KEY_MODE, 8, 0777, is_dir ? DEFAULT_DIR_MODE : DEFAULT_FILE_MODE);
    if (is_dir)
        return S_IFDIR | mode;
    if (node_links_by_body(node) || node_metadata(node, KEY_SYMLINK_TARGET))
        return S_IFLNK | mode;
    return S_IFREG | mode;
}

static uint32_t id_of(const struct node *node, const char *key, int64_t fixed, uint32_t own)
{
    return fixed >= 0 ? fixed : stored_number(node, key, 10, MAX_ID, own);
}

static struct timespec mtime_of(const struct node *node)
{
    struct timespec time = node->object ? node->object->updated : node->fs->mounted_at;
    int64_t seconds;

    if (timestamp_parse(node_metadata(node, KEY_MTIME), &time) ||
        timestamp_parse(node_metadata(node, KEY_RCLONE_MTIME), &time))
        return time;
    seconds = stored_number(node, KEY_GSUTIL_MTIME, 10, INT64_MAX, -1);
    return seconds >= 0 ? (struct timespec){.tv_sec = seconds} : time;
}

static uint64_t size_of(const struct node *node)
{
    const char *target = node_metadata(node, KEY_SYMLINK_TARGET);

    if (node->kind == NODE_DIR)
        return 0;
    return target && !node_links_by_body(node) ? strlen(target) : node->object->size;
}

struct fs_entry node_entry(struct node *node)
{
    const struct fs *fs = node->fs;

    if (node->kind == NODE_MISSING)
        return (struct fs_entry){.ttl = node_ttl(node)};

    struct timespec mtime = mtime_of(node);
    uint64_t size = size_of(node);
    struct stat attributes = {
        .st_ino = node->ino,
        .st_mode = mode_of(node),
        .st_nlink = node_is_linked(node),
        .st_uid = id_of(node, KEY_UID, fs->config.uid, fs->own_uid),
        .st_gid = id_of(node, KEY_GID, fs->config.gid, fs->own_gid),
        .st_size = size,
        .st_blksize = PREFERRED_IO_SIZE,
        .st_blocks = (size + 511) / 512,
        .st_atim = mtime,
        .st_mtim = mtime,
        .st_ctim = mtime,
    };

    return (struct fs_entry){.node = node, .attributes = attributes, .ttl = node_ttl(node)};
}

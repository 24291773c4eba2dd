/* The attribute user.NAME is the metadata key NAME, where other tools can use it. One that would
 * not survive as an HTTP header, or whose key is reserved, is stored encoded under a key of ours.
 * The names in virtual_xattrs.h stand apart: they are never stored or listed, so nothing copies
 * them. */
#include "fs/attr/xattr.h"

#include <errno.h>
#include <linux/xattr.h>

#include "fs/attr/abridge.h"
#include "fs/attr/attr.h"
#include "fs/attr/attributes.h"
#include "fs/attr/metadata.h"
#include "fs/attr/virtual_xattrs.h"

#define ENCODED_PREFIX "gcsfuse-c-xattr-"
#define PLAIN_KEY_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_."
/* Kept free for the keys that hold times, mode and owner. */
#define ATTRIBUTE_ROOM 512

bool key_holds_xattr(const char *key)
{
    return !key_is_reserved(key) || g_str_has_prefix(key, ENCODED_PREFIX);
}

static int key_of(const char *name, const char **key)
{
    if (!g_str_has_prefix(name, XATTR_USER_PREFIX))
        return -EOPNOTSUPP;
    *key = name + XATTR_USER_PREFIX_LEN;
    return **key && g_utf8_validate(*key, -1, NULL) ? 0 : -EINVAL;
}

static GBytes *value_of(const struct node *node, const char *key)
{
    g_autofree char *encoded_key = g_strconcat(ENCODED_PREFIX, key, NULL);
    const char *encoded = node_metadata(node, encoded_key);
    const char *plain = key_is_reserved(key) ? NULL : node_metadata(node, key);
    size_t length;

    if (!encoded)
        return plain ? g_bytes_new(plain, strlen(plain)) : NULL;

    void *decoded = g_base64_decode(encoded, &length);

    return g_bytes_new_take(decoded, length);
}

static TASK_FN GBytes *virtual_value(const struct node *node, const char *key)
{
    char *text = virtual_xattr_of(node, key);

    return text ? g_bytes_new_take(text, strlen(text)) : NULL;
}

int fs_getxattr(struct node *node, const char *name, GBytes **value)
{
    const char *key;
    int result = key_of(name, &key) ?: node_restore(node);

    if (result < 0)
        return result;
    *value = virtual_xattr_is_named(key) ? virtual_value(node, key) : value_of(node, key);
    return *value ? 0 : -ENODATA;
}

static GBytes *names_of(const struct node *node)
{
    g_autoptr(GPtrArray) metadata = metadata_merge(node->object, node->unsaved);
    GString *names = g_string_new(NULL);

    for (pairs pair = (pairs)metadata->pdata; *pair; pair += 2) {
        bool encoded = g_str_has_prefix(*pair, ENCODED_PREFIX);
        const char *key = *pair + (encoded ? strlen(ENCODED_PREFIX) : 0);

        if (*key && XATTR_USER_PREFIX_LEN + strlen(key) <= XATTR_NAME_MAX &&
            !virtual_xattr_is_named(key) && key_holds_xattr(*pair))
            g_string_append_printf(names, XATTR_USER_PREFIX "%s%c", key, '\0');
    }
    return g_string_free_to_bytes(names);
}

int fs_listxattr(struct node *node, GBytes **names)
{
    int result = node_restore(node);

    if (result == 0)
        *names = names_of(node);
    return result;
}

static bool is_plain(const char *key, const char *value, size_t length)
{
    if (length == 0 || key_is_reserved(key) || key[strspn(key, PLAIN_KEY_CHARACTERS)])
        return false;
    for (size_t i = 0; i < length; i++)
        if (g_ascii_iscntrl(value[i]))
            return false;
    return g_utf8_validate_len(value, length, NULL);
}

/* Returns by how many bytes, at most, the metadata grows. */
static size_t put_value(const struct store *store, GHashTable *patch, const char *key,
                        GBytes *value)
{
    g_autofree char *encoded_key = g_strconcat(ENCODED_PREFIX, key, NULL);
    size_t length = 0;
    const char *data = value ? g_bytes_get_data(value, &length) : NULL;

    patch_put(patch, encoded_key, NULL);
    if (!key_is_reserved(key))
        patch_put(patch, key, NULL);
    if (!value)
        return 0;

    bool plain = is_plain(key, data, length);
    char *text = plain ? g_strndup(data, length) : g_base64_encode((const guchar *)data, length);

    patch_put(patch, plain ? key : encoded_key, text);
    return store_metadata_size(store, plain ? key : encoded_key, text);
}

static size_t size_apart_from(const struct node *node, GHashTable *patch)
{
    g_autoptr(GPtrArray) metadata = metadata_merge(node->object, node->unsaved);
    size_t size = 0;

    for (pairs pair = (pairs)metadata->pdata; *pair; pair += 2)
        if (!g_hash_table_contains(patch, pair[0]))
            size += store_metadata_size(node->fs->store, pair[0], pair[1]);
    return size;
}

int xattr_check_name(const char *name)
{
    const char *key;

    return key_of(name, &key) ?: virtual_xattr_is_named(key) ? -EPERM : 0;
}

int put_xattr(GHashTable *patch, const struct node *node, const char *name, GBytes *value,
              int flags)
{
    const char *key = name + XATTR_USER_PREFIX_LEN;
    g_autoptr(GBytes) old = value_of(node, key);
    size_t added = put_value(node->fs->store, patch, key, value);

    if (old && (flags & XATTR_CREATE))
        return -EEXIST;
    if (!old && (!value || (flags & XATTR_REPLACE)))
        return -ENODATA;
    if (value &&
        added + size_apart_from(node, patch) > store_metadata_max(node->fs->store) - ATTRIBUTE_ROOM)
        return -ENOSPC;
    return 0;
}

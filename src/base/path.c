#include "base/path.h"

#include <errno.h>
#include <stdio.h>

#include "base/units.h"

#define DESCRIPTOR_FOLDER "/dev/fd/"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

int path_descriptor(const char *path)
{
    guint64 fd;

    if (g_str_has_prefix(path, DESCRIPTOR_FOLDER) &&
        g_ascii_string_to_unsigned(path + strlen(DESCRIPTOR_FOLDER), 10, 0, INT_MAX, &fd, NULL))
        return (int)fd;
    return -1;
}

int path_read(const char *path, size_t limit, GString *text)
{
    g_autoptr(FILE) stream = fopen(path, "re");
    char piece[4 * KIB];
    size_t length;

    if (!stream)
        return -errno;
    while ((length = fread(piece, 1, sizeof piece, stream)) > 0) {
        if (text->len + length > limit)
            return -EFBIG;
        g_string_append_len(text, piece, (gssize)length);
    }
    return ferror(stream) ? -errno : 0;
}

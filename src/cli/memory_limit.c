#include "cli/memory_limit.h"

#include <glib.h>

#define USUAL_LIMIT_MIB 512

/* A file that is missing or says "max" sets no limit. */
static uint64_t read_limit(const char *path)
{
    g_autofree char *text = NULL;
    guint64 bytes;

    if (g_file_get_contents(path, &text, NULL, NULL) &&
        g_ascii_string_to_unsigned(g_strstrip(text), 10, 0, UINT64_MAX, &bytes, NULL))
        return bytes;
    return UINT64_MAX;
}

/* Every ancestor's limit binds too. In a container only the top one may be visible. */
static uint64_t hierarchy_limit(const char *root, const char *hierarchy, const char *cgroup,
                                const char *file)
{
    g_autofree char *ancestor = g_strdup(cgroup);
    uint64_t lowest = UINT64_MAX;

    for (;;) {
        g_autofree char *path = g_build_filename(root, hierarchy, ancestor, file, NULL);
        uint64_t limit = read_limit(path);
        lowest = MIN(lowest, limit);

        char *slash = strrchr(ancestor, '/');
        if (!slash)
            return lowest;
        *slash = '\0';
    }
}

/* `line` is ID:CONTROLLERS:PATH, and names no controllers under cgroup v2. */
static uint64_t membership_limit(const char *root, const char *line)
{
    g_auto(GStrv) fields = g_strsplit(line, ":", 3);
    if (g_strv_length(fields) != 3)
        return UINT64_MAX;
    if (!*fields[1])
        return hierarchy_limit(root, "sys/fs/cgroup", fields[2], "memory.max");

    g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1);
    if (g_strv_contains((const char *const *)controllers, "memory"))
        return hierarchy_limit(root, "sys/fs/cgroup/memory", fields[2], "memory.limit_in_bytes");
    return UINT64_MAX;
}

int64_t memory_limit_default_mib(const char *root, uint64_t machine_bytes)
{
    g_autofree char *path = g_build_filename(root, "proc/self/cgroup", NULL);
    g_autofree char *memberships = NULL;
    uint64_t available = machine_bytes;

    if (g_file_get_contents(path, &memberships, NULL, NULL)) {
        g_auto(GStrv) lines = g_strsplit(memberships, "\n", -1);
        for (char **line = lines; *line; line++) {
            uint64_t limit = membership_limit(root, *line);
            available = MIN(available, limit);
        }
    }
    return CLAMP((int64_t)(available / 4 >> 20), MEMORY_LIMIT_MIN_MIB, USUAL_LIMIT_MIB);
}

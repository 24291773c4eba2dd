#include "base/cgroup.h"

#include <glib.h>

#include "base/units.h"

/* One version's names for things. */
struct hierarchy {
    const char *folder;
    const char *limit;
    const char *usage;
    const char *active_cache;
    const char *inactive_cache;
};

static const struct hierarchy v1 = {"sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                    "memory.usage_in_bytes", "\ntotal_active_file ",
                                    "\ntotal_inactive_file "};
static const struct hierarchy v2 = {"sys/fs/cgroup", "memory.max", "memory.current",
                                    "\nactive_file ", "\ninactive_file "};

typedef uint64_t measure_fn(const char *folder, const struct hierarchy *hierarchy);

/* The number that follows `label` in a file, which may be missing or say "max". */
static uint64_t read_number(const char *folder, const char *file, const char *label,
                            uint64_t otherwise)
{
    g_autofree char *path = g_build_filename(folder, file, NULL);
    g_autofree char *text = NULL;
    const char *found = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;
    char *end;

    if (!found)
        return otherwise;
    found += strlen(label);

    uint64_t number = g_ascii_strtoull(found, &end, 10);

    return end == found ? otherwise : number;
}

static uint64_t limit_of(const char *folder, const struct hierarchy *hierarchy)
{
    return read_number(folder, hierarchy->limit, "", UINT64_MAX);
}

static uint64_t available_in(const char *folder, const struct hierarchy *hierarchy)
{
    uint64_t limit = limit_of(folder, hierarchy);
    uint64_t usage = read_number(folder, hierarchy->usage, "", 0);
    uint64_t cache = read_number(folder, "memory.stat", hierarchy->active_cache, 0) +
                     read_number(folder, "memory.stat", hierarchy->inactive_cache, 0);

    return limit - MIN(limit, usage - MIN(usage, cache));
}

/* Every ancestor's limit binds too. In a container only the top one may be visible. */
static uint64_t lowest_in(const char *root, const struct hierarchy *hierarchy, const char *cgroup,
                          measure_fn *measure)
{
    g_autofree char *ancestor = g_strdup(cgroup);
    uint64_t lowest = UINT64_MAX;

    for (;;) {
        g_autofree char *folder = g_build_filename(root, hierarchy->folder, ancestor, NULL);
        uint64_t bytes = measure(folder, hierarchy);
        char *slash = strrchr(ancestor, '/');

        lowest = MIN(lowest, bytes);
        if (!slash)
            return lowest;
        *slash = '\0';
    }
}

/* `line` is ID:CONTROLLERS:PATH, and names no controllers under cgroup v2. */
static uint64_t lowest_of_membership(const char *root, const char *line, measure_fn *measure)
{
    g_auto(GStrv) fields = g_strsplit(line, ":", 3);
    if (g_strv_length(fields) != 3)
        return UINT64_MAX;
    if (!*fields[1])
        return lowest_in(root, &v2, fields[2], measure);

    g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1);
    if (g_strv_contains((const char *const *)controllers, "memory"))
        return lowest_in(root, &v1, fields[2], measure);
    return UINT64_MAX;
}

static uint64_t lowest_of_all(const char *root, measure_fn *measure)
{
    g_autofree char *path = g_build_filename(root, "proc/self/cgroup", NULL);
    g_autofree char *memberships = NULL;
    uint64_t lowest = UINT64_MAX;

    if (!g_file_get_contents(path, &memberships, NULL, NULL))
        return lowest;

    g_auto(GStrv) lines = g_strsplit(memberships, "\n", -1);

    for (char **line = lines; *line; line++) {
        uint64_t bytes = lowest_of_membership(root, *line, measure);

        lowest = MIN(lowest, bytes);
    }
    return lowest;
}

uint64_t cgroup_memory_limit(const char *root)
{
    return lowest_of_all(root, limit_of);
}

uint64_t cgroup_memory_available(const char *root)
{
    uint64_t of_machine = read_number(root, "proc/meminfo", "MemAvailable:", 0) * KIB;
    uint64_t of_cgroups = lowest_of_all(root, available_in);

    return MIN(of_machine, of_cgroups);
}

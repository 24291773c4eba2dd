#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/memory_limit.h"
#include "fuzz.h"

static char *scratch;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    /* Help and the log go there. */
    g_assert_nonnull(freopen("/dev/null", "w", stdout));
    log_threshold = SEVERITY_OFF;
    return 0;
}

void fuzz_remove_files(const char *directory)
{
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);

    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);

        fuzz_remove_files(path);
        g_assert_cmpint(remove(path), ==, 0);
    }
}

static void remove_scratch(void)
{
    fuzz_remove_files(scratch);
    rmdir(scratch);
}

const char *fuzz_directory(void)
{
    if (!scratch) {
        /* In memory, since the journal syncs several times for each input. */
        scratch = g_mkdtemp(g_strdup("/dev/shm/gcsfuse-fuzz-XXXXXX"));
        g_assert_nonnull(scratch);
        atexit(remove_scratch);
    }
    return scratch;
}

void fuzz_write(const char *path, const void *data, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    g_assert_true(write(fd, data, size) == (ssize_t)size && ftruncate(fd, size) == 0);
    close(fd);
}

char **fuzz_words(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);

    return text && !strcasestr(text, "config") ? g_strsplit(text, "\n", -1) : NULL;
}

enum options_outcome fuzz_parse(struct options *options, char **words)
{
    g_autoptr(GError) error = NULL;
    enum options_outcome outcome = options_parse(options, (int)g_strv_length(words), words, &error);

    g_assert_true((outcome == OPTIONS_INVALID) == (error != NULL));
    if (outcome != OPTIONS_RUN)
        return outcome;

    g_autofree char *rooted = g_strconcat("/", options->only_dir, NULL);

    g_assert_true(g_str_has_suffix(rooted, "/") && g_utf8_validate(rooted, -1, NULL));
    g_assert_true(!strstr(rooted, "//") && !strstr(rooted, "/../") && !strstr(rooted, "/./"));
    g_assert_true(options->check || g_path_is_absolute(options->mount_point));
    g_assert_cmpint(options->memory_limit_mib, >=, MEMORY_LIMIT_MIN_MIB);
    g_assert_cmpint(options->memory_limit_mib, <=, MEMORY_LIMIT_MAX_MIB);
    return outcome;
}

/* The input is a config file. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *path = g_build_filename(fuzz_directory(), "config.yaml", NULL);
    char *words[] = {"gcsfuse", "--memory-limit=77", "--config-file", path, "bucket", "/mnt", NULL};
    struct options options;

    fuzz_write(path, data, size);

    enum options_outcome outcome = fuzz_parse(&options, words);

    g_assert_cmpint(outcome, !=, OPTIONS_DONE);
    /* A flag beats the file. */
    if (outcome == OPTIONS_RUN)
        g_assert_cmpint(options.memory_limit_mib, ==, 77);
    options_clear(&options);
    return 0;
}

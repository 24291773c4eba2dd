/* The input is the options of an fstab line, and then any further arguments, one a line. */
#include "cli/mount_helper.h"
#include "fuzz.h"

/* No list may change what is mounted where, or make the daemon succeed without mounting. */
static void check_command(char **command)
{
    struct options options;
    enum options_outcome outcome = fuzz_parse(&options, command);

    g_assert_cmpint(outcome, !=, OPTIONS_DONE);
    if (outcome == OPTIONS_RUN) {
        g_assert_cmpstr(options.bucket, ==, "bucket");
        g_assert_cmpstr(options.mount_point, ==, "/mnt/data");
        g_assert_false(options.check);
    }
    options_clear(&options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(GStrv) given = fuzz_words(data, size);

    if (!given)
        return 0;

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add_many(builder, "mount.gcsfuse", "bucket", "/mnt/data", "-o", NULL);
    g_strv_builder_addv(builder, (const char **)given);

    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autoptr(GError) error = NULL;
    struct mount_helper_call call;

    if (mount_helper_translate((int)g_strv_length(words), words, &call, &error))
        check_command(call.command);
    else
        g_assert_nonnull(error);
    g_strfreev(call.command);
    return 0;
}

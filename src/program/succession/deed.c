#include "program/succession/deed.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/pack.h"
#include "base/path.h"
#include "kernel/ids/succession_version.h"
#include "kernel/succession.h"

#define LONGEST_DEED (4 * MIB)

void deed_draw_up(struct deed *deed)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel gives it. */
    const char *program = (const char *)getauxval(AT_EXECFN);

    *deed = (struct deed){.dir = g_get_current_dir()};
    deed->program = g_canonicalize_filename(program, deed->dir);
}

void deed_clear(struct deed *deed)
{
    g_free(deed->program);
    g_free(deed->dir);
    g_free(deed->instant);
    if (deed->config_text)
        g_string_free(deed->config_text, TRUE);
    g_strfreev(deed->fixed);
}

static void pack_deed(struct pack *pack, struct deed *deed)
{
    size_t size = deed->config_text ? deed->config_text->len : 0;
    const char *text = pack_bytes(pack, deed->config_text ? deed->config_text->str : NULL, &size);

    if (pack_reads(pack))
        deed->config_text = g_string_new_len(text, (gssize)size);
    PACK(pack, deed->config_was_piped);
    pack_owned_text(pack, &deed->program);
    pack_owned_text(pack, &deed->dir);
    pack_owned_text(pack, &deed->instant);
    pack_texts(pack, &deed->fixed);
}

bool deed_read(struct deed *deed, const char *path, bool reread, GError **error)
{
    g_autoptr(GString) content = g_string_new(NULL);
    int result = path_read(path, LONGEST_DEED, content);
    struct pack pack = pack_reading(content->str, content->len);
    unsigned version = pack_number(&pack, 0);

    if (result < 0)
        return fail_with(error, -result, "cannot read what the daemon left in %s: %s", path,
                         g_strerror(-result));
    if (version != SUCCESSION_VERSION)
        return fail_with(error, ENOTSUP,
                         "the daemon leaves state of version %u, and gcsfuse " GCSFUSE_VERSION
                         " reads version %d; unmount, then mount again",
                         version, SUCCESSION_VERSION);
    pack_deed(&pack, deed);
    options_inherit(deed->dir, reread && !deed->config_was_piped ? NULL : deed->config_text);
    return true;
}

/* The kernel was told these, or they say what its ids and the journal stand for. */
static char **fixed_settings(const struct options *options)
{
    g_autoptr(GStrvBuilder) settings = g_strv_builder_new();
    g_autoptr(GString) mount_options = g_string_new(NULL);

    for (unsigned i = 0; i < options->mount_options->len; i++)
        g_string_append_printf(mount_options, "%s,", (char *)options->mount_options->pdata[i]);
    g_strv_builder_add_many(
        settings, "--as-of", options->as_of ?: "", "-o", mount_options->str, "--only-dir",
        options->only_dir, "--custom-endpoint", options->custom_endpoint ?: "", "--write-back",
        options->write_back ?: "", "--shared-locks", options->shared_locks ? "true" : "",
        "--supervise", options->supervise ? "true" : "", NULL);
    return g_strv_builder_end(settings);
}

bool deed_permits(const struct deed *deed, const struct options *options, GError **error)
{
    g_auto(GStrv) wanted = fixed_settings(options);

    for (char **setting = wanted; *setting; setting += 2)
        if (!g_str_equal(setting[1], pairs_get((pairs)deed->fixed, setting[0]) ?: ""))
            return fail_with(
                error, EINVAL,
                "%s cannot change while mounted; put it back, or unmount and mount again",
                setting[0]);
    return true;
}

int deed_write(struct deed *deed, const struct options *options)
{
    g_autoptr(GByteArray) content = g_byte_array_new();
    g_auto(GStrv) fixed = fixed_settings(options);
    const char *config = options->inputs.config_file;
    struct stat status;
    /* A file that has been deleted since it was read may come back. */
    bool is_piped =
        config && (path_descriptor(config) >= 0 || g_str_has_prefix(config, "/dev/std") ||
                   (stat(config, &status) == 0 && !S_ISREG(status.st_mode)));
    struct deed renewed = {deed->program, deed->dir,     options->inputs.config_text,
                           is_piped,      deed->instant, fixed};
    struct pack pack = {content};
    int fd = memfd_create("gcsfuse-deed", MFD_CLOEXEC);

    if (fd < 0)
        return -errno;
    pack_number(&pack, SUCCESSION_VERSION);
    pack_deed(&pack, &renewed);
    if (write(fd, content->data, content->len) == (ssize_t)content->len)
        return fd;
    close(fd);
    return -ENOSPC;
}

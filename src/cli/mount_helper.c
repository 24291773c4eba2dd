#include "cli/mount_helper.h"

#include "base/error.h"
#include "cli/options.h"

#include <unistd.h>

#define USAGE "usage: mount.gcsfuse BUCKET DIR [-sfnv] [-o OPTIONS]"
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Naming the time also makes the daemon wait for a metadata server, which at boot may be late. */
#define BOOT_TIMEOUT "--mount-timeout=30s"
/* A config file that says otherwise would keep mount(8), and the boot, waiting for ever. */
#define DETACH "--foreground=false"

struct translation {
    GPtrArray *operands; /* borrowed from argv, as are the lists */
    GPtrArray *lists;
    bool sloppy;
};

/* Meant for mount(8) or systemd, or already how every mount behaves. Passing `rw` on would undo
 * a config file's `ro`. */
static bool is_dropped(const char *name)
{
    return g_ascii_strncasecmp(name, "x-", 2) == 0 ||
           g_strv_contains(WORDS("", "rw", "defaults", "user", "nouser", "users", "nousers",
                                 "owner", "noowner", "group", "nogroup", "auto", "noauto",
                                 "_netdev", "no_netdev", "nofail", "comment", "helper", "uhelper",
                                 "nonempty", "relatime", "norelatime", "diratime", "nodiratime",
                                 "strictatime", "nostrictatime", "lazytime", "nolazytime"),
                           name);
}

static bool is_kernel_option(const char *name)
{
    return g_strv_contains(WORDS("ro", "suid", "nosuid", "dev", "nodev", "exec", "noexec", "atime",
                                 "noatime", "sync", "async", "dirsync", "allow_other", "allow_root",
                                 "auto_unmount", "default_permissions", "fsname", "subtype",
                                 "max_read", "read_ahead_kb", "context", "fscontext", "defcontext",
                                 "rootcontext"),
                           name);
}

static bool add_flag(GStrvBuilder *command, const char *flag, bool is_switch, const char *value,
                     GError **error)
{
    /* mount(8) would take their exit status for a mount. */
    if (g_strv_contains(WORDS("h", "help", "help-all", "v", "version", "check"), flag))
        return fail_with(error, EINVAL, "%s is not a mount option; run: gcsfuse --%s", flag, flag);
    if (!value && !is_switch)
        return fail_with(error, EINVAL, "the option %s needs a value, as in %s=VALUE", flag, flag);

    g_autofree char *word = g_strdup_printf("--%s=%s", flag, value ?: "true");

    g_strv_builder_add(command, word);
    return true;
}

static bool add_option(GStrvBuilder *command, const char *option, bool sloppy, bool only_check,
                       GError **error)
{
    const char *equals = strchr(option, '=');
    g_autofree char *name = g_strndup(option, strcspn(option, "="));
    bool is_switch = false;

    if (is_dropped(name))
        return true;
    if (g_str_equal(name, "remount"))
        return fail_with(error, ENOTSUP, "cannot remount; unmount, then mount again");

    const char *flag = options_flag_name(name, &is_switch);

    if (flag)
        return add_flag(command, flag, is_switch, equals ? equals + 1 : NULL, error);
    if (!is_kernel_option(name) && sloppy)
        return true;
    if (!is_kernel_option(name) && only_check)
        return fail_with(error, EINVAL, "unknown option %s; see mount.gcsfuse(8)", name);
    g_strv_builder_add_many(command, "-o", option, NULL);
    return true;
}

static bool read_arguments(int argc, char **argv, struct translation *found,
                           struct mount_helper_call *call, GError **error)
{
    optind = 0; /* start afresh */
    for (int letter; (letter = getopt(argc, argv, "-:sfnvo:t:")) != -1;) {
        if (letter == '?')
            return fail_with(error, EINVAL, "unknown flag -%c; " USAGE, optopt);
        if (letter == ':')
            return fail_with(error, EINVAL, "-%c needs a value; " USAGE, optopt);
        if (letter == 1 || letter == 'o')
            g_ptr_array_add(letter == 1 ? found->operands : found->lists, optarg);
        found->sloppy |= letter == 's';
        call->only_check |= letter == 'f';
        call->verbose |= letter == 'v';
    }
    while (optind < argc) /* after "--" */
        g_ptr_array_add(found->operands, argv[optind++]);
    return found->operands->len == 2 ||
           fail_with(error, EINVAL, "give a bucket and a mount point; " USAGE);
}

/* mount(8) makes a path of the bucket's name if the current directory has such a file. */
static char *bucket_of(const char *source)
{
    return options_is_bucket_url(source) ? g_strdup(source) : g_path_get_basename(source);
}

bool mount_helper_translate(int argc, char **argv, struct mount_helper_call *call, GError **error)
{
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    g_autoptr(GPtrArray) lists = g_ptr_array_new();
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    struct translation found = {.operands = operands, .lists = lists};

    *call = (struct mount_helper_call){0};
    if (!read_arguments(argc, argv, &found, call, error))
        return false;

    g_strv_builder_add_many(command, "gcsfuse", BOOT_TIMEOUT, DETACH, "--supervise", NULL);
    for (unsigned i = 0; i < lists->len; i++) {
        g_auto(GStrv) options = g_strsplit(lists->pdata[i], ",", -1);

        for (char **option = options; *option; option++) {
            if (!add_option(command, *option, found.sloppy, call->only_check, error))
                return false;
        }
    }

    g_autofree char *bucket = bucket_of(operands->pdata[0]);

    g_strv_builder_add_many(command, "--", bucket, operands->pdata[1], NULL);
    call->command = g_strv_builder_end(command);
    return true;
}

char **mount_helper_environment(char **environment)
{
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();

    for (char **entry = environment; *entry; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));

        if (g_strv_contains(WORDS("HOME", "PATH", "http_proxy", "https_proxy", "no_proxy",
                                  "GCE_METADATA_HOST", "AWS_EC2_METADATA_DISABLED",
                                  "AWS_EC2_METADATA_SERVICE_ENDPOINT"),
                            name))
            g_strv_builder_add(kept, *entry);
    }
    return g_strv_builder_end(kept);
}

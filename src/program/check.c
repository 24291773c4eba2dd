#include "program/check.h"

#include <stdio.h>
#include <unistd.h>

#include "auth/scopes.h"
#include "cli/paths.h"
#include "kernel/session.h"
#include "program/configs.h"
#include "store/change.h"
#include "store/diagnostics.h"
#include "store/dirs.h"
#include "store/rights.h"

#define CHECK_PATIENCE (10 * SECOND)

enum verdict {
    FINE,
    NOTE,
    PROBLEM
};

static const struct need {
    const char *permission;
    const char *purpose;
    const char *role;
    enum verdict if_lacking;
    bool for_folders;
} needs[] = {
    {"storage.objects.get", "read files", "objectViewer", PROBLEM},
    {"storage.objects.create", "create files", "objectUser", NOTE},
    {"storage.objects.delete", "replace, rename and remove files", "objectUser", NOTE},
    {"storage.objects.update", "store changes of modes, owners and times", "objectUser", NOTE},
    {"storage.folders.get", "find directories", "objectViewer", PROBLEM, true},
    {"storage.folders.create", "make directories", "objectUser", NOTE, true},
    {"storage.folders.rename", "rename directories", "objectUser", NOTE, true},
    {"storage.folders.delete", "remove directories", "objectUser", NOTE, true},
};

/* Returns whether a mount can work despite the finding. */
static G_GNUC_PRINTF(3, 4) bool report(enum verdict verdict, const char *topic, const char *format,
                                       ...)
{
    static const char *const labels[] = {[FINE] = "ok", [NOTE] = "note", [PROBLEM] = "PROBLEM"};
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *line = log_one_line(text);

    printf("%-8s %-12s %s\n", labels[verdict], topic, line);
    fflush(stdout);
    return verdict != PROBLEM;
}

static bool check_fuse(const struct options *options)
{
    g_autofree char *fusermount = g_find_program_in_path("fusermount3");
    g_autofree char *settings = NULL;
    g_autoptr(GError) error = NULL;

    if (!session_check_device(&error))
        return report(PROBLEM, "FUSE", "%s", error->message);
    if (geteuid() != 0 && !fusermount)
        return report(PROBLEM, "FUSE", "fusermount3 is missing; install the package fuse3");
    if (geteuid() != 0 && has_mount_option(options, "allow_other") &&
        !(g_file_get_contents("/etc/fuse.conf", &settings, NULL, NULL) &&
          g_regex_match_simple("^\\s*user_allow_other", settings, G_REGEX_MULTILINE, 0)))
        return report(PROBLEM, "FUSE", "for allow_other, add user_allow_other to /etc/fuse.conf");
    return report(FINE, "FUSE", "this user can use /dev/fuse");
}

static bool check_mount_options(const struct options *options)
{
    g_autoptr(GError) error = NULL;

    return session_check_options(options->mount_options, &error) ||
           report(PROBLEM, "options", "%s", error->message);
}

static bool check_paths(const struct options *options)
{
    g_autoptr(GError) error = NULL;

    return paths_check(options, &error) || report(PROBLEM, "paths", "%s", error->message);
}

static void check_flags(const struct options *options)
{
    if (options->ignored->len == 0)
        report(FINE, "flags", "none is ignored");
    for (unsigned i = 0; i < options->ignored->len; i++) {
        const struct ignored_flag *flag = &g_array_index(options->ignored, struct ignored_flag, i);

        report(NOTE, "flags", "--%s is ignored and can be removed: %s", flag->name, flag->reason);
    }
}

static bool check_need(const struct options *options, const struct need *need, char **held)
{
    if (g_strv_contains((const char *const *)held, need->permission))
        return report(FINE, "access", "may %s", need->purpose);
    /* A grant that is conditional on a prefix does not show on the bucket. */
    return report(*options->only_dir ? NOTE : need->if_lacking, "access",
                  "may not %s in the whole bucket; grant %s, as with roles/storage.%s",
                  need->purpose, need->permission, need->role);
}

static TASK_FN bool check_access(const struct options *options, struct store *store)
{
    const char *permissions[G_N_ELEMENTS(needs) + 1] = {0};
    bool has_folders = store_has_folders(store);
    g_auto(GStrv) held = NULL;
    bool usable = true;
    size_t count = 0;

    for (; count < G_N_ELEMENTS(needs) && (has_folders || !needs[count].for_folders); count++)
        permissions[count] = needs[count].permission;
    if (store_test_permissions(store, permissions, &held) < 0)
        return report(NOTE, "access", "the server does not say what else is allowed");
    for (size_t i = 0; i < count; i++)
        usable &= check_need(options, &needs[i], held);
    return usable;
}

static TASK_FN void check_writing(const struct options *options, struct store *store)
{
    static const struct {
        enum verdict verdict;
        const char *text;
    } paths[] = {
        [WRITE_DENIED] = {NOTE, "no file can be written at the top of the mount"},
        [WRITE_APPENDS] = {FINE, "files go up by appending"},
        [WRITE_MULTIPART] = {FINE, "large files go up as multipart uploads"},
        [WRITE_PARTS] = {FINE, "large files go up in parallel parts"},
        [WRITE_PARTS_UNCONFIRMED] = {FINE, "large files go up in parallel parts, unless new "
                                           "objects show a cold class, a hold or retention"},
        [WRITE_STREAM_UNDELETABLE] = {NOTE, "large files go up as one stream, as this identity "
                                            "could not delete parts"},
        [WRITE_STREAM_UNSUITABLE] = {NOTE, "large files go up as one stream, as the bucket has a "
                                           "cold class, a default hold or a retention policy"},
    };
    enum write_path path = store_write_path(store);

    if (!options->parallel_uploads && (path == WRITE_PARTS || path == WRITE_PARTS_UNCONFIRMED))
        report(FINE, "writing", "large files go up as one stream, as --parallel-uploads is off");
    else
        report(paths[path].verdict, "writing", "%s", paths[path].text);
}

static TASK_FN bool check_conditions(const struct options *options, struct store *store)
{
    if (!options->s3 || !store_may(store, STORE_CREATE, "trial"))
        return true;
    if (store_honours(store, EVERY_CONDITION))
        return report(FINE, "promises", "the server honours every condition");
    for (unsigned condition = 1; condition < EVERY_CONDITION; condition *= 2)
        if (!store_honours(store, condition))
            report(NOTE, "promises", "%s", store_weakness_without(condition));
    if (!store_honours(store, CONDITION_CREATE | CONDITION_FINISH))
        report(NOTE, "promises", "link is refused");
    return store_honours(store, CONDITIONS_FOR_LOCKS) ||
           report(options->shared_locks ? PROBLEM : NOTE, "promises", "--shared-locks is refused");
}

static TASK_FN bool check_data_path(struct store *store)
{
    g_autofree char *cause = store_reach_data(store);

    return !cause ||
           report(PROBLEM, "bucket",
                  "its data goes over gRPC, which fails (%s); check --grpc-endpoint, and that any "
                  "proxy or firewall lets HTTP/2 through",
                  cause);
}

static TASK_FN bool check_bucket(const struct options *options, struct store *store)
{
    g_autoptr(GError) error = NULL;

    if (!store_verify(store, CHECK_PATIENCE, &error))
        return report(PROBLEM, "bucket", "%s", error->message);

    const char *kind = options->enable_hns ? store_kind(store) : NULL;

    if (kind)
        report(FINE, "bucket", "%s is a %s bucket, and can be listed", options->bucket, kind);
    else
        report(NOTE, "bucket", "%s can be listed, and will be treated as flat: %s", options->bucket,
               options->enable_hns ? "the server does not tell its kind" : "--enable-hns is off");

    bool reachable = check_data_path(store);
    bool allowed = options->s3 || check_access(options, store);

    check_writing(options, store);
    return check_conditions(options, store) && allowed && reachable;
}

static TASK_FN void check_scopes(struct auth *auth)
{
    static const char *const allows[] = {
        [REACH_NOTHING] = "nothing in Cloud Storage; give the VM the scope cloud-platform",
        [REACH_READ] = "only reading; to write, give the VM the scope cloud-platform",
        [REACH_WRITE] = "no updates of metadata, so changes of modes, owners and times last only "
                        "as long as the mount; to store them, give the VM the scope cloud-platform",
        [REACH_EVERYTHING] = "whatever the roles do",
    };
    g_auto(GStrv) scopes = auth_scopes(auth);

    if (!scopes)
        return;

    enum reach reach = scopes_reach(scopes);
    g_autofree char *list = g_strjoinv(" ", scopes);

    report(reach == REACH_EVERYTHING ? FINE : NOTE, "scopes", "%s: these allow %s", list,
           allows[reach]);
}

static TASK_FN bool check_credentials(struct auth *auth)
{
    g_autofree char *token = NULL;
    g_autoptr(GError) error = NULL;

    if (auth_token(auth, &token, &error) < 0)
        return report(PROBLEM, "credentials", "%s", error->message);
    report(FINE, "credentials", "%s", auth_describe(auth));
    check_scopes(auth);
    return true;
}

static TASK_FN bool check_service(const struct options *options, const struct budget *budget,
                                  struct http_client *http)
{
    struct auth_config credentials = auth_config_of(options);
    g_autoptr(GError) error = NULL;
    struct auth *auth = auth_new(&credentials, http, &error);

    if (!auth)
        return report(PROBLEM, "credentials", "%s", error->message);

    bool usable = check_credentials(auth);

    if (usable && options->bucket) {
        struct store *store = store_of(options, budget, options->bucket, http, auth);

        usable = check_bucket(options, store);
        store_free(store);
    }
    auth_free(auth);
    return usable;
}

bool run_check(const struct options *options)
{
    struct budget budget = budget_of(options);
    struct http_config config = http_config_of(options, &budget);
    struct http_client *http = http_client_new(&config);
    bool usable = check_service(options, &budget, http);

    http_client_free(http);
    usable &= check_fuse(options);
    usable &= check_mount_options(options);
    usable &= check_paths(options);
    check_flags(options);
    return usable;
}

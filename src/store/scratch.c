#include "store/scratch.h"

#include <errno.h>

#include "base/log.h"
#include "base/random_id.h"
#include "store/backend.h"
#include "store/scan.h"

#define HOUR (60 * MINUTE)
#define RENEWAL_INTERVAL (24 * HOUR)
#define DAY_IN_SECONDS (24 * 60 * 60L)
#define LIFETIME_DAYS 7
#define SAVED_LIFETIME_DAYS 30

/* A marker sorts before the objects of its owner. */
#define ALIVE ".alive"
#define SAVED ".saved"
#define OWNER_LENGTH 16
#define RENEWED_KEY "gcsfuse-c-renewed"
#define REQUESTS_AT_ONCE 8

struct object_job {
    struct store *store;
    const struct object *object;
};

static char owner[OWNER_LENGTH + 1];

void store_pack_scratch(struct store *store, struct pack *pack)
{
    const char *packed = pack_text(pack, owner);

    if (pack_reads(pack))
        g_strlcpy(owner, packed ?: "", sizeof owner);
    pack_owned_text(pack, &store->scratch.home);
}

/* A name of this process. */
static char *own_name(const struct store *store, const char *ending)
{

    if (!*owner)
        g_strlcpy(owner, random_id_new().text, sizeof owner);
    return g_strconcat(store_scratch_home(store), STORE_SCRATCH_DIR "/", owner, ending, NULL);
}

char *store_scratch_name(struct store *store)
{
    g_autofree char *ending = g_strdup_printf("_%.15s", random_id_new().text);

    store_can_scratch(store);
    return own_name(store, ending);
}

/* The last part of `name`, which begins with its owner. */
static const char *owner_of(const char *name)
{
    const char *slash = strrchr(name, '/');

    return slash ? slash + 1 : name;
}

static const char *after_owner(const char *name)
{
    return owner_of(name) + strnlen(owner_of(name), OWNER_LENGTH);
}

/* ALIVE, SAVED, or NULL if `name` is not that of a marker. */
static const char *marker_kind(const char *name)
{
    const char *kind = after_owner(name);

    return g_str_equal(kind, ALIVE) || g_str_equal(kind, SAVED) ? kind : NULL;
}

/* Runs `fn` on each of `objects`, side by side. */
static TASK_FN int for_each(struct store *store, const GPtrArray *objects,
                            TASK_FN int (*fn)(void *job))
{
    struct task_group group = {.limit = REQUESTS_AT_ONCE};
    g_autofree struct object_job *jobs = g_new(struct object_job, objects->len);

    for (unsigned i = 0; i < objects->len && group.error == 0; i++) {
        jobs[i] = (struct object_job){store, objects->pdata[i]};
        task_group_spawn_in_turn(&group, fn, &jobs[i]);
    }
    return task_group_join(&group);
}

/* Whoever got to a scratch object first has done what was needed. */
static int unless_overtaken(int result)
{
    return result == -ESTALE || result == -ENOENT ? 0 : result;
}

static TASK_FN int delete_object(void *arg)
{
    const struct object_job *job = arg;

    const struct store_operations *operations = job->store->operations;
    int result = operations->collect ? operations->collect(job->store, job->object) : 0;

    return unless_overtaken(result ?: store_delete(job->store, job->object));
}

static TASK_FN int touch_object(void *arg)
{
    const struct object_job *job = arg;
    g_autoptr(GHashTable) changes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *now = g_strdup_printf("%lld", (long long)time(NULL));
    AUTO(object) touched = NULL;

    g_hash_table_insert(changes, RENEWED_KEY, now);
    return unless_overtaken(store_patch(job->store, job->object, changes, &touched));
}

/* Earlier versions know no markers, and collect whatever has not changed for a week. */
static TASK_FN int touch_own_objects(struct store *store)
{
    g_autofree char *prefix = own_name(store, "_");
    SCAN(scan, store, .prefix = prefix, .recursive = true);
    int result = 0;

    while (result == 0 && scan_next(&scan))
        result = for_each(store, scan.page.objects, touch_object);
    return result ?: scan.result;
}

static TASK_FN int write_marker(struct store *store, const char *kind)
{
    g_autofree char *name = own_name(store, kind);
    AUTO(object) old = NULL;
    AUTO(object) made = NULL;
    int result = store_stat(store, name, &old);

    if (result < 0 && result != -ENOENT)
        return result;
    result = store_upload(store, &(struct store_target){name, old}, &(struct store_body){0}, &made);
    return result == -ESTALE ? 0 : result;
}

static TASK_FN int renew(struct store *store)
{
    int marked = write_marker(store, ALIVE);
    int result = touch_own_objects(store) ?: marked;

    if (result < 0 && result != -ECANCELED)
        log_warning("Cannot renew the objects that open files have under " STORE_SCRATCH_DIR
                    "/: %s. Another mount may delete them once they are a week old.",
                    g_strerror(-result));
    return marked;
}

static TASK_FN int renew_while_held(void *arg)
{
    struct store *store = arg;
    int64_t due = 0;

    while (task_sleep(HOUR) == 0)
        if (store->scratch.held > 0 && g_get_monotonic_time() >= due && renew(store) == 0)
            due = g_get_monotonic_time() + RENEWAL_INTERVAL - HOUR;
    return 0;
}

void store_hold_scratch(struct store *store)
{
    store->scratch.held++;
    if (store->scratch.renewer.children.length == 0)
        task_group_spawn(&store->scratch.renewer, renew_while_held, store);
}

void store_release_scratch(struct store *store)
{
    store->scratch.held--;
}

void scratch_lease_clear(struct scratch_lease *lease)
{
    task_group_cancel(&lease->renewer);
    task_group_join(&lease->renewer);
    g_clear_pointer(&lease->home, g_free);
    g_clear_pointer(&lease->written, g_free);
}

void store_keep_scratch(struct store *store)
{
    /* Many drafts may be saved at once, and one name takes few writes. */
    if (g_get_monotonic_time() < store->scratch.keep_again_at)
        return;
    store->scratch.keep_again_at = g_get_monotonic_time() + HOUR;
    if (write_marker(store, SAVED) == 0)
        return;
    store->scratch.keep_again_at = 0;
    log_warning("Cannot mark the parts of saved drafts in the bucket, so they may be collected in "
                "five days instead of thirty.");
}

int store_drop_idle_markers(struct store *store, const char *name)
{
    g_autofree char *prefix = g_strndup(name, after_owner(name) - name);
    g_autoptr(GPtrArray) markers = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref);
    SCAN(scan, store, .prefix = prefix, .recursive = true);

    while (scan_next(&scan)) {
        for (unsigned i = 0; i < scan.page.objects->len; i++) {
            const struct object *object = scan.page.objects->pdata[i];

            if (!marker_kind(object->name))
                return 0;
            g_ptr_array_add(markers, object_ref(object));
        }
    }
    return scan.result ?: for_each(store, markers, delete_object);
}

static bool has_expired(const struct object *object)
{
    bool is_saved = g_strcmp0(marker_kind(object->name), SAVED) == 0;
    time_t lifetime = (is_saved ? SAVED_LIFETIME_DAYS : LIFETIME_DAYS) * DAY_IN_SECONDS;

    /* A time of 0 is one that the server did not give. */
    return object->updated.tv_sec > 0 && object->updated.tv_sec < time(NULL) - lifetime;
}

/* `protected` is the latest owner whose marker holds. */
static GPtrArray *leftovers_among(const GPtrArray *objects, char protected[OWNER_LENGTH + 1])
{
    GPtrArray *leftovers = g_ptr_array_new();

    for (unsigned i = 0; i < objects->len; i++) {
        struct object *object = objects->pdata[i];
        bool is_marker = marker_kind(object->name);
        bool is_protected = strncmp(owner_of(object->name), protected, OWNER_LENGTH) == 0;

        if (is_marker && !has_expired(object))
            g_strlcpy(protected, owner_of(object->name), OWNER_LENGTH + 1);
        else if (has_expired(object) && (is_marker || !is_protected))
            g_ptr_array_add(leftovers, object);
    }
    return leftovers;
}

int store_collect_scratch(struct store *store)
{
    if (!store_can_scratch(store))
        return -EACCES;

    g_autofree char *dir = g_strconcat(store_scratch_home(store), STORE_SCRATCH_DIR "/", NULL);
    SCAN(scan, store, .prefix = dir, .recursive = true);
    char protected[OWNER_LENGTH + 1] = "";
    int result = 0;

    while (result == 0 && scan_next(&scan)) {
        g_autoptr(GPtrArray) leftovers = leftovers_among(scan.page.objects, protected);

        result = for_each(store, leftovers, delete_object);
    }
    return result ?: scan.result;
}

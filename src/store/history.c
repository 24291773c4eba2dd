#include "store/history.h"

#include <errno.h>

#include "base/error.h"
#include "base/timestamp.h"
#include "store/backend.h"

#define LAST_MICROSECOND 999999000

struct past_version *past_version_copy(const struct past_version *version)
{
    struct past_version *copy = g_memdup2(version, sizeof *version);

    copy->object = object_ref(version->object);
    copy->id = g_strdup(version->id);
    copy->restore_token = g_strdup(version->restore_token);
    return copy;
}

void past_version_free(struct past_version *version)
{
    object_unref(version->object);
    g_free(version->id);
    g_free(version->restore_token);
    g_free(version);
}

bool past_version_was_live(const struct past_version *version, struct timespec instant)
{
    return timestamp_compare(version->created, instant) <= 0 &&
           (version->ended.tv_sec == 0 || timestamp_compare(instant, version->ended) < 0);
}

struct history_page history_page_new(void)
{
    return (struct history_page){g_ptr_array_new_with_free_func((GDestroyNotify)past_version_free),
                                 g_ptr_array_new_with_free_func(g_free)};
}

void history_page_clear(struct history_page *page)
{
    g_clear_pointer(&page->versions, g_ptr_array_unref);
    g_clear_pointer(&page->dirs, g_ptr_array_unref);
    g_clear_pointer(&page->token, g_free);
}

void history_end(struct history *history)
{
    history_page_clear(&history->page);
}

bool history_next(struct history *history)
{
    struct store *store = history->store;
    g_autofree char *token = g_steal_pointer(&history->page.token);
    struct store_query query = history->query;

    if ((history->page.versions && !token) ||
        !store->operations->can_begin_name(store, query.prefix))
        return false;
    history_page_clear(&history->page);
    if (token) {
        query.token = token;
        query.limit = 0;
    }
    history->result =
        store->operations->list_versions(store, &query, history->soft_deleted, &history->page);
    return history->result == 0;
}

int store_describe_version(struct store *store, const struct past_version *version,
                           struct object **object)
{
    if (version->object->undescribed)
        return store->operations->describe_version(store, version, object);
    *object = object_ref(version->object);
    return 0;
}

int store_restore(struct store *store, const struct past_version *version,
                  const struct object *replaces, struct object **made)
{
    return store->operations->restore(store, version, replaces, made);
}

enum versioning store_versioning(struct store *store)
{
    store->operations->learn(store);
    return capabilities_of(store).has_folders ? VERSIONING_OFF
                                              : store->operations->versioning(store);
}

/* The server tells only the second, so "now" is the end of that. */
bool store_resolve_moment(struct store *store, const char *text, struct timespec *instant,
                          GError **error)
{
    HISTORY(probe, store, false, .prefix = "", .recursive = true, .limit = 1);

    if (!history_next(&probe))
        return fail_with(error, -probe.result, "cannot list the versions in %s: %s",
                         store->service.bucket, g_strerror(-probe.result));

    struct timespec now = {probe.page.server_time ?: time(NULL), LAST_MICROSECOND};
    g_autofree char *clock = timestamp_format((struct timespec){now.tv_sec});

    if (!timestamp_parse_moment(text, now, instant))
        return fail_with(error, EINVAL, "--as-of is '%s'; give " MOMENT_FORMS, text);
    if (timestamp_compare(*instant, now) > 0)
        return fail_with(error, EINVAL,
                         "--as-of %s is in the future: by the server's clock it is %s", text,
                         clock);
    if (instant->tv_sec == now.tv_sec)
        task_sleep(SECOND);
    return true;
}

void store_turn_back(struct store *store, struct timespec instant)
{
    store->shows_past = true;
    store->instant = instant;
}

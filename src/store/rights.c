#include "store/rights.h"

#include <errno.h>

#include "base/log.h"
#include "store/backend.h"

/* A mount starts without the answer rather than wait longer for it. */
#define SURVEY_PATIENCE (2 * SECOND)
#define DENIAL_LIFETIME MINUTE
#define MOST_VERDICTS 1024

struct verdict {
    bool allowed;
    int64_t given_at;
};

static TASK_FN int survey(void *arg)
{
    struct store *store = arg;
    struct rights *rights = &store->rights;
    struct rights_survey found;

    if (store->operations->survey_rights(store, &found) == 0) {
        for (int right = 0; right < STORE_RIGHTS; right++)
            rights->doubted[right] |= !found.held[right];
        rights->may_not_examine = !found.may_examine;
    }
    waitq_wake_all(&rights->survey_ended);
    return 0;
}

void rights_begin_survey(struct store *store)
{
    if (store->rights.survey.children.length > 0)
        return;
    store->rights.survey_due = g_get_monotonic_time() + SURVEY_PATIENCE;
    task_group_spawn(&store->rights.survey, survey, store);
}

void rights_await_survey(struct store *store)
{
    struct rights *rights = &store->rights;

    if (rights->survey_due == 0)
        rights_begin_survey(store);

    int64_t left = rights->survey_due - g_get_monotonic_time();

    if (rights->survey.children.length > 0 && left > 0)
        waitq_wait(&rights->survey_ended, left);
}

bool rights_hold_throughout(struct store *store)
{
    rights_await_survey(store);
    return !store->rights.doubted[STORE_CREATE] && !store->rights.doubted[STORE_DELETE];
}

static void forget_verdicts(struct rights *rights)
{
    for (int right = 0; right < STORE_RIGHTS; right++)
        g_clear_pointer(&rights->verdicts[right], g_hash_table_unref);
}

void rights_clear(struct rights *rights)
{
    task_group_cancel(&rights->survey);
    task_group_join(&rights->survey);
    forget_verdicts(rights);
}

/* Cuts `name` back to the directory that holds it. False for the root. */
static bool cut_to_parent(char *name)
{
    size_t length = strlen(name);

    if (length == 0)
        return false;
    name[length - 1] = '\0';

    const char *slash = strrchr(name, '/');

    name[slash ? slash + 1 - name : 0] = '\0';
    return true;
}

static void remember(struct rights *rights, enum store_right right, const char *name, bool allowed)
{
    GHashTable **verdicts = &rights->verdicts[right];
    struct verdict verdict = {allowed, g_get_monotonic_time()};
    char *dir = g_strdup(name);

    if (!*verdicts)
        *verdicts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (g_hash_table_size(*verdicts) >= MOST_VERDICTS)
        g_hash_table_remove_all(*verdicts);
    cut_to_parent(dir);
    g_hash_table_insert(*verdicts, dir, g_memdup2(&verdict, sizeof verdict));
}

/* Returns 0, -EACCES, or -ENODATA. A grant covers all that lies deeper; a denial does not. */
static int recall(const struct rights *rights, enum store_right right, const char *name)
{
    if (!rights->doubted[right])
        return 0;

    g_autofree char *dir = g_strdup(name);
    int result = -ENODATA;

    for (bool own = true; rights->verdicts[right] && cut_to_parent(dir); own = false) {
        const struct verdict *verdict = g_hash_table_lookup(rights->verdicts[right], dir);

        if (verdict && verdict->allowed)
            return 0;
        if (verdict && own && g_get_monotonic_time() < verdict->given_at + DENIAL_LIFETIME)
            result = -EACCES;
    }
    return result;
}

static TASK_FN int try(struct store *store, enum store_right right, const char *name,
                       struct call_failure *failure)
{
    int result = store->operations->try_right(store, right, name, failure);

    if (result == 0 || result == -EACCES)
        remember(&store->rights, right, name, result == 0);
    return result;
}

static enum store_right deciding_right(const struct store *store, enum store_right right)
{
    return store->operations->capabilities(store).has_one_right ? STORE_CREATE : right;
}

int rights_ask(struct store *store, enum store_right right, const char *name)
{
    rights_await_survey(store);
    right = deciding_right(store, right);

    int result = recall(&store->rights, right, name);

    return result == -ENODATA ? try(store, right, name, &(struct call_failure){0}) : result;
}

bool store_may(struct store *store, enum store_right right, const char *name)
{
    return rights_ask(store, right, name) != -EACCES;
}

int store_permit(struct store *store, enum store_right right, const char *name)
{
    rights_await_survey(store);

    struct call_failure failure;
    enum store_right deciding = deciding_right(store, right);
    int result =
        recall(&store->rights, deciding, name) == 0 ? 0 : try(store, deciding, name, &failure);

    if (result == -EACCES)
        log_about(SEVERITY_ERROR, &store->service, right == STORE_CREATE ? "create" : "replace",
                  name, "%s", failure.cause);
    return result == -EACCES || result == -ECANCELED ? result : 0;
}

void store_note_creation(struct store *store, const char *name, int result)
{
    struct rights *rights = &store->rights;

    if (result == 0 && recall(rights, STORE_CREATE, name) < 0)
        remember(rights, STORE_CREATE, name, true);
    if (result != -EACCES)
        return;
    rights->doubted[STORE_CREATE] = rights->doubted[STORE_DELETE] = true;
    forget_verdicts(rights);
}

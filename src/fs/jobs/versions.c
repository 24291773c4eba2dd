#include "fs/jobs/versions.h"

#include <errno.h>

#include "base/timestamp.h"
#include "fs/node/node.h"
#include "fs/node/state.h"
#include "store/scratch.h"

static TASK_FN int visit_kind(struct store *store, const char *name, bool soft_deleted,
                              version_visit_fn *visit, void *arg)
{
    bool is_tree = !*name || g_str_has_suffix(name, "/");
    HISTORY(history, store, soft_deleted, .prefix = name, .recursive = is_tree);

    while (history_next(&history)) {
        for (unsigned i = 0; i < history.page.versions->len; i++) {
            const struct past_version *version = history.page.versions->pdata[i];

            if (!is_tree && !g_str_equal(version->object->name, name))
                return 0;
            if (!store_is_scratch(version->object->name))
                visit(arg, version);
        }
    }
    return history.result;
}

int versions_visit(struct store *store, const char *name, version_visit_fn *visit, void *arg)
{
    return visit_kind(store, name, false, visit, arg) ?: visit_kind(store, name, true, visit, arg);
}

json_t *version_to_json(const struct past_version *version, const char *path)
{
    g_autofree char *created = timestamp_format(version->created);
    g_autofree char *ended = version->ended.tv_sec ? timestamp_format(version->ended) : NULL;
    const char *state = version->soft_deleted ? "soft-deleted" : ended ? "noncurrent" : "live";

    return json_pack("{ss ss sI ss ss? ss}", "path", path, "generation", version->id, "size",
                     (json_int_t)version->object->size, "created", created, "ended", ended, "state",
                     state);
}

struct telling {
    struct job *job;
    const char *path;
    bool has_any;
};

static TASK_FN void tell(void *arg, const struct past_version *version)
{
    struct telling *telling = arg;

    telling->has_any = true;
    job_add_item(telling->job, version_to_json(version, telling->path));
}

int job_versions(struct job *job, const struct place *place)
{
    g_autofree char *name = place_name(place);
    struct telling telling = {job, place->path};

    if (!place->rest && place->node->kind == NODE_DIR)
        return -EISDIR;
    return versions_visit(place->node->fs->store, name, tell, &telling)
               ?: telling.has_any ? 0
                                  : -ENOENT;
}

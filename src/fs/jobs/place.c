/* Following a caller's path, with the checks that the kernel would have made. */
#include <errno.h>
#include <unistd.h>

#include "fs/attr/attributes.h"
#include "fs/jobs/state.h"
#include "fs/listing/entries.h"
#include "fs/node/open_file.h"

static bool is_in_group(const struct job *job, gid_t group)
{
    for (unsigned i = 0; i < job->groups->len; i++)
        if (g_array_index(job->groups, gid_t, i) == group)
            return true;
    return job->caller.gid == group;
}

bool job_may_use(const struct job *job, struct node *node, int wanted)
{
    mode_t granted = node_mode(node);

    if (node_owner(node) == job->caller.uid)
        granted >>= 6;
    else if (is_in_group(job, node_group(node)))
        granted >>= 3;
    return job->caller.uid == 0 || ((int)granted & wanted) == wanted;
}

bool job_may_use_object(const struct job *job, struct fs *fs, const struct object *object,
                        int wanted)
{
    struct node stand_in = {.fs = fs,
                            .object = (struct object *)object,
                            .kind = g_str_has_suffix(object->name, "/") ? NODE_DIR : NODE_FILE};

    return job_may_use(job, &stand_in, wanted);
}

void place_clear(struct place *place)
{
    g_clear_pointer(&place->node, node_unref);
    g_clear_pointer(&place->rest, g_free);
}

/* Leaves `place` where it is if the name is missing. */
static TASK_FN int step_down(const struct job *job, const char *name, int on_the_way,
                             struct place *place, bool *exists)
{
    struct fs_entry entry;

    if (place->node->kind != NODE_DIR)
        return -ENOTDIR;
    if (!name_is_showable(name))
        return -EINVAL;
    if (!job_may_use(job, place->node, on_the_way) || is_scratch(place->node, name))
        return -EACCES;

    int result = fs_lookup(place->node, name, &entry);

    *exists = result == 0 && entry.node;
    if (*exists) {
        node_unref(place->node);
        place->node = entry.node;
    }
    return result;
}

int place_find(const struct job *job, struct node *from, const char *path, int on_the_way,
               struct place *place)
{
    bool exists = true;
    int result = 0;

    *place = (struct place){path, node_ref(from)};
    for (const char *rest = path; result == 0 && *rest && !place->rest;) {
        g_autofree char *name = g_strndup(rest, strcspn(rest, "/"));

        result = step_down(job, name, on_the_way, place, &exists);
        place->rest = exists ? NULL : g_strdup(rest);
        rest += strlen(name) + (rest[strlen(name)] == '/');
    }
    return result ?: node_is_linked(place->node) ? 0 : -ESTALE;
}

char *place_name(const struct place *place)
{
    if (place->node->kind == NODE_DIR)
        return node_path(place->node, place->rest ?: "");
    return file_object_name(place->node);
}

char *place_path_of(const struct place *place, const char *name)
{
    g_autofree char *own = place_name(place);

    return g_build_filename(place->path, g_str_has_prefix(name, own) ? name + strlen(own) : "",
                            NULL);
}

#include "fs/predict/set_members.h"

/* A census holds up the loop. These allow for the names that are not of the set. */
#define NAMES_PER_FILE 4
#define FEWEST_NAMES 4096
#define MOST_NAMES 262144

struct counting {
    struct set_filter filter;
    struct set_census census;
    uint64_t names_left;
    GPtrArray *dirs;
    GPtrArray *wanted;
};

bool member_is_eligible(const struct node *node)
{
    return node->kind == NODE_FILE && !node->local && node->object && node->object->size > 0 &&
           node->object->size <= SET_LARGEST_FILE;
}

enum member_state member_state(const struct node *node, unsigned round)
{
    uint32_t state = node->set_mark - round * MEMBER_STATES;

    return state < MEMBER_STATES ? state : MEMBER_UNREAD;
}

void member_mark(struct node *node, unsigned round, enum member_state state)
{
    node->set_mark = round * MEMBER_STATES + state;
}

static bool belongs(const struct node *node, struct set_filter filter)
{
    return member_is_eligible(node) && set_kind_of(node->name) == filter.kind;
}

bool member_is_wanted(const struct node *node, struct set_filter filter)
{
    return member_state(node, filter.round) == MEMBER_UNREAD && belongs(node, filter) &&
           !node->file;
}

static void count_directory(struct counting *counting, const struct node *dir)
{
    struct set_census *census = &counting->census;
    GHashTableIter each;
    void *value;

    g_hash_table_iter_init(&each, dir->dir->children);
    while (g_hash_table_iter_next(&each, NULL, &value)) {
        struct node *child = value;

        if (child->kind == NODE_DIR)
            g_ptr_array_add(counting->dirs, child);
        if (!belongs(child, counting->filter))
            continue;
        census->files++;
        census->read += member_state(child, counting->filter.round) == MEMBER_READ;
        if (member_is_wanted(child, counting->filter)) {
            census->wanted_bytes += child->object->size;
            g_ptr_array_add(counting->wanted, child);
        }
    }
}

struct set_census members_count(const struct node *top, struct set_filter filter, uint64_t limit,
                                GPtrArray *wanted)
{
    g_autoptr(GPtrArray) dirs = g_ptr_array_new();
    struct counting counting = {
        .filter = filter,
        .names_left = CLAMP(limit * NAMES_PER_FILE, FEWEST_NAMES, MOST_NAMES),
        .dirs = dirs,
        .wanted = wanted,
    };

    g_ptr_array_add(dirs, (void *)top);
    for (unsigned i = 0; i < dirs->len; i++) {
        const struct node *dir = dirs->pdata[i];
        unsigned names = g_hash_table_size(dir->dir->children);

        if (names > counting.names_left || counting.census.files > limit)
            return (struct set_census){.cut_short = true};
        counting.names_left -= names;
        count_directory(&counting, dir);
    }
    return counting.census;
}

struct node *member_at(const struct fs *fs, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    struct node *node = fs->root;

    for (char **name = names; node && *name; name++)
        node = node->kind == NODE_DIR ? g_hash_table_lookup(node->dir->children, *name) : NULL;
    return node;
}

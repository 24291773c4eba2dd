/* Bringing a filesystem to a state that can be packed whole. */
#include "fs/dynamic_root.h"
#include "fs/estate/estate.h"
#include "fs/locks/locks_pack.h"
#include "fs/node/claim.h"
#include "fs/node/open_file.h"
#include "fs/node/state.h"
#include "fs/write_back/backlog_pack.h"
#include "write/draft_pack.h"

GPtrArray *fs_held_nodes(struct fs *fs)
{
    g_autoptr(GList) filesystems = filesystems_of(fs);
    GPtrArray *nodes = g_ptr_array_new();

    for (GList *each = filesystems; each; each = each->next)
        for (GList *link = ((struct fs *)each->data)->held.head; link; link = link->next)
            g_ptr_array_add(nodes, link->data);
    return nodes;
}

/* Those of files in the backlog are idle, and only handles lead to the rest. */
static GPtrArray *open_files(struct fs *fs)
{
    g_autoptr(GList) filesystems = filesystems_of(fs);
    GPtrArray *files = g_ptr_array_new();

    for (GList *each = filesystems; each; each = each->next)
        for (GList *link = ((struct fs *)each->data)->file_handles.head; link; link = link->next)
            g_ptr_array_add(files, fs_node_of_file(link->data)->file);
    return files;
}

const char *fs_obstacle(struct fs *fs)
{
    g_autoptr(GPtrArray) files = open_files(fs);
    const char *obstacle = NULL;

    for (unsigned i = 0; i < files->len && !obstacle; i++)
        obstacle = draft_obstacle(((struct open_file *)files->pdata[i])->draft);
    return obstacle;
}

static bool is_changing(const struct fs *fs)
{
    for (const GList *link = fs->claims.head; link; link = link->next)
        if (((const struct claim *)link->data)->locks[0])
            return true;
    return false;
}

static const char *wind_down_bucket(struct fs *fs)
{
    if (is_changing(fs))
        return "a file is being changed";
    return backlog_wind_down(fs) ?: locks_are_busy(fs) ? "a shared lock is changing hands" : NULL;
}

static const char *wind_down_file(struct open_file *file, bool hurry)
{
    return file->streaming ? "a file is being appended to" : draft_wind_down(file->draft, hurry);
}

const char *fs_wind_down(struct fs *fs, bool hurry)
{
    g_autoptr(GList) filesystems = filesystems_of(fs);
    g_autoptr(GPtrArray) files = open_files(fs);
    const char *awaited = fs_obstacle(fs);

    if (awaited)
        return awaited;
    for (GList *each = filesystems; each; each = each->next)
        awaited = wind_down_bucket(each->data) ?: awaited;
    for (unsigned i = 0; i < files->len; i++)
        awaited = wind_down_file(files->pdata[i], hurry) ?: awaited;
    return staging_wind_down(fs->staging, hurry) ?: awaited;
}

void fs_wind_up(struct fs *fs)
{
    g_autoptr(GPtrArray) files = open_files(fs);

    backlog_wind_up(fs);
    for (unsigned i = 0; i < files->len; i++)
        draft_wind_up(((struct open_file *)files->pdata[i])->draft);
}

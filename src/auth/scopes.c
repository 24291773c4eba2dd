#include "auth/scopes.h"

#include <glib.h>

static const struct {
    const char *ending;
    enum reach reach;
} known[] = {
    {"/auth/devstorage.read_only", REACH_READ},
    {"/auth/cloud-platform.read-only", REACH_READ},
    {"/auth/devstorage.read_write", REACH_WRITE},
    {"/auth/devstorage.full_control", REACH_EVERYTHING},
    {"/auth/cloud-platform", REACH_EVERYTHING},
};

enum reach scopes_reach(char *const *scopes)
{
    enum reach reach = REACH_NOTHING;

    for (; *scopes; scopes++)
        for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
            if (g_str_has_suffix(*scopes, known[i].ending))
                reach = MAX(reach, known[i].reach);
    return reach;
}

#include "fs/losses.h"

#define MOST_REMEMBERED 256

void losses_note(struct losses *losses, const char *name)
{
    losses->any = true;
    if (g_slist_length(losses->unreported) < MOST_REMEMBERED)
        losses->unreported = g_slist_prepend(losses->unreported, g_strdup(name));
    else
        losses->forgot_some = true;
}

bool losses_report(struct losses *losses, const char *prefix)
{
    bool found = losses->forgot_some;

    for (GSList **link = &losses->unreported; *link;) {
        if (g_str_has_prefix((*link)->data, prefix)) {
            g_free((*link)->data);
            *link = g_slist_delete_link(*link, *link);
            found = true;
        } else {
            link = &(*link)->next;
        }
    }
    if (!*prefix)
        losses->forgot_some = false;
    return found;
}

void losses_clear(struct losses *losses)
{
    g_clear_slist(&losses->unreported, g_free);
}

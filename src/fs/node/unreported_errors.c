#include "fs/node/unreported_errors.h"

#define MOST_REMEMBERED 256

void unreported_errors_note(struct unreported_errors *errors, const char *name)
{
    errors->any = true;
    if (g_slist_length(errors->names) < MOST_REMEMBERED)
        errors->names = g_slist_prepend(errors->names, g_strdup(name));
    else
        errors->forgot_some = true;
}

bool unreported_errors_report(struct unreported_errors *errors, const char *prefix)
{
    bool found = errors->forgot_some;

    for (GSList **link = &errors->names; *link;) {
        if (g_str_has_prefix((*link)->data, prefix)) {
            g_free((*link)->data);
            *link = g_slist_delete_link(*link, *link);
            found = true;
        } else {
            link = &(*link)->next;
        }
    }
    if (!*prefix)
        errors->forgot_some = false;
    return found;
}

void unreported_errors_clear(struct unreported_errors *errors)
{
    g_clear_slist(&errors->names, g_free);
}

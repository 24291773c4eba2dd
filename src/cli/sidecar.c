#include "cli/sidecar.h"

#include <errno.h>

/* The sidecar appends to it whatever name the user gave. */
#define APP_NAME "gke-gcs-fuse-csi"

bool sidecar_has_name(const char *app_name)
{
    return app_name && g_str_has_prefix(app_name, APP_NAME);
}

/* Parsing may have stopped short of the name. */
void sidecar_reword_usage(int argc, char **argv, GError **error)
{
    bool named = false;

    for (int i = 1; i < argc; i++)
        named |= g_str_has_prefix(argv[i], "--app-name=" APP_NAME);
    if (named)
        g_prefix_error(error, "Incorrect Usage: ");
}

static const char *words_for(int cause)
{
    switch (cause) {
    case ENOENT:
        return "bucket doesn't exist";
    case EACCES:
        return "the caller does not have storage.objects.list access";
    case ENOKEY:
        return "google: could not find default credentials";
    default:
        return NULL;
    }
}

void sidecar_reword_refusal(const char *app_name, GError **error)
{
    const char *words = words_for((*error)->code);

    if (words && sidecar_has_name(app_name))
        g_prefix_error(error, "%s: ", words);
}

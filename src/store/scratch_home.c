/* Where the scratch directory lies: at the top, or else as high as the caller's grant reaches. */
#include <errno.h>

#include "base/log.h"
#include "store/backend.h"

void store_expect_writing(struct store *store, const char *name)
{
    if (store->scratch.home || store_is_scratch(name))
        return;
    g_free(store->scratch.written);
    store->scratch.written = g_strdup(name);
}

static TASK_FN int try_home(struct store *store, const char *dir)
{
    g_autofree char *name = g_strconcat(dir, STORE_SCRATCH_DIR "/trial", NULL);
    int result = rights_ask(store, STORE_DELETE, name) ?: rights_ask(store, STORE_CREATE, name);

    if (result < 0 || store->scratch.home)
        return result;
    store->scratch.home = g_strdup(dir);
    if (*dir)
        log_info("this identity may not write at the top of the mount, so parts go under %s", dir);
    return 0;
}

bool store_can_scratch(struct store *store)
{
    if (store->scratch.home || rights_hold_throughout(store))
        return true;

    g_autofree char *written = g_strdup(store->scratch.written ?: "");
    int result = try_home(store, "");

    for (const char *slash = strchr(written, '/'); slash && result == -EACCES;
         slash = strchr(slash + 1, '/')) {
        g_autofree char *dir = g_strndup(written, slash + 1 - written);

        result = try_home(store, dir);
    }
    return result == 0;
}

const char *store_scratch_home(const struct store *store)
{
    return store->scratch.home ?: "";
}

bool store_has_in_scratch(const struct store *store, const char *name)
{
    const char *home = store_scratch_home(store);

    return g_str_has_prefix(name, home) &&
           g_str_has_prefix(name + strlen(home), STORE_SCRATCH_DIR "/");
}

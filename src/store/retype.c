#include "store/retype.h"

#include <errno.h>

#include "base/log.h"
#include "store/backend.h"
#include "store/content_type.h"
#include "store/fingerprint.h"
#include "store/object_size.h"

#define UNKNOWN_TYPE "application/octet-stream"

static TASK_FN const char *guess_for(const char *name)
{
    return content_type_of(name) ?: UNKNOWN_TYPE;
}

static bool is_scratch(const char *name)
{
    return g_str_has_prefix(name, STORE_SCRATCH_DIR "/");
}

/* Nothing records a guess. It is taken to be one if a mount wrote the object, and would have
 * guessed so. */
static bool has_guessed_type(const struct object *object, const char *guess)
{
    return write_id_of(object) &&
           g_str_equal(pairs_get(object->properties, "contentType") ?: UNKNOWN_TYPE, guess);
}

const char *retype_copy(const struct object *source, const char *name)
{
    bool follows = source->name && !is_scratch(source->name) && !is_scratch(name) &&
                   has_guessed_type(source, guess_for(source->name));

    return follows ? guess_for(name) : pairs_get(source->properties, "contentType");
}

void retype_moved(struct store *store, const char *old_name, struct object **moved)
{
    const char *name = (*moved)->name;

    if (!store->operations->set_type || is_scratch(old_name) || is_scratch(name))
        return;

    const char *old_guess = guess_for(old_name);
    const char *guess = guess_for(name);

    if (g_str_equal(guess, old_guess) || !has_guessed_type(*moved, old_guess))
        return;

    AUTO(object) retyped = NULL;
    int result = store->operations->set_type(store, *moved, guess, &retyped);

    if (result == 0) {
        AUTO(object) previous = *moved;

        *moved = object_keeping_size(retyped, previous);
    } else if (result != -ESTALE && result != -ECANCELED) {
        log_info("%s keeps the content type %s of its old name: %s.", name, old_guess,
                 g_strerror(-result));
    }
}

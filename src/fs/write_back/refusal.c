#include "fs/write_back/refusal.h"

#include <errno.h>
#include <glib.h>

#define SHORTEST_PAUSE (200 * MILLISECOND)
#define LONGEST_PAUSE (15 * SECOND)

bool refusal_is_final(int error)
{
    return error == -ESTALE || error == -EEXIST || error == -ENOTEMPTY || error == -EBADMSG;
}

bool refusal_is_shortage(int error)
{
    return error == -EMFILE || error == -ENFILE || error == -ENOMEM;
}

int64_t refusal_pause(struct refusal *refusal, int error, int64_t now, int64_t patience)
{
    if (!refusal->error)
        refusal->since = now;
    refusal->error = error;
    if (refusal_is_final(error))
        return REFUSAL_GIVE_UP;
    if (!refusal_is_shortage(error)) {
        refusal->deadline = refusal->deadline ?: now + patience;
        if (now >= refusal->deadline)
            return REFUSAL_GIVE_UP;
    }
    /* Whatever passes has then cost at most half as long again. */
    return CLAMP((now - refusal->since) / 2, SHORTEST_PAUSE, LONGEST_PAUSE);
}

#include "base/random_id.h"

#include <glib.h>
#include <inttypes.h>
#include <uv.h>

struct random_id random_id_new(void)
{
    struct random_id id;
    uint64_t bits[2];
    int result = uv_random(NULL, NULL, bits, sizeof bits, 0, NULL);

    if (result < 0)
        g_error("cannot get random numbers: %s", uv_strerror(result));
    g_snprintf(id.text, sizeof id.text, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    return id;
}

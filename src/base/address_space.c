#include "base/address_space.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#include "base/budget.h"
#include "base/error.h"
#include "base/log.h"
#include "base/process.h"

struct ceiling {
    int resource;
    const char *name;
    const char *usage; /* the field of /proc/PID/status that counts towards it */
};

static const struct ceiling ceilings[] = {
    {RLIMIT_AS, "address space (ulimit -v, LimitAS=)", "VmSize"},
    {RLIMIT_DATA, "data (ulimit -d, LimitDATA=)", "VmData"},
};

/* By default a second arena reserves 64 MiB, and each thread 8. */
static void reserve_little(void)
{
    pthread_attr_t attributes;

    mallopt(M_ARENA_MAX, 1);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_THREAD_STACK);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

static bool fit_under(const struct ceiling *ceiling, size_t allowed, int64_t *limit_mib,
                      int64_t least_mib, GError **error)
{
    size_t used = process_own_memory(ceiling->usage);
    unsigned cores = g_get_num_processors();
    size_t least = used + budget_address_space(least_mib * MIB, cores);
    int64_t fitting = MIN(*limit_mib, (int64_t)(allowed / MIB));

    if (least > allowed)
        return fail_with(error, ENOMEM,
                         "the limit on %s is %zu MiB, and a mount needs %zu; raise it, and bound "
                         "memory with --memory-limit",
                         ceiling->name, (size_t)(allowed / MIB), (size_t)(least / MIB + 1));
    while (used + budget_address_space(fitting * MIB, cores) > allowed)
        fitting--;
    if (fitting < *limit_mib)
        log_warning("The memory limit is lowered to %" G_GINT64_FORMAT
                    " MiB, to fit the limit of %zu MiB on %s.",
                    fitting, (size_t)(allowed / MIB), ceiling->name);
    *limit_mib = fitting;
    return true;
}

bool address_space_fit(int64_t *memory_limit_mib, int64_t least_mib, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ceilings); i++) {
        struct rlimit limit;

        if (getrlimit(ceilings[i].resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
            continue;
        reserve_little();
        if (!fit_under(&ceilings[i], limit.rlim_cur, memory_limit_mib, least_mib, error))
            return false;
    }
    return true;
}

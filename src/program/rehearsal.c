#include "program/rehearsal.h"

#include <stdio.h>

#include "cli/paths.h"
#include "program/await_bucket.h"
#include "program/configs.h"
#include "program/succession/reload.h"

struct rehearsal {
    struct options options;
    GError *error;
};

static TASK_FN void reach_bucket(void *arg)
{
    struct rehearsal *rehearsal = arg;
    const struct options *options = &rehearsal->options;
    struct budget budget = budget_of(options);
    struct http_config http_config = http_config_of(options, &budget);
    struct auth_config auth_config = auth_config_of(options);
    struct http_client *http = http_client_new(&http_config);
    struct auth *auth = auth_new(&auth_config, http, &rehearsal->error);

    if (auth && options->bucket) {
        struct store *store = store_of(options, &budget, options->bucket, http, auth);

        store_verify(store, START_UP_PATIENCE, &rehearsal->error);
        store_free(store);
    }
    if (auth)
        auth_free(auth);
    http_client_free(http);
}

bool rehearsal_run(char **argv, bool *passed)
{
    if (!argv[0] || !argv[1] || !g_str_has_prefix(argv[1], REHEARSAL_FLAG))
        return false;

    struct rehearsal rehearsal = {0};
    struct deed deed = {0};
    GError **error = &rehearsal.error;

    if (deed_read(&deed, argv[1] + strlen(REHEARSAL_FLAG), true, error) &&
        options_parse(&rehearsal.options, (int)g_strv_length(argv + 1), argv + 1, error) ==
            OPTIONS_RUN &&
        deed_permits(&deed, &rehearsal.options, error) && paths_check(&rehearsal.options, error))
        task_run_main(reach_bucket, &rehearsal);
    *passed = !*error;
    fputs(*passed ? REHEARSAL_PASSED : (*error)->message, stdout);
    g_clear_error(error);
    options_clear(&rehearsal.options);
    deed_clear(&deed);
    return true;
}

/* The HTTP client with a name server that does not answer. */
#include <errno.h>
#include <netdb.h>
#include <stdatomic.h>

#include "net/http/http.h"
#include "task_test.h"

#define LONGEST_LOOKUP (10 * SECOND)

static atomic_bool asked, released, answered;

/* Takes the place of the C library's, so no name is really looked up. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    asked = true;
    for (int64_t waited = 0; !released && waited < LONGEST_LOOKUP; waited += MILLISECOND)
        g_usleep(MILLISECOND);
    answered = true;
    return EAI_AGAIN;
}

static TASK_FN void cancel_once_asked(void *task)
{
    while (!asked)
        task_sleep(MILLISECOND);
    task_cancel(task);
}

TASK_TEST(giving_up_does_not_wait_for_the_name_server)
{
    struct http_client *http = http_client_new(&(struct http_config){1, 1, "test"});
    AUTO(http_request) request = http_request_new("GET", "http://bucket.invalid/");

    request->bypass_proxy = true;
    task_spawn(cancel_once_asked, task_self());
    ck_assert_int_eq(http_perform(http, request), -ECANCELED);
    ck_assert(!answered);
    released = true;
    http_client_free(http);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("resolver");
    TCase *tcase = tcase_create("resolver");

    tcase_add_test(tcase, giving_up_does_not_wait_for_the_name_server);
    suite_add_tcase(suite, tcase);
    return suite;
}

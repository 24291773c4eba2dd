/* The orders of events that a test on a mount cannot arrange. */
#include "auth/auth.h"
#include "auth/credential.h"
#include "base/sync.h"
#include "scratch.h"
#include "task_test.h"

#include <arpa/inet.h>
#include <errno.h>
#include <unistd.h>

#define CLOSED_PORT "127.0.0.1:1"

static int listener;
static struct http_client *http;
static struct auth *auth;

struct caller {
    struct task *task;
    bool done;
    int result;
    char token[16];
};

/* The credentials are those of a metadata server that `serve` plays. */
static void start(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;

    listener = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(bind(listener, &address, length) == 0 && listen(listener, 8) == 0);
    ck_assert(getsockname(listener, &address, &length) == 0);

    g_autofree char *host = g_strdup_printf("127.0.0.1:%d", ntohs(address.sin_port));

    g_setenv("GCE_METADATA_HOST", host, TRUE);
    g_setenv("CLOUDSDK_CONFIG", ".", TRUE);
    g_unsetenv("GOOGLE_APPLICATION_CREDENTIALS");
    http = http_client_new(&(struct http_config){4, 1, "test"});
    auth = auth_new(&(struct auth_config){0}, http, NULL);
}

static TASK_FN void finish(void)
{
    auth_free(auth);
    http_client_free(http);
}

/* Answers one request with `token`. */
static int serve(void *token)
{
    int connection = accept(listener, NULL, NULL);
    char request[4096];

    if (read(connection, request, sizeof request) > 0)
        dprintf(connection, "HTTP/1.0 200 OK\r\n\r\n{\"access_token\": \"%s\"}", (char *)token);
    return close(connection);
}

static TASK_FN void ask(void *arg)
{
    struct caller *caller = arg;
    g_autoptr(GError) error = NULL;
    g_autofree char *token = NULL;

    caller->result = auth_token(auth, &token, &error);
    ck_assert((caller->result != 0) == (error != NULL));
    g_strlcpy(caller->token, token ?: "", sizeof caller->token);
    caller->done = true;
}

static TASK_FN void ask_and_reject(void *arg)
{
    ask(arg);
    auth_reject(auth, ((struct caller *)arg)->token);
}

static TASK_FN void expect(struct caller *caller, int result, const char *token)
{
    while (!caller->done)
        task_sleep(MILLISECOND);
    ck_assert_int_eq(caller->result, result);
    ck_assert_str_eq(caller->token, token);
}

TASK_TEST(cancelling_the_first_caller_does_not_fail_the_second)
{
    struct caller first = {0}, second = {0};

    start();
    first.task = task_spawn(ask, &first);
    task_spawn(ask, &second);
    let_others_run();
    task_cancel(first.task);
    expect(&first, -ECANCELED, "");
    task_offload(serve, "one");
    expect(&second, 0, "one");
    finish();
}

TASK_TEST(a_token_refused_before_a_waiter_runs_is_not_given_to_it)
{
    struct caller first = {0}, second = {0}, third = {0};

    start();
    task_spawn(ask_and_reject, &first);
    task_spawn(ask, &second);
    task_offload(serve, "one");
    task_offload(serve, "two");
    expect(&first, 0, "one");
    expect(&second, 0, "two");

    auth_reject(auth, "one");
    ask(&third);
    expect(&third, 0, "two");
    finish();
}

TASK_TEST(a_metadata_server_that_has_once_answered_is_worth_another_try)
{
    struct caller first = {0}, second = {0};

    start();
    task_spawn(ask_and_reject, &first);
    task_offload(serve, "one");
    expect(&first, 0, "one");
    close(listener);
    ask(&second);
    expect(&second, -EAGAIN, "");
    finish();
}

TASK_TEST(a_metadata_server_that_stays_silent_means_no_credentials)
{
    struct caller caller = {0};

    start();
    ask(&caller);
    expect(&caller, -ENOKEY, "");
    finish();
}

TASK_TEST(a_metadata_server_that_is_known_to_exist_is_worth_another_try)
{
    g_autoptr(GError) error = NULL;
    struct token token;

    start();
    close(listener);

    struct credential *server = metadata_server_new(g_getenv("GCE_METADATA_HOST"), CLOSED_PORT);

    ck_assert_int_eq(server->fetch(server, http, &token, &error), -EAGAIN);
    credential_free(server);
    finish();
}

static TASK_FN int serve_aside(void *token)
{
    return task_offload(serve, token);
}

static TASK_FN void expect_token_from(struct credential *server)
{
    struct task_group serving = {0};
    struct token token;

    task_group_spawn(&serving, serve_aside, "found");
    ck_assert_int_eq(server->fetch(server, http, &token, NULL), 0);
    ck_assert_str_eq(token.text, "found");
    task_group_join(&serving);
    g_free(token.text);
    credential_free(server);
}

TASK_TEST(a_known_metadata_server_needs_only_its_address_or_its_name)
{
    start();
    expect_token_from(metadata_server_new(CLOSED_PORT, g_getenv("GCE_METADATA_HOST")));
    expect_token_from(metadata_server_new(g_getenv("GCE_METADATA_HOST"), CLOSED_PORT));
    finish();
}

START_TEST(the_firmware_vouches_only_for_the_usual_metadata_server)
{
    const char *usual = metadata_server_host((char *[]){NULL});

    scratch_write("google", "Google Compute Engine\n");
    scratch_write("other", "Standard PC\n");
    ck_assert(metadata_server_is_known(usual, "google"));
    ck_assert(!metadata_server_is_known(usual, "other"));
    ck_assert(!metadata_server_is_known(usual, "absent"));
    ck_assert(!metadata_server_is_known("127.0.0.1:1", "google"));
}
END_TEST

START_TEST(the_variables_that_name_the_metadata_server_have_an_order)
{
    char *all[] = {"GCE_METADATA_HOST=host", "GCE_METADATA_ROOT=root", "GCE_METADATA_IP=ip", NULL};

    ck_assert_str_eq(metadata_server_host(all), "host");
    all[0] = "GCE_METADATA_HOST=";
    ck_assert_str_eq(metadata_server_host(all), "root");
    ck_assert_str_eq(metadata_server_host(all + 2), "ip");
}
END_TEST

static TASK_FN void expect_description(struct auth_config config, const char *expected)
{
    struct auth *described = auth_new(&config, http, NULL);

    ck_assert_str_eq(auth_describe(described), expected);
    auth_free(described);
}

TASK_TEST(a_description_names_the_source_and_no_secret)
{
    start();
    ck_assert(g_str_has_prefix(auth_describe(auth), "the metadata server 127.0.0.1:"));
    scratch_write("a\nkey", "{\"type\": \"authorized_user\", \"client_id\": \"hush\", "
                            "\"client_secret\": \"hush\", \"refresh_token\": \"hush\"}");
    expect_description((struct auth_config){.key_file = "a\nkey"},
                       "a user's gcloud login, in a\\nkey (--key-file)");
    expect_description((struct auth_config){.token_url = "http://u:hush@127.0.0.1:1/hush?hush"},
                       "the token server 127.0.0.1 (--token-url)");
    expect_description((struct auth_config){.anonymous = true}, "none (--anonymous-access)");
    finish();
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("auth");
    TCase *tcase = tcase_create("auth");

    tcase_add_checked_fixture(tcase, scratch_enter, scratch_leave);
    tcase_add_test(tcase, cancelling_the_first_caller_does_not_fail_the_second);
    tcase_add_test(tcase, a_token_refused_before_a_waiter_runs_is_not_given_to_it);
    tcase_add_test(tcase, a_metadata_server_that_has_once_answered_is_worth_another_try);
    tcase_add_test(tcase, a_metadata_server_that_stays_silent_means_no_credentials);
    tcase_add_test(tcase, a_metadata_server_that_is_known_to_exist_is_worth_another_try);
    tcase_add_test(tcase, a_known_metadata_server_needs_only_its_address_or_its_name);
    tcase_add_test(tcase, the_firmware_vouches_only_for_the_usual_metadata_server);
    tcase_add_test(tcase, the_variables_that_name_the_metadata_server_have_an_order);
    tcase_add_test(tcase, a_description_names_the_source_and_no_secret);
    suite_add_tcase(suite, tcase);
    return suite;
}

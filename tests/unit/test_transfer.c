#include "net/http/transfer.h"
#include "task_test.h"

static bool resumed;

static void resume_once(CURL *easy, curl_lock_data data, curl_lock_access access, void *transfer)
{
    if (data != CURL_LOCK_DATA_CONNECT || resumed)
        return;
    resumed = true;
    transfer_resume(transfer);
}

/* libcurl locks shared connections as it takes a transfer on, which gives the very moment. */
TASK_TEST(a_transfer_may_be_resumed_before_it_has_a_connection)
{
    struct transfer_thread *thread = transfer_thread_new(1);
    struct transfer transfer = {.easy = curl_easy_init()};
    struct waitq news = {0};
    CURLSH *share = curl_share_init();

    curl_share_setopt(share, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
    curl_share_setopt(share, CURLSHOPT_LOCKFUNC, resume_once);
    curl_share_setopt(share, CURLSHOPT_USERDATA, &transfer);
    curl_easy_setopt(transfer.easy, CURLOPT_SHARE, share);
    curl_easy_setopt(transfer.easy, CURLOPT_URL, "http://localhost/");
    curl_easy_setopt(transfer.easy, CURLOPT_PROXY, "");
    curl_easy_setopt(transfer.easy, CURLOPT_UNIX_SOCKET_PATH, "/dev/null/socket");
    transfer_start(thread, &transfer, &news);
    while (!transfer.done)
        waitq_wait(&news, FOREVER);
    ck_assert(resumed);
    ck_assert_int_eq(transfer.result, CURLE_COULDNT_CONNECT);
    curl_easy_cleanup(transfer.easy);
    curl_share_cleanup(share);
    transfer_thread_free(thread);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("transfer");
    TCase *tcase = tcase_create("transfer");

    tcase_add_test(tcase, a_transfer_may_be_resumed_before_it_has_a_connection);
    suite_add_tcase(suite, tcase);
    return suite;
}

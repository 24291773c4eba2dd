/* Both ends of the control channel, joined by an ioctl of our own in place of the kernel's. */
#include <stdarg.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/commands/control_client.h"
#include "kernel/control/control.h"
#include "suite.h"

static const struct mounted target = {.path = "/", .bucket = "bucket"};
static struct control *control;
static struct caller asker;
static bool daemon_is_old;
static unsigned ioctls;

static int answer(uint64_t handle, struct caller caller, unsigned command,
                  struct control_message *message)
{
    return control_answer(control, &(struct control_asker){caller, NULL, true, handle}, command,
                          message);
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;

    va_start(arguments, request);
    void *buffer = va_arg(arguments, void *);
    va_end(arguments);

    struct control_message message = {0};
    int result = -ENOTTY;

    ioctls++;
    if (request == CONTROL_ASK)
        memcpy(&message, buffer, sizeof message);
    if (!daemon_is_old || request == OLD_STATS_IOCTL)
        result = answer(1, asker, request, &message);
    memcpy(buffer, &message, MAX(result, 0));
    errno = -result;
    return result < 0 ? -1 : 0;
}

static GString *count_up(GString *out, size_t length)
{
    for (size_t i = 0; i < length; i++)
        g_string_append_c(out, (char)(i % 251));
    return out;
}

static bool answer_count(void *arg, const struct control_call *call, GError **error)
{
    size_t length = 1000;

    memcpy(&length, call->arguments, call->length);
    count_up(call->reply, length);
    return true;
}

static bool answer_no(void *arg, const struct control_call *call, GError **error)
{
    g_string_append(call->reply, "half a reply");
    return fail_with(error, EACCES, "not that path");
}

static void set_up(void)
{
    static const struct control_handler handlers[] = {{"count", 1, answer_count},
                                                      {"count", 2, answer_no},
                                                      {STATS_REQUEST, STATS_VERSION, answer_count},
                                                      {0}};

    control = control_new(handlers, NULL);
    asker.uid = getuid();
    daemon_is_old = false;
    ioctls = 0;
}

static void tear_down(void)
{
    control_free(control);
}

static void assert_counts_to(struct control_request request, size_t length)
{
    g_autoptr(GString) reply = control_ask(&target, &request, NULL);
    g_autoptr(GString) expected = count_up(g_string_new(NULL), length);

    ck_assert(reply && g_string_equal(reply, expected));
}

static void assert_fails(struct control_request request, int code, const char *words)
{
    g_autoptr(GError) error = NULL;

    ck_assert_ptr_null(control_ask(&target, &request, &error));
    ck_assert_int_eq(error->code, code);
    ck_assert_msg(strstr(error->message, words), "%s", error->message);
    ck_assert(!control_failure_means_mount(&target, request.name, error));
}

static const struct {
    size_t length;
    unsigned ioctls;
} replies[] = {{0, 1}, {8000, 1}, {8001, 2}, {16000, 2}, {100000, 13}};

START_TEST(a_reply_of_any_length_arrives_whole)
{
    size_t length = replies[_i].length;

    assert_counts_to((struct control_request){"count", 1, &length, sizeof length}, length);
    ck_assert_uint_eq(ioctls, replies[_i].ioctls);
}
END_TEST

START_TEST(a_failure_says_why)
{
    assert_fails((struct control_request){"count", 2}, EACCES, "not that path");
    assert_fails((struct control_request){"count", 3}, EOPNOTSUPP, "version 3 of \"count\"");
    assert_fails((struct control_request){"dance", 1}, EOPNOTSUPP, "\"dance\"");
    assert_fails((struct control_request){"count", 1, "", CONTROL_DATA_SIZE + 1}, E2BIG, "long");
    asker.uid = getuid() + 1;
    assert_fails((struct control_request){"count", 1}, EPERM, "only the user who mounted");
}
END_TEST

START_TEST(an_old_daemon_has_only_its_figures)
{
    daemon_is_old = true;
    assert_counts_to((struct control_request){STATS_REQUEST, STATS_VERSION}, OLD_STATS_SIZE);
    assert_fails((struct control_request){"count", 1}, EOPNOTSUPP, "too old");
}
END_TEST

START_TEST(the_rest_of_a_reply_belongs_to_its_handle)
{
    size_t length = 100000;
    struct control_message message = {.name = "count", .version = 1, .length = sizeof length};
    struct caller stranger = {.uid = getuid() + 1};

    memcpy(message.data, &length, sizeof length);
    ck_assert_int_gt(answer(1, asker, CONTROL_ASK, &message), 0);
    ck_assert_int_eq(answer(2, asker, CONTROL_CONTINUE, &message), -ENODATA);
    ck_assert_int_eq(answer(1, stranger, CONTROL_CONTINUE, &message), -EPERM);
    ck_assert_int_gt(answer(1, asker, CONTROL_CONTINUE, &message), 0);
    control_hang_up(control, 1);
    ck_assert_int_eq(answer(1, asker, CONTROL_CONTINUE, &message), -ENODATA);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("control");
    TCase *tcase = tcase_create("control");

    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_loop_test(tcase, a_reply_of_any_length_arrives_whole, 0, G_N_ELEMENTS(replies));
    tcase_add_test(tcase, a_failure_says_why);
    tcase_add_test(tcase, an_old_daemon_has_only_its_figures);
    tcase_add_test(tcase, the_rest_of_a_reply_belongs_to_its_handle);
    suite_add_tcase(suite, tcase);
    return suite;
}

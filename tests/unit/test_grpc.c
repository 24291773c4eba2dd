/* The client against a server on loopback, whose frames each test writes by hand. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <stdio.h>
#include <unistd.h>

#include "base/sync.h"
#include "net/grpc/grpc.h"
#include "task_test.h"

#define PATIENCE (20 * SECOND)
#define BRIEFLY (20 * MILLISECOND)

static int listener;
static struct grpc_channel *channel;

static void start(struct grpc_config config)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;

    listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, size), 0);
    ck_assert_int_eq(listen(listener, 8), 0);
    getsockname(listener, (struct sockaddr *)&address, &size);

    g_autofree char *url = g_strdup_printf("http://127.0.0.1:%d", ntohs(address.sin_port));

    g_setenv("no_proxy", "*", TRUE);
    config.url = url;
    config.connections = config.connections ?: 1;
    channel = grpc_channel_new(&config);
}

static struct grpc_stream *call(void)
{
    return grpc_stream_open(channel, "/test/Call", NULL);
}

static TASK_FN void finish(struct grpc_stream *stream)
{
    grpc_stream_free(stream);
    grpc_channel_free(channel);
}

/* False if the client closed the connection. */
static TASK_FN bool take(int peer, void *buffer, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = recv(peer, (char *)buffer + done, length - done, MSG_DONTWAIT);

        if (got > 0)
            done += got;
        else if (got < 0 && errno == EAGAIN)
            task_sleep(MILLISECOND);
        else
            return false;
    }
    return true;
}

static void put(int peer, uint8_t type, uint8_t flags, uint8_t id, const void *data, size_t length)
{
    uint8_t header[9] = {length >> 16, length >> 8, length, type, flags, [8] = id};
    struct iovec iov[] = {{header, sizeof header}, {(void *)data, length}};

    ck_assert_int_eq(writev(peer, iov, 2), sizeof header + length);
}

struct frame {
    size_t length;
    uint8_t flags;
    uint8_t data[16 * KIB];
};

/* Skips to the next frame of that type and stream. */
static TASK_FN const struct frame *expect(int peer, uint8_t type, int id)
{
    static struct frame frame;
    uint8_t header[9];

    do {
        ck_assert(take(peer, header, sizeof header));
        frame.length = header[1] << 8 | header[2];
        frame.flags = header[4];
        ck_assert(take(peer, frame.data, frame.length));
    } while (header[3] != type || header[8] != id);
    return &frame;
}

/* Accepts a connection, and reads up to the start of its first call. */
static TASK_FN int accept_call(void)
{
    char preface[NGHTTP2_CLIENT_MAGIC_LEN];
    int peer;

    while ((peer = accept(listener, NULL, NULL)) < 0)
        task_sleep(MILLISECOND);
    setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    ck_assert(take(peer, preface, sizeof preface));
    expect(peer, NGHTTP2_HEADERS, 1);
    put(peer, NGHTTP2_SETTINGS, 0, 0, "", 0);
    put(peer, NGHTTP2_SETTINGS, NGHTTP2_FLAG_ACK, 0, "", 0);
    return peer;
}

/* In HPACK, a literal header is a zero, and then the name and the value after their lengths. */
#define REPLY_HEADERS "\0\7:status\003200\0\14content-type\20application/grpc"
#define STATUS(digit) "\0\13grpc-status\1" #digit
#define put_headers(peer, id, flags, text)                                                         \
    put(peer, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS | (flags), id, text, sizeof(text) - 1)
#define put_trailers(peer, id, text) put_headers(peer, id, NGHTTP2_FLAG_END_STREAM, text)
#define put_data(peer, id, text) put(peer, NGHTTP2_DATA, 0, id, text, sizeof(text) - 1)

static TASK_FN void expect_message(struct grpc_stream *stream, const char *text)
{
    g_autoptr(GBytes) message = NULL;
    g_autoptr(GBytes) expected = g_bytes_new(text, strlen(text));

    ck_assert_int_eq(grpc_receive(stream, &message, PATIENCE), 0);
    ck_assert(g_bytes_equal(message, expected));
}

static TASK_FN void expect_end(struct grpc_stream *stream, enum grpc_code code)
{
    g_autoptr(GBytes) message = NULL;

    ck_assert_int_eq(grpc_receive(stream, &message, PATIENCE), -EPIPE);
    ck_assert_int_eq(grpc_stream_status(stream)->code, code);
}

TASK_TEST(messages_outlast_the_trailers_which_end_our_side_too)
{
    start((struct grpc_config){0});
    struct grpc_stream *stream = call();
    int peer = accept_call();

    put_headers(peer, 1, 0, REPLY_HEADERS);
    put_data(peer, 1, "\0\0");
    put_data(peer, 1, "\0\0\3on");
    put_data(peer, 1, "e\0\0\0\0\0\0\0\0\0\3two");
    put_trailers(peer, 1, STATUS(0));
    ck_assert_int_eq(expect(peer, NGHTTP2_RST_STREAM, 1)->data[3], NGHTTP2_NO_ERROR);
    expect_message(stream, "one");
    expect_message(stream, "");
    expect_message(stream, "two");
    expect_end(stream, GRPC_OK);
    ck_assert_int_eq(grpc_send(stream, NULL, 0, PATIENCE), -EPIPE);
    finish(stream);
}

TASK_TEST(a_cut_message_is_no_success)
{
    for (size_t length = 1; length < 8; length += 5) {
        start((struct grpc_config){0});
        struct grpc_stream *stream = call();
        int peer = accept_call();

        put_headers(peer, 1, 0, REPLY_HEADERS);
        put(peer, NGHTTP2_DATA, 0, 1, "\0\0\0\0\3one", length);
        put_trailers(peer, 1, STATUS(0));
        expect_end(stream, GRPC_INTERNAL);
        finish(stream);
    }
}

TASK_TEST(every_way_to_end_gives_a_status)
{
    start((struct grpc_config){0});
    struct grpc_stream *streams[] = {call(), call(), call(), call(), call(), call()};
    const enum grpc_code codes[] = {GRPC_NOT_FOUND, GRPC_PERMISSION_DENIED,  GRPC_UNAVAILABLE,
                                    GRPC_INTERNAL,  GRPC_RESOURCE_EXHAUSTED, GRPC_UNAVAILABLE};
    int peer = accept_call();

    put_trailers(peer, 1, REPLY_HEADERS STATUS(5));
    put_headers(peer, 3, 0, "\0\7:status\003403");
    put_data(peer, 3, "<html>");
    put(peer, NGHTTP2_RST_STREAM, 0, 5, (uint8_t[]){0, 0, 0, NGHTTP2_REFUSED_STREAM}, 4);
    put_trailers(peer, 7, REPLY_HEADERS);
    put_headers(peer, 9, 0, REPLY_HEADERS);
    put_data(peer, 9, "\0\377\377\377\377");
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++) {
        if (i == G_N_ELEMENTS(streams) - 1)
            close(peer);
        expect_end(streams[i], codes[i]);
        grpc_stream_free(streams[i]);
    }
    grpc_channel_free(channel);
}

TASK_TEST(headers_past_the_limit_end_the_call_for_good)
{
    /* The first is put in HPACK's table, where 0xbe names it again. */
    g_autoptr(GString) block = g_string_new("\100\1x\144");

    g_string_append_printf(block, "%0100d", 0);
    while (block->len < 1000)
        g_string_append_c(block, '\xbe');
    g_string_prepend_len(block, REPLY_HEADERS, sizeof REPLY_HEADERS - 1);
    start((struct grpc_config){0});
    struct grpc_stream *stream = call();

    put(accept_call(), NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, 1, block->str, block->len);
    expect_end(stream, GRPC_RESOURCE_EXHAUSTED);
    ck_assert(grpc_stream_status(stream)->permanent);
    finish(stream);
}

TASK_TEST(a_unary_call_needs_one_message_and_a_good_status)
{
    start((struct grpc_config){0});
    struct grpc_stream *streams[] = {call(), call(), call(), call()};
    const enum grpc_code codes[] = {GRPC_INTERNAL, GRPC_OK, GRPC_INTERNAL, GRPC_NOT_FOUND};
    int peer = accept_call();

    for (int i = 0; i < 4; i++) {
        g_autoptr(GBytes) reply = NULL;

        put_headers(peer, 2 * i + 1, 0, REPLY_HEADERS);
        put(peer, NGHTTP2_DATA, 0, 2 * i + 1, "\0\0\0\0\1a\0\0\0\0\1b", i < 3 ? 6 * i : 6);
        if (i < 3)
            put_trailers(peer, 2 * i + 1, STATUS(0));
        else
            put_trailers(peer, 2 * i + 1, STATUS(5));
        ck_assert_int_eq(grpc_unary(streams[i], "?", 1, &reply, PATIENCE), i == 1 ? 0 : -EPIPE);
        ck_assert_int_eq(reply != NULL, i == 1);
        ck_assert_int_eq(grpc_stream_status(streams[i])->code, codes[i]);
        grpc_stream_free(streams[i]);
    }
    grpc_channel_free(channel);
}

TASK_TEST(goaway_spares_accepted_calls_and_new_ones_go_elsewhere)
{
    start((struct grpc_config){0});
    struct grpc_stream *accepted = call(), *refused = call();
    int peer = accept_call();

    put(peer, NGHTTP2_GOAWAY, 0, 0, "\0\0\0\1\0\0\0\0", 8);
    expect_end(refused, GRPC_UNAVAILABLE);
    grpc_stream_free(refused);

    struct grpc_stream *next = call();

    accept_call();
    put_trailers(peer, 1, REPLY_HEADERS STATUS(0));
    expect_end(accepted, GRPC_OK);
    grpc_stream_free(accepted);
    finish(next);
}

TASK_TEST(a_peer_is_dead_once_it_ignores_a_ping)
{
    start((struct grpc_config){.ping_after = BRIEFLY, .ping_timeout = SECOND / 2});
    struct grpc_stream *stream = call();
    int peer = accept_call();

    put(peer, NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, expect(peer, NGHTTP2_PING, 0)->data, 8);
    expect(peer, NGHTTP2_PING, 0);
    ck_assert_ptr_null(grpc_stream_status(stream));
    expect_end(stream, GRPC_UNAVAILABLE);
    ck_assert_ptr_nonnull(strstr(grpc_stream_status(stream)->message, "ping"));
    finish(stream);
}

TASK_TEST(a_call_that_starved_is_not_retried_on_its_silent_connection)
{
    start((struct grpc_config){0});
    struct grpc_stream *stream = call();
    size_t length;

    expect(accept_call(), NGHTTP2_SETTINGS, 0);
    ck_assert_int_eq(grpc_receive_begin(stream, &length, BRIEFLY), -ETIMEDOUT);
    ck_assert_ptr_null(grpc_stream_status(stream));
    grpc_stream_free(stream);
    stream = call();
    accept_call();
    finish(stream);
}

TASK_TEST(a_connection_that_falls_silent_inside_a_message_is_left_too)
{
    start((struct grpc_config){0});
    struct grpc_stream *stream = call();
    int peer = accept_call();
    char text[3];
    size_t length;

    put_headers(peer, 1, 0, REPLY_HEADERS);
    put_data(peer, 1, "\0\0\0\0\3");
    ck_assert_int_eq(grpc_receive_begin(stream, &length, PATIENCE), 0);
    put_data(peer, 1, "o");
    ck_assert_int_eq(grpc_read(stream, text, sizeof text, BRIEFLY), -ETIMEDOUT);
    grpc_stream_free(stream);
    stream = call();
    accept_call();
    finish(stream);
}

TASK_TEST(streams_are_spread_and_an_idle_connection_closes)
{
    start((struct grpc_config){.connections = 2, .idle_timeout = BRIEFLY});
    struct grpc_stream *first = call();
    int peer = accept_call();
    struct grpc_stream *second = call();

    accept_call();
    grpc_stream_free(first);
    expect(peer, NGHTTP2_GOAWAY, 0);
    ck_assert(!take(peer, &(char){0}, 1));
    ck_assert_ptr_null(grpc_stream_status(second));
    finish(second);
}

static TASK_FN uint32_t next_grant(int peer, int id)
{
    uint32_t grant;

    memcpy(&grant, expect(peer, NGHTTP2_WINDOW_UPDATE, id)->data, sizeof grant);
    return ntohl(grant);
}

TASK_TEST(the_window_covers_only_the_loan_and_the_memory_of_the_reader)
{
    static char memory[MIB];
    size_t length;

    start((struct grpc_config){.buffer_bytes = MIB});
    struct grpc_stream *stream = call();
    int peer = accept_call();

    put_headers(peer, 1, 0, REPLY_HEADERS);
    put_data(peer, 1, "\0\0\40\0\0");
    ck_assert_int_eq(grpc_receive_begin(stream, &length, PATIENCE), 0);
    ck_assert_uint_eq(length, 2 * MIB);
    ck_assert_uint_eq(next_grant(peer, 1), 5 + MIB / 2);
    ck_assert_int_eq(grpc_read(stream, memory, sizeof memory, SECOND / 5), -ETIMEDOUT);
    ck_assert_uint_eq(next_grant(peer, 1), sizeof memory);
    ck_assert_int_eq(grpc_stream_status(stream)->code, GRPC_DEADLINE_EXCEEDED);
    finish(stream);
}

TASK_TEST(chunks_make_one_message_and_freeing_keeps_the_half_close)
{
    start((struct grpc_config){0});
    struct grpc_stream *stream = call();
    int peer = accept_call();
    int file = fileno(tmpfile());
    struct chunk chunks[] = {{"ab", -1, 0, 2}, {NULL, -1, 0, 1}, {NULL, file, 1, 2}};

    ck_assert_int_eq(write(file, "xyz", 3), 3);
    ck_assert_int_eq(grpc_send(stream, chunks, 3, PATIENCE), 0);
    ck_assert_mem_eq(expect(peer, NGHTTP2_DATA, 1)->data, "\0\0\0\0\5ab\0yz", 10);
    grpc_send_end(stream);
    grpc_stream_free(stream);
    ck_assert_int_eq(expect(peer, NGHTTP2_DATA, 1)->flags, NGHTTP2_FLAG_END_STREAM);

    stream = call();
    chunks[2].length++;
    ck_assert_int_eq(grpc_send(stream, chunks, 3, PATIENCE), -EIO);
    finish(stream);
}

static TASK_FN int send_more_than_the_window(void *stream)
{
    return grpc_send(stream, &(struct chunk){.fd = -1, .length = MIB}, 1, FOREVER);
}

TASK_TEST(cancelling_the_sender_ends_the_call_for_the_receiver)
{
    start((struct grpc_config){0});
    struct grpc_stream *stream = call();
    struct task_group group = {0};
    int peer = accept_call();

    task_group_spawn(&group, send_more_than_the_window, stream);
    expect(peer, NGHTTP2_DATA, 1);
    task_group_cancel(&group);
    expect_end(stream, GRPC_CANCELLED);
    ck_assert_int_eq(task_group_join(&group), -ECANCELED);
    expect(peer, NGHTTP2_RST_STREAM, 1);
    finish(stream);
}

TASK_TEST(a_line_break_in_a_header_is_permanent_and_a_closed_port_is_not)
{
    start((struct grpc_config){0});
    close(listener);
    struct grpc_stream *stream =
        grpc_stream_open(channel, "/test/Call", (const char *[]){"name", "a\r\nb", NULL});

    ck_assert(grpc_stream_status(stream)->permanent);
    grpc_stream_free(stream);
    stream = call();
    expect_end(stream, GRPC_UNAVAILABLE);
    ck_assert(!grpc_stream_status(stream)->permanent);
    finish(stream);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("grpc");
    TCase *tcase = tcase_create("grpc");

    tcase_add_test(tcase, messages_outlast_the_trailers_which_end_our_side_too);
    tcase_add_test(tcase, a_cut_message_is_no_success);
    tcase_add_test(tcase, every_way_to_end_gives_a_status);
    tcase_add_test(tcase, headers_past_the_limit_end_the_call_for_good);
    tcase_add_test(tcase, a_unary_call_needs_one_message_and_a_good_status);
    tcase_add_test(tcase, goaway_spares_accepted_calls_and_new_ones_go_elsewhere);
    tcase_add_test(tcase, a_peer_is_dead_once_it_ignores_a_ping);
    tcase_add_test(tcase, a_call_that_starved_is_not_retried_on_its_silent_connection);
    tcase_add_test(tcase, a_connection_that_falls_silent_inside_a_message_is_left_too);
    tcase_add_test(tcase, streams_are_spread_and_an_idle_connection_closes);
    tcase_add_test(tcase, the_window_covers_only_the_loan_and_the_memory_of_the_reader);
    tcase_add_test(tcase, chunks_make_one_message_and_freeing_keeps_the_half_close);
    tcase_add_test(tcase, cancelling_the_sender_ends_the_call_for_the_receiver);
    tcase_add_test(tcase, a_line_break_in_a_header_is_permanent_and_a_closed_port_is_not);
    suite_add_tcase(suite, tcase);
    return suite;
}

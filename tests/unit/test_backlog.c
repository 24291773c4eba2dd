/* The order in which the backlog sends changes. The journal is real; the sending is the test's.
 *
 * A change is written "-name" for a removal, "+name/" for a directory and "from>to" for a move. */
#include <errno.h>

#include "fs/write_back/backlog_state.h"
#include "scratch.h"
#include "task_test.h"

#define MOST_AT_ONCE 4

struct flight {
    struct waitq landed;
    int result;
};

static struct fs fs;
static GHashTable *flights; /* from a change, as it is written, to its struct flight */

static char *text_of(const struct change *change)
{
    if (change->from)
        return g_strconcat(change->from, ">", change->name, NULL);
    return g_strconcat(change->kind == CHANGE_MKDIR ? "+" : "-", change->name, NULL);
}

int change_send(struct store *store, const struct attempt *attempt, struct object **made)
{
    g_autofree char *text = text_of(attempt->change);
    struct flight flight = {0};

    ck_assert_msg(g_hash_table_insert(flights, text, &flight), "%s is sent twice at once", text);
    int result = waitq_wait(&flight.landed, FOREVER) ?: flight.result;

    g_hash_table_remove(flights, text);
    return result;
}

int change_confirm(struct store *store, const struct change *change, struct object **made)
{
    ck_abort_msg("only a change with content is confirmed");
}

static TASK_FN void open_journal(void)
{
    struct journal_config config = {
        .dir = "journal", .endpoint = "http://127.0.0.1:1", .bucket = "bucket", .prefix = ""};

    fs = (struct fs){.config = {.cache_bytes = MIB, .backlog_bytes = MIB}};
    fs.root = node_new_root(&fs);
    flights = g_hash_table_new(g_str_hash, g_str_equal);
    ck_assert(fs_open_journal(&fs, &config, 2 * MOST_AT_ONCE, NULL));
}

static TASK_FN void mount(void)
{
    open_journal();
    ck_assert(fs_replay_journal(&fs, NULL));
}

/* What has not been sent stays in the journal. */
static TASK_FN void unmount(void)
{
    task_group_cancel(&fs.chores);
    task_group_join(&fs.chores);
    backlog_free(&fs);
    node_free_all(&fs);
    unreported_errors_clear(&fs.unreported);
    g_hash_table_unref(flights);
}

static TASK_FN void add_one(const char *text, struct node *node, struct queued_change *held)
{
    g_auto(GStrv) names = g_strsplit(text, ">", 2);
    struct change change = {.kind = CHANGE_MOVE, .from = names[0], .name = names[1]};

    if (!names[1])
        change = (struct change){.kind = *text == '+' ? CHANGE_MKDIR : CHANGE_DELETE,
                                 .name = names[0] + 1};
    ck_assert_int_eq(backlog_add(&fs, &(struct queued_change){&change, .node = node}, held), 0);
    let_others_run();
}

static TASK_FN void add(const char *changes)
{
    g_auto(GStrv) texts = g_strsplit(changes, " ", -1);

    for (char **text = texts; *text; text++)
        add_one(*text, NULL, NULL);
}

static bool is_sending_just(const char *changes)
{
    g_auto(GStrv) texts = g_strsplit(changes, " ", -1);

    for (char **text = texts; *text; text++) {
        if (!g_hash_table_contains(flights, *text))
            return false;
    }
    return g_hash_table_size(flights) == g_strv_length(texts);
}

static TASK_FN void land_as(const char *text, int result)
{
    struct flight *flight = g_hash_table_lookup(flights, text);

    ck_assert_msg(flight, "%s is not being sent", text);
    flight->result = result;
    waitq_wake_all(&flight->landed);
    ck_assert_int_eq(backlog_await_progress(fs.backlog, FOREVER), 0);
    let_others_run();
}

static TASK_FN void land(const char *text)
{
    land_as(text, 0);
}

/* Changes in the order of their making, and then what is sent side by side, round after round. */
static const char *const schedules[][6] = {
    {"-a -b +c/", "-a -b +c/"},
    {"-a b>a -a", "-a", "b>a", "-a"},
    /* A file and a directory of one name. */
    {"-a +a/ x>a", "-a", "+a/", "x>a"},
    {"-a -b a>b", "-a -b", "a>b"},
    {"a>b -a -b -c", "a>b -c", "-a -b"},
    {"a>t b>a t>b", "a>t", "b>a", "t>b"},
    {"+d/ +d/e/ x>d/e/f y>d/g -dd", "+d/ -dd", "+d/e/ y>d/g", "x>d/e/f"},
    {"-d +d/ x>d/f", "-d", "+d/", "x>d/f"},
};

static TASK_FN void follow(const char *const *rounds)
{
    for (; *rounds; rounds++) {
        g_auto(GStrv) texts = g_strsplit(*rounds, " ", -1);

        ck_assert_msg(is_sending_just(*rounds), "the next round is not %s", *rounds);
        for (char **text = texts; *text; text++)
            land(*text);
    }
    ck_assert_uint_eq(fs.backlog->all.length, 0);
}

TASK_TEST(changes_go_side_by_side_but_in_order_for_a_name_and_after_their_directory)
{
    mount();
    for (size_t i = 0; i < G_N_ELEMENTS(schedules); i++) {
        add(schedules[i][0]);
        follow(&schedules[i][1]);
    }
    unmount();
}

static TASK_FN int replay(void *unused)
{
    return fs_replay_journal(&fs, NULL) ? 0 : -EIO;
}

TASK_TEST(a_replay_keeps_the_same_order)
{
    for (size_t i = 0; i < G_N_ELEMENTS(schedules); i++) {
        struct task_group replaying = {0};

        mount();
        add(schedules[i][0]);
        unmount();
        open_journal();
        task_group_spawn(&replaying, replay, NULL);
        let_others_run();
        follow(&schedules[i][1]);
        ck_assert_int_eq(task_group_join(&replaying), 0);
        unmount();
    }
}

TASK_TEST(a_move_waits_for_both_of_its_names)
{
    const char *const orders[][2] = {{"-a", "-b"}, {"-b", "-a"}};

    mount();
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
        add("-a -b a>b");
        land(orders[i][0]);
        ck_assert(is_sending_just(orders[i][1]));
        land(orders[i][1]);
        land("a>b");
    }
    unmount();
}

TASK_TEST(only_so_many_are_sent_at_once_and_one_that_waits_takes_no_place)
{
    mount();
    add("-a x>a y>a -b -c -d -e");
    ck_assert(is_sending_just("-a -b -c -d"));
    land("-b");
    ck_assert(is_sending_just("-a -c -d -e"));
    unmount();
}

TASK_TEST(a_change_that_fails_lets_the_next_go)
{
    mount();
    add("-a b>a");
    land_as("-a", -ESTALE);
    ck_assert(is_sending_just("b>a"));
    unmount();
}

/* Adds "+d/" for a node, which makes it wait a little for amendments, and takes hold of it. */
static TASK_FN struct node *add_and_hold(struct queued_change **held)
{
    struct node *node = node_make(fs.root, "d", NODE_DIR, NULL);

    /* On a slow machine the little while could pass, were it not for this. */
    add("-d");
    add_one("+d/", node, NULL);
    ck_assert_int_eq(backlog_hold(node, AMEND_IN_PLACE, held), 0);
    ck_assert_ptr_nonnull(*held);
    add("x>d/f");
    backlog_hurry(fs.backlog, *held);
    land("-d");
    ck_assert(is_sending_just(""));
    return node;
}

TASK_TEST(a_held_change_stays_with_its_followers_until_it_is_let_go)
{
    struct queued_change *held;

    mount();
    struct node *node = add_and_hold(&held);

    ck_assert(node->queued);
    backlog_let_go(&fs, held);
    let_others_run();
    follow((const char *const[]){"+d/", "x>d/f", NULL});
    ck_assert(!node->queued);
    unmount();
}

TASK_TEST(an_amended_change_is_sent_once_and_still_before_its_followers)
{
    struct queued_change *held;

    mount();
    struct node *node = add_and_hold(&held);

    add_one("+d/", node, held);
    follow((const char *const[]){"+d/", "x>d/f", NULL});
    unmount();
}

TASK_TEST(a_withdrawn_change_is_never_sent)
{
    struct queued_change *held;

    mount();
    add_and_hold(&held);
    ck_assert_int_eq(backlog_withdraw(&fs, held), 0);
    let_others_run();
    follow((const char *const[]){"x>d/f", NULL});
    unmount();
}

static TASK_FN int await_name(void *name)
{
    return backlog_await_name(&fs, name);
}

static TASK_FN int await_tree(void *prefix)
{
    return backlog_await_tree(&fs, prefix);
}

TASK_TEST(a_wait_for_a_name_covers_all_its_changes_and_its_directory)
{
    struct task_group waiters = {0};

    mount();
    add("-a a>b +d/ -other");
    task_group_spawn(&waiters, await_name, "a");
    task_group_spawn(&waiters, await_name, "d/new");
    land("-a");
    ck_assert_uint_eq(waiters.children.length, 2);
    land("a>b");
    ck_assert_uint_eq(waiters.children.length, 1);
    land("+d/");
    ck_assert_int_eq(task_group_join(&waiters), 0);
    unmount();
}

TASK_TEST(a_wait_for_a_tree_covers_what_leaves_it_but_not_what_comes_later)
{
    struct task_group waiters = {0};

    mount();
    add("-d/e/a d/b>out -dd");
    task_group_spawn(&waiters, await_tree, "d/");
    let_others_run();
    add("-d/later");
    land("-d/e/a");
    ck_assert_uint_eq(waiters.children.length, 1);
    land("d/b>out");
    ck_assert_int_eq(task_group_join(&waiters), 0);
    ck_assert(is_sending_just("-dd -d/later"));
    unmount();
}

TASK_TEST(a_wait_fails_if_the_mount_ends_first)
{
    struct task_group waiters = {0};

    mount();
    add("-a");
    task_group_spawn(&waiters, await_name, "a");
    let_others_run();
    task_group_cancel(&fs.chores);
    ck_assert_int_eq(task_group_join(&waiters), -ECANCELED);
    unmount();
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("backlog");
    TCase *order = tcase_create("order");

    tcase_add_checked_fixture(order, scratch_enter, scratch_leave);
    tcase_add_test(order,
                   changes_go_side_by_side_but_in_order_for_a_name_and_after_their_directory);
    tcase_add_test(order, a_replay_keeps_the_same_order);
    tcase_add_test(order, a_move_waits_for_both_of_its_names);
    tcase_add_test(order, only_so_many_are_sent_at_once_and_one_that_waits_takes_no_place);
    tcase_add_test(order, a_change_that_fails_lets_the_next_go);
    tcase_add_test(order, a_held_change_stays_with_its_followers_until_it_is_let_go);
    tcase_add_test(order, an_amended_change_is_sent_once_and_still_before_its_followers);
    tcase_add_test(order, a_withdrawn_change_is_never_sent);
    tcase_add_test(order, a_wait_for_a_name_covers_all_its_changes_and_its_directory);
    tcase_add_test(order, a_wait_for_a_tree_covers_what_leaves_it_but_not_what_comes_later);
    tcase_add_test(order, a_wait_fails_if_the_mount_ends_first);
    tcase_set_timeout(order, 60);
    suite_add_tcase(suite, order);
    return suite;
}

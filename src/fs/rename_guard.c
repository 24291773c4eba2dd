#include "fs/rename_guard.h"

#include <errno.h>

#include "base/units.h"
#include "store/note.h"
#include "store/scratch.h"

#define RENEWAL (3 * SECOND)
#define LONGEST_SILENCE (10 * SECOND)
#define LONGEST_PAUSE (300 * MILLISECOND)
/* The service may want a second between two changes of a note, which the caller is spared. */
#define RELEASE_PATIENCE (200 * MILLISECOND)
#define NOTE_TEXT "1"

struct post {
    struct store *store;
    char *name;
    struct object *held;
    struct note_watch rival;
};

struct rename_guard {
    struct post posts[2];
    bool released;
    bool gone;
    struct waitq news;
};

static TASK_FN int clear_if_abandoned(struct post *post)
{
    AUTO(object) note = NULL;
    int64_t asked_at = g_get_monotonic_time();
    int result = note_read(post->store, post->name, &note);

    if (note && note_watch_silence(&post->rival, note, asked_at) > LONGEST_SILENCE)
        result = store_delete(post->store, note);
    return result == -ESTALE ? 0 : result;
}

static TASK_FN int claim(void *arg)
{
    struct post *post = arg;
    int result = note_write(post->store, post->name, NOTE_TEXT, &post->held);

    return result == -ESTALE ? clear_if_abandoned(post) : result;
}

static TASK_FN int renew(void *arg)
{
    struct post *post = arg;

    return post->held ? note_write(post->store, post->name, NOTE_TEXT, &post->held) : 0;
}

static TASK_FN int let_go(void *arg)
{
    struct post *post = arg;
    AUTO(object) note = g_steal_pointer(&post->held);

    return note ? store_delete(post->store, note) : 0;
}

static TASK_FN int at_both_posts(struct rename_guard *guard, TASK_FN int (*step)(void *))
{
    struct task_group steps = {0};

    task_group_spawn(&steps, step, &guard->posts[0]);
    task_group_spawn(&steps, step, &guard->posts[1]);
    return task_group_join(&steps);
}

/* Holding one name while waiting for the other could deadlock. */
static TASK_FN int claim_both(struct rename_guard *guard)
{
    for (;;) {
        int result = at_both_posts(guard, claim);

        if (result == 0 && guard->posts[0].held && guard->posts[1].held)
            return 0;
        at_both_posts(guard, let_go);
        result = result ?: task_sleep(g_random_int_range(1, LONGEST_PAUSE));
        if (result < 0)
            return result;
    }
}

static void guard_clear(void *arg)
{
    struct rename_guard *guard = arg;

    g_free(guard->posts[0].name);
    g_free(guard->posts[1].name);
}

static TASK_FN int keep(void *arg)
{
    struct rename_guard *guard = arg;

    while (!guard->released && !task_cancelled())
        if (waitq_wait(&guard->news, RENEWAL) == -ETIMEDOUT)
            at_both_posts(guard, renew);
    at_both_posts(guard, let_go);
    guard->gone = true;
    waitq_wake_all(&guard->news);
    g_rc_box_release_full(guard, guard_clear);
    return 0;
}

int rename_guard_take(struct fs *fs, const char *from, const char *to, struct rename_guard **guard)
{
    store_expect_writing(fs->store, from);
    *guard = g_rc_box_new0(struct rename_guard);
    (*guard)->posts[0] = (struct post){fs->store, note_name(fs->store, "rename", from)};
    (*guard)->posts[1] = (struct post){fs->store, note_name(fs->store, "rename", to)};

    int result = store_can_scratch(fs->store) ? claim_both(*guard) : 0;

    if (result < 0 && result != -EACCES) {
        g_rc_box_release_full(g_steal_pointer(guard), guard_clear);
        return result;
    }
    task_group_spawn(&fs->chores, keep, g_rc_box_acquire(*guard));
    return 0;
}

void rename_guard_release(struct rename_guard *guard)
{
    guard->released = true;
    waitq_wake_all(&guard->news);
    if (!guard->gone)
        waitq_wait(&guard->news, RELEASE_PATIENCE);
    g_rc_box_release_full(guard, guard_clear);
}

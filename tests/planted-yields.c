/* Never built. check-yields must object to everything here whose name begins with "bad", and to
 * nothing else. */
#include <fuse_lowlevel.h>
#include <stdbool.h>
#include <ucontext.h>

#include "base/task.h"

typedef TASK_FN void waiting_fn(void *arg);

struct table {
    TASK_FN void (*marked)(void *arg);
    void (*plain)(void *arg);
    waiting_fn *by_typedef;
};

TASK_FN void waits(void *arg);
void returns_at_once(void *arg);
void takes_plain(void (*fn)(void *));
void takes_anything(int count, ...);

const struct table good_table = {waits, returns_at_once, waits};
const struct table bad_table = {waits, waits};
const struct table bad_designated_table = {.plain = waits};

/* The declaration's mark holds for the definition. */
void waits(void *arg)
{
    task_sleep(0);
}

TASK_FN void good_calls(struct table *table, void *pointer)
{
    __attribute__((cleanup(waits))) int variable;

    table->marked(NULL);
    table->by_typedef(NULL);
    g_clear_pointer(&pointer, waits);
}

bool good_handing_on(struct table *table)
{
    table->marked = table->by_typedef ?: waits;
    table->by_typedef = returns_at_once;
    task_spawn(waits, NULL);
    task_spawn(returns_at_once, NULL);
    return table->marked != NULL && table->by_typedef;
}

void bad_call(void)
{
    task_sleep(0);
}

void bad_switch(ucontext_t *context)
{
    swapcontext(context, context);
}

void bad_call_of_pointer(struct table *table)
{
    (*table->marked)(NULL);
}

void bad_call_of_typedef(struct table *table)
{
    table->by_typedef(NULL);
}

void bad_call_of_copy(struct table *table)
{
    __auto_type copy = table->by_typedef;

    copy(NULL);
}

void bad_call_through_typeof(struct table *table)
{
    __typeof__(waits) *copy = table->marked;

    copy(NULL);
}

void bad_cleanup(void)
{
    __attribute__((cleanup(waits))) int variable;
}

void bad_clearing(void *pointer)
{
    g_clear_pointer(&pointer, waits);
}

TASK_FN void bad_assignment(struct table *table)
{
    table->plain = table->marked;
}

TASK_FN void bad_argument(void)
{
    takes_plain(waits);
}

TASK_FN void bad_variadic_argument(void)
{
    takes_anything(1, waits);
}

TASK_FN void bad_library_callback(GQueue *queue)
{
    g_queue_clear_full(queue, (GDestroyNotify)waits);
}

TASK_FN void bad_offload(void)
{
    task_offload((int (*)(void *))waits, NULL);
}

TASK_FN void *bad_untyped_result(bool choice)
{
    return choice ? waits : NULL;
}

void bad_receiver(void)
{
    void (*takes_marked)(TASK_FN void (*)(void *)) = takes_plain;

    takes_marked(waits);
}

TASK_FN void on_statfs(fuse_req_t request, fuse_ino_t id);

void good_handler(struct fuse_lowlevel_ops *operations)
{
    operations->statfs = on_statfs;
}

void bad_handler(struct fuse_lowlevel_ops *operations)
{
    operations->destroy = waits;
}

void bad_dispatch(struct fuse_session *session)
{
    fuse_session_process_buf(session, NULL);
}

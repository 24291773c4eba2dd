#include "kernel/control/control.h"

#include <unistd.h>

#include "base/error.h"
#include "fs/jobs/jobs.h"

#define MOST_JOBS 16

struct control {
    const struct control_handler *handlers;
    void *arg;
    GHashTable *jobs;   /* by the id of a directory handle */
    GHashTable *unread; /* the id of a directory handle to the GBytes that it has yet to get */
};

struct control *control_new(const struct control_handler *handlers, void *arg)
{
    struct control *control = g_new(struct control, 1);

    *control = (struct control){
        .handlers = handlers,
        .arg = arg,
        .jobs =
            g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)job_abandon),
        .unread = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
                                        (GDestroyNotify)g_bytes_unref),
    };
    return control;
}

void control_free(struct control *control)
{
    g_hash_table_unref(control->jobs);
    g_hash_table_unref(control->unread);
    g_free(control);
}

void control_hang_up(struct control *control, uint64_t handle)
{
    g_hash_table_remove(control->jobs, &handle);
    g_hash_table_remove(control->unread, &handle);
}

void control_end_jobs(struct control *control)
{
    g_hash_table_remove_all(control->jobs);
}

static bool may_ask(struct caller caller)
{
    return caller.uid == 0 || caller.uid == getuid();
}

static TASK_FN bool run_handler(const struct control *control, const char *name, uint32_t version,
                                const struct control_call *call, GError **error)
{
    for (const struct control_handler *handler = control->handlers; handler->name; handler++) {
        if (g_str_equal(handler->name, name) && handler->version == version)
            return handler->answer(control->arg, call, error);
    }
    return fail_with(error, EOPNOTSUPP,
                     "its daemon, gcsfuse " GCSFUSE_VERSION
                     ", does not know version %u of \"%s\"; mount it again with this program",
                     version, name);
}

static bool is_about_a_job(const struct control_message *message)
{
    return message->version == JOB_VERSION &&
           (strncmp(message->name, JOB_REQUEST, sizeof message->name) == 0 ||
            strncmp(message->name, JOB_POLL_REQUEST, sizeof message->name) == 0);
}

static bool start_job(struct control *control, const struct control_asker *asker,
                      const struct control_call *call, GError **error)
{
    g_autoptr(json_t) order = json_loadb(call->arguments, call->length, 0, NULL);

    g_hash_table_remove(control->jobs, &asker->handle);
    if (g_hash_table_size(control->jobs) >= MOST_JOBS)
        return fail_with(error, EBUSY, "its daemon has too many such commands running");

    struct job *job = job_start(asker->dir, asker->caller, order);

    if (job)
        g_hash_table_insert(control->jobs, g_memdup2(&asker->handle, sizeof asker->handle), job);
    return job ||
           fail_with(error, EOPNOTSUPP, "its daemon does not know that; run `gcsfuse reload`");
}

static TASK_FN bool poll_job(struct control *control, uint64_t handle, GString *reply,
                             GError **error)
{
    struct job *job = g_hash_table_lookup(control->jobs, &handle);
    g_autoptr(json_t) news = job ? job_poll(job) : NULL;
    g_autofree char *text = news ? json_dumps(news, JSON_COMPACT) : NULL;

    g_string_append(reply, text ?: "");
    return text || fail_with(error, ESRCH, "its daemon has been replaced");
}

static int give_piece(struct control *control, uint64_t handle, GBytes *unread,
                      struct control_message *message)
{
    size_t size;
    const char *data = g_bytes_get_data(unread, &size);

    message->length = MIN(size, sizeof message->data);
    message->more = size > message->length;
    memcpy(message->data, data, message->length);
    if (message->more)
        g_hash_table_insert(
            control->unread, g_memdup2(&handle, sizeof handle),
            g_bytes_new_from_bytes(unread, message->length, size - message->length));
    else
        g_hash_table_remove(control->unread, &handle);
    return sizeof *message;
}

static TASK_FN int answer_request(struct control *control, const struct control_asker *asker,
                                  struct control_message *message)
{
    if (!memchr(message->name, '\0', sizeof message->name) ||
        message->length > sizeof message->data)
        return -EINVAL;

    struct control_call call = {asker->caller, message->data, message->length, g_string_new(NULL)};
    g_autoptr(GError) error = NULL;

    if (!is_about_a_job(message))
        run_handler(control, message->name, message->version, &call, &error);
    else if (g_str_equal(message->name, JOB_REQUEST))
        start_job(control, asker, &call, &error);
    else
        poll_job(control, asker->handle, call.reply, &error);
    if (error)
        g_string_assign(call.reply, error->message);

    g_autoptr(GBytes) reply = g_string_free_to_bytes(call.reply);

    *message = (struct control_message){.error = error ? error->code : 0};
    return give_piece(control, asker->handle, reply, message);
}

static int continue_reply(struct control *control, uint64_t handle, struct control_message *message)
{
    GBytes *unread = g_hash_table_lookup(control->unread, &handle);

    *message = (struct control_message){0};
    return unread ? give_piece(control, handle, unread, message) : -ENODATA;
}

static TASK_FN int answer_old_stats(struct control *control, const struct control_asker *asker,
                                    struct control_message *message)
{
    *message = (struct control_message){.name = STATS_REQUEST, .version = STATS_VERSION};
    answer_request(control, asker, message);
    if (message->error)
        return -(int)message->error;
    memmove(message, message->data, OLD_STATS_SIZE);
    return OLD_STATS_SIZE;
}

int control_answer(struct control *control, const struct control_asker *asker, unsigned command,
                   struct control_message *message)
{
    bool has_job = g_hash_table_contains(control->jobs, &asker->handle);
    bool is_open_to_all =
        command == CONTROL_ASK ? is_about_a_job(message) : command == CONTROL_CONTINUE && has_job;

    if (command != CONTROL_ASK && command != CONTROL_CONTINUE && command != OLD_STATS_IOCTL)
        return -ENOTTY;
    if (!is_open_to_all && !asker->is_at_root)
        return -ENOTTY;
    if (!is_open_to_all && !may_ask(asker->caller))
        return -EPERM;
    if (command == CONTROL_CONTINUE)
        return continue_reply(control, asker->handle, message);
    return command == CONTROL_ASK ? answer_request(control, asker, message)
                                  : answer_old_stats(control, asker, message);
}

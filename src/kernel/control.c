#include "kernel/control.h"

#include <unistd.h>

#include "base/error.h"

struct control {
    const struct control_handler *handlers;
    void *arg;
    GHashTable *unread; /* the id of a directory handle to the GBytes that it has yet to get */
};

struct control *control_new(const struct control_handler *handlers, void *arg)
{
    struct control *control = g_new(struct control, 1);

    *control = (struct control){
        .handlers = handlers,
        .arg = arg,
        .unread = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
                                        (GDestroyNotify)g_bytes_unref),
    };
    return control;
}

void control_free(struct control *control)
{
    g_hash_table_unref(control->unread);
    g_free(control);
}

void control_hang_up(struct control *control, uint64_t handle)
{
    g_hash_table_remove(control->unread, &handle);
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
        control_hang_up(control, handle);
    return sizeof *message;
}

static TASK_FN int answer_request(struct control *control, uint64_t handle, struct caller caller,
                                  struct control_message *message)
{
    if (!memchr(message->name, '\0', sizeof message->name) ||
        message->length > sizeof message->data)
        return -EINVAL;

    struct control_call call = {caller, message->data, message->length, g_string_new(NULL)};
    g_autoptr(GError) error = NULL;

    if (!run_handler(control, message->name, message->version, &call, &error))
        g_string_assign(call.reply, error->message);

    g_autoptr(GBytes) reply = g_string_free_to_bytes(call.reply);

    *message = (struct control_message){.error = error ? error->code : 0};
    return give_piece(control, handle, reply, message);
}

static int continue_reply(struct control *control, uint64_t handle, struct control_message *message)
{
    GBytes *unread = g_hash_table_lookup(control->unread, &handle);

    *message = (struct control_message){0};
    return unread ? give_piece(control, handle, unread, message) : -ENODATA;
}

static TASK_FN int answer_old_stats(struct control *control, uint64_t handle, struct caller caller,
                                    struct control_message *message)
{
    *message = (struct control_message){.name = STATS_REQUEST, .version = STATS_VERSION};
    answer_request(control, handle, caller, message);
    if (message->error)
        return -(int)message->error;
    memmove(message, message->data, OLD_STATS_SIZE);
    return OLD_STATS_SIZE;
}

int control_answer(struct control *control, uint64_t handle, struct caller caller, unsigned command,
                   struct control_message *message)
{
    if (command != CONTROL_ASK && command != CONTROL_CONTINUE && command != OLD_STATS_IOCTL)
        return -ENOTTY;
    if (!may_ask(caller))
        return -EPERM;
    if (command == CONTROL_CONTINUE)
        return continue_reply(control, handle, message);
    return command == CONTROL_ASK ? answer_request(control, handle, caller, message)
                                  : answer_old_stats(control, handle, caller, message);
}

#include "net/grpc/state.h"

#define DEFAULT_PING_AFTER (30 * SECOND)
#define DEFAULT_PING_TIMEOUT (10 * SECOND)
#define DEFAULT_IDLE_TIMEOUT (2 * MINUTE)

struct grpc_channel *grpc_channel_new(const struct grpc_config *config)
{
    struct grpc_channel *channel = g_new0(struct grpc_channel, 1);

    channel->config = (struct grpc_config){
        .user_agent = g_intern_string(config->user_agent ?: "gcsfuse"),
        .connections = config->connections,
        .ping_after = config->ping_after ?: DEFAULT_PING_AFTER,
        .ping_timeout = config->ping_timeout ?: DEFAULT_PING_TIMEOUT,
        .idle_timeout = config->idle_timeout ?: DEFAULT_IDLE_TIMEOUT,
    };
    channel->credit.total = config->buffer_bytes;
    link_target_init(&channel->target, config->url);
    channel->target.local_address = g_intern_string(config->local_address);
    return channel;
}

void grpc_channel_free(struct grpc_channel *channel)
{
    task_group_cancel(&channel->tasks);
    task_group_join(&channel->tasks);
    link_target_clear(&channel->target);
    g_free(channel);
}

static unsigned load(const struct grpc_connection *connection)
{
    return g_hash_table_size(connection->streams) - connection->abandoned.length;
}

/* A stream beyond the server's limit would wait for others, which may stay open for days. */
static bool has_room(const struct grpc_connection *connection)
{
    return !connection->draining && nghttp2_session_check_request_allowed(connection->session) &&
           g_hash_table_size(connection->streams) <
               nghttp2_session_get_remote_settings(connection->session,
                                                   NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

struct grpc_connection *grpc_channel_pick(struct grpc_channel *channel)
{
    struct grpc_connection *idlest = NULL;
    unsigned usable = 0;

    for (GList *link = channel->connections.head; link; link = link->next) {
        if (!has_room(link->data))
            continue;
        usable++;
        if (!idlest || load(link->data) < load(idlest))
            idlest = link->data;
    }
    if (idlest && (load(idlest) == 0 || usable >= channel->config.connections))
        return idlest;
    return grpc_connection_start(channel);
}

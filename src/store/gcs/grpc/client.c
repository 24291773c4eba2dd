/* Making and freeing a bucket's gRPC client, sized from its connections. */
#include "net/grpc/grpc.h"
#include "store/gcs/grpc/grpc.h"
#include "store/gcs/grpc/read_streams.h"

#define CONNECTIONS 4
/* Leaves most of what the connections can carry to writers. */
#define MOST_READ_STREAMS 128
#define FEWEST_STREAMS 12
#define BUFFER_PER_STREAM (128 * KIB)
/* A write stream that is idle has no task and no buffers. */
#define IDLE_WRITES_PER_STREAM 16
#define CLEANUP_PATIENCE (5 * SECOND)

char *rapid_origin_of(const char *url)
{
    g_autofree char *scheme = NULL;
    g_autofree char *host = NULL;
    int port;

    if (!g_uri_split_network(url, G_URI_FLAGS_NONE, &scheme, &host, &port, NULL))
        return g_strdup(url);
    return g_uri_join(G_URI_FLAGS_NONE, scheme, NULL, host, port, "", NULL, NULL);
}

void rapid_init(struct rapid *rapid, struct api *api, const struct rapid_config *config)
{
    /* Streams take the memory of the HTTP connections that would otherwise carry the data. */
    unsigned streams = CLAMP(config->connections, FEWEST_STREAMS, MOST_READ_STREAMS);
    g_autofree char *url = rapid_origin_of(config->endpoint ?: api->origin);
    struct grpc_config channel = {.url = url,
                                  .user_agent = config->user_agent,
                                  .local_address = config->local_address,
                                  .connections = CLAMP(config->connections, 1, CONNECTIONS),
                                  .buffer_bytes = streams * BUFFER_PER_STREAM};

    *rapid = (struct rapid){
        .api = api,
        .channel = grpc_channel_new(&channel),
        .bucket = g_strconcat("projects/_/buckets/", api->service->bucket, NULL),
        .reads = read_streams_new(streams),
        .finalize = config->finalize,
        .busy_writes.available = MAX(config->connections, FEWEST_STREAMS),
        .idle_writes_max = streams * IDLE_WRITES_PER_STREAM,
    };
}

void rapid_clear(struct rapid *rapid)
{
    struct task_group *cleanups = &rapid->cleanups;

    while (cleanups->children.length > 0 && waitq_wait(&cleanups->changed, CLEANUP_PATIENCE) == 0)
        continue;
    task_group_cancel(cleanups);
    task_group_join(cleanups);
    read_streams_free(rapid->reads);
    grpc_channel_free(rapid->channel);
    g_free(rapid->bucket);
}

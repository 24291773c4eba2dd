#include "kernel/ids/record.h"

#include <unistd.h>

#include "base/log.h"

#define LEAST_GROWTH (256 * KIB)

struct record {
    int files[2];
    const struct connection *connection;
    const struct ids *ids;
    struct node_watcher *watcher;
    struct estate_writer writer;
    uint64_t rewrite_at; /* a length */
    GQueue changed;      /* nodes, with a reference each */
    uv_prepare_t before_sleep;
};

static void empty(int fd)
{
    if (ftruncate(fd, 0) < 0)
        log_warning("Cannot empty the record for a successor: %s.", g_strerror(errno));
}

/* One that has fallen behind would have a successor take lost content for whole. */
static void give_up(struct record *record)
{
    if (estate_sealed_at(record->files[0]) == 0 && estate_sealed_at(record->files[1]) == 0)
        return;
    log_error("Cannot keep the record for a successor: %s. This mount will not outlive a crash.",
              g_strerror(-record->writer.error));
    empty(record->files[0]);
    empty(record->files[1]);
}

static void rewrite(struct record *record)
{
    bool second_is_newer = estate_sealed_at(record->files[1]) > estate_sealed_at(record->files[0]);

    estate_writer_clear(&record->writer);
    estate_begin(&record->writer, record->files[!second_is_newer], false, record->connection,
                 record->ids);
    if (estate_seal(&record->writer) < 0)
        give_up(record);
    empty(record->files[second_is_newer]);
    record->rewrite_at = 2 * record->writer.length + LEAST_GROWTH;
}

void record_flush(struct record *record)
{
    if (!record || (!record->changed.head && record->writer.unwritten->len == 0))
        return;

    while (record->changed.head) {
        AUTO(node) node = g_queue_pop_head(&record->changed);

        estate_add_node(&record->writer, record->ids, node);
    }
    if (estate_write_out(&record->writer) < 0)
        give_up(record);
}

/* Here no operation is half way through a step. */
static void on_turn_of_loop(uv_prepare_t *before_sleep)
{
    struct record *record = before_sleep->data;

    record_flush(record);
    if (record->writer.length > record->rewrite_at)
        rewrite(record);
}

static void on_change(void *record, struct node *node)
{
    record_node(record, node);
}

struct record *record_new(const int files[2], const struct connection *connection,
                          const struct ids *ids, struct node_watcher *watcher)
{
    struct record *record = g_new(struct record, 1);

    *record = (struct record){{files[0], files[1]}, connection, ids, watcher};
    *watcher = (struct node_watcher){on_change, record};
    rewrite(record);
    uv_prepare_init(task_loop(), &record->before_sleep);
    record->before_sleep.data = record;
    uv_prepare_start(&record->before_sleep, on_turn_of_loop);
    return record;
}

void record_free(struct record *record)
{
    if (!record)
        return;
    *record->watcher = (struct node_watcher){0};
    task_close_handle(&record->before_sleep);
    g_queue_clear_full(&record->changed, (GDestroyNotify)node_unref);
    estate_writer_clear(&record->writer);
    g_free(record);
}

void record_node(struct record *record, struct node *node)
{
    if (record)
        g_queue_push_tail(&record->changed, node_ref(node));
}

void record_file(struct record *record, struct handle *handle)
{
    if (!record)
        return;
    record_node(record, fs_node_of_file(handle));
    estate_add_file(&record->writer, handle);
}

void record_dir(struct record *record, struct dir_handle *handle)
{
    if (record)
        estate_add_dir(&record->writer, handle);
}

void record_closing(struct record *record, enum entry_kind kind, uint64_t id)
{
    if (record)
        estate_add(&record->writer, kind, id);
}

#include "read/tables.h"

#include "read/parquet/columns.h"

#define BYTES_PER_CHUNK (sizeof(struct place) + COLUMNS_BYTES_PER_CHUNK)
/* For the object, and for a policy's list of the chunks that it holds. */
#define BYTES_PER_TABLE (32 * KIB)
/* They are searched one by one. */
#define MAX_TABLES 256

struct tables {
    size_t capacity;
    size_t bytes;
    GQueue queue; /* struct table, the latest first */
};

struct tables *tables_new(size_t bytes)
{
    struct tables *tables = g_new0(struct tables, 1);

    tables->capacity = bytes;
    return tables;
}

static size_t bytes_for(const struct layout *layout)
{
    return BYTES_PER_TABLE + layout->count * BYTES_PER_CHUNK;
}

static void forget(struct tables *tables, struct table *table)
{
    g_assert(table->users == 0);
    g_queue_unlink(&tables->queue, &table->link);
    tables->bytes -= bytes_for(table->layout);
    object_unref(table->object);
    g_free(table->columns_read);
    g_free(table->layout);
    g_free(table);
}

void tables_free(struct tables *tables)
{
    for (struct table *table; (table = g_queue_peek_head(&tables->queue));)
        forget(tables, table);
    g_free(tables);
}

static bool has_room(const struct tables *tables, size_t bytes)
{
    return tables->bytes + bytes <= tables->capacity && tables->queue.length < MAX_TABLES;
}

bool tables_reserve(struct tables *tables, size_t bytes)
{
    if (bytes > tables->capacity)
        return false;
    for (GList *link = tables->queue.tail; link && !has_room(tables, bytes);) {
        struct table *table = link->data;

        link = link->prev;
        if (table->users == 0)
            forget(tables, table);
    }
    if (!has_room(tables, bytes))
        return false;
    tables->bytes += bytes;
    return true;
}

void tables_unreserve(struct tables *tables, size_t bytes)
{
    tables->bytes -= bytes;
}

struct table *tables_find(struct tables *tables, struct store *store, const struct object *object)
{
    for (GList *link = tables->queue.head; link; link = link->next) {
        struct table *table = link->data;

        if (table->store == store && table->object->size == object->size &&
            object_same_version(table->object, object) &&
            g_str_equal(table->object->name, object->name)) {
            table->users++;
            return table;
        }
    }
    return NULL;
}

struct table *tables_add(struct tables *tables, struct store *store, const struct object *object,
                         const uint8_t *footer, struct place place)
{
    g_autofree struct layout *layout = layout_parse(footer, place_length(place), place.start,
                                                    tables->capacity / 2 / BYTES_PER_CHUNK);

    if (!layout || !tables_reserve(tables, bytes_for(layout)))
        return NULL;

    struct table *table = g_new(struct table, 1);

    *table = (struct table){
        .store = store,
        .object = object_ref(object),
        .layout = g_steal_pointer(&layout),
        .users = 1,
        .link.data = table,
    };
    g_queue_push_head_link(&tables->queue, &table->link);
    return table;
}

void tables_release(struct table *table)
{
    table->users--;
}

void tables_note_columns(struct tables *tables, struct table *table, const bool *columns_read)
{
    g_free(table->columns_read);
    table->columns_read = g_memdup2(columns_read, table->layout->columns * sizeof *columns_read);
    g_queue_unlink(&tables->queue, &table->link);
    g_queue_push_head_link(&tables->queue, &table->link);
}

const bool *tables_likely_columns(const struct tables *tables, const struct table *table)
{
    for (const GList *link = tables->queue.head; link; link = link->next) {
        const struct table *other = link->data;

        if (other->columns_read && other->layout->schema == table->layout->schema &&
            other->layout->columns == table->layout->columns)
            return other->columns_read;
    }
    return NULL;
}

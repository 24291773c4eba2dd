#include "kernel/ids/id_table.h"

struct row {
    uint64_t id; /* first, so that a row is its own key */
    uint64_t count;
    void *item;
};

struct id_table {
    GHashTable *rows; /* a set, which shrinks as it empties */
};

struct id_table *id_table_new(void)
{
    struct id_table *table = g_new(struct id_table, 1);

    table->rows = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    return table;
}

void id_table_free(struct id_table *table)
{
    g_hash_table_unref(table->rows);
    g_free(table);
}

bool id_table_give(struct id_table *table, uint64_t id, void *item)
{
    struct row *row = g_hash_table_lookup(table->rows, &id);

    if (!row) {
        row = g_new(struct row, 1);
        *row = (struct row){.id = id, .item = item};
        g_hash_table_add(table->rows, row);
    }
    g_assert(row->item == item);
    return ++row->count == 1;
}

void *id_table_find(const struct id_table *table, uint64_t id)
{
    const struct row *row = g_hash_table_lookup(table->rows, &id);

    return row ? row->item : NULL;
}

void *id_table_take_back(struct id_table *table, uint64_t id, uint64_t count)
{
    struct row *row = g_hash_table_lookup(table->rows, &id);

    if (!row)
        return NULL;
    if (count < row->count) {
        row->count -= count;
        return NULL;
    }

    void *item = row->item;

    g_hash_table_remove(table->rows, &id);
    return item;
}

uint64_t id_table_count(const struct id_table *table, uint64_t id)
{
    const struct row *row = g_hash_table_lookup(table->rows, &id);

    return row ? row->count : 0;
}

void id_table_restore(struct id_table *table, uint64_t id, void *item, uint64_t count)
{
    g_hash_table_add(table->rows, g_memdup2(&(struct row){id, count, item}, sizeof(struct row)));
}

GPtrArray *id_table_items(const struct id_table *table)
{
    GPtrArray *items = g_ptr_array_new();
    GHashTableIter each;
    void *row;

    g_hash_table_iter_init(&each, table->rows);
    while (g_hash_table_iter_next(&each, &row, NULL))
        g_ptr_array_add(items, ((struct row *)row)->item);
    return items;
}

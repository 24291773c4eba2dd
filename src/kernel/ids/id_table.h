/* Private to kernel/: what each number that the kernel has been given stands for, and how many
 * times it has been given. The table owns no item. Every operation takes constant time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct id_table;

struct id_table *id_table_new(void);
void id_table_free(struct id_table *table);

/* Counts one more giving of `id`, which may stand for no other item. True if it is the first. */
bool id_table_give(struct id_table *table, uint64_t id, void *item);

/* NULL for an id that was never given, or has been taken back. */
void *id_table_find(const struct id_table *table, uint64_t id);

/* Takes back `count` givings. Returns the item if that leaves none, and otherwise NULL, as it does
 * for an unknown id. */
void *id_table_take_back(struct id_table *table, uint64_t id, uint64_t count);

/* How many givings are outstanding. */
uint64_t id_table_count(const struct id_table *table, uint64_t id);
/* Gives a new id `count` times. */
void id_table_restore(struct id_table *table, uint64_t id, void *item, uint64_t count);
/* A new array of the items. */
GPtrArray *id_table_items(const struct id_table *table);

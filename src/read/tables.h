/* The layouts of the Parquet files that were read last, within a fixed amount of memory. They
 * outlast a close, since readers open a file once for its footer and again for its data. */
#pragma once

#include "read/parquet/layout.h"
#include "store/store.h"

struct tables;

struct table {
    struct store *store;
    struct object *object;
    struct layout *layout;
    bool *columns_read; /* by its latest reader; NULL until there was one */
    unsigned users;
    GList link;
};

struct tables *tables_new(size_t bytes);
/* None may be in use. */
void tables_free(struct tables *tables);

/* Sets memory aside for a footer, by forgetting tables that are not in use. False if it cannot. */
bool tables_reserve(struct tables *tables, size_t bytes);
void tables_unreserve(struct tables *tables, size_t bytes);

/* Each returns a table that is in use until tables_release, or NULL. */
struct table *tables_find(struct tables *tables, struct store *store, const struct object *object);
struct table *tables_add(struct tables *tables, struct store *store, const struct object *object,
                         const uint8_t *footer, struct place place);
void tables_release(struct table *table);

void tables_note_columns(struct tables *tables, struct table *table, const bool *columns_read);
/* The columns that were last read in a file with the same schema, or NULL. */
const bool *tables_likely_columns(const struct tables *tables, const struct table *table);

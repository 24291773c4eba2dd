/* Private to fs/: naming nodes and handles in what is packed for the next process. */
#pragma once

#include "base/pack.h"

/* `revived` maps a serial, as a 64-bit key, to what has it; it is NULL for writing. Gives `item`,
 * or what is read: NULL for the serial 0, and for one that has not been revived. */
static inline void *pack_by_serial(struct pack *pack, GHashTable *revived, void *item,
                                   uint64_t serial)
{
    PACK(pack, serial);
    return pack_reads(pack) ? g_hash_table_lookup(revived, &serial) : item;
}

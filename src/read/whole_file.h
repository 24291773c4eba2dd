/* Carries out what coverage.h decides, for one prefetcher. */
#pragma once

#include "read/read_ahead.h"
#include "read/tally.h"

struct whole_file {
    struct read_ahead *shared;
    struct store *store;
    uint64_t bytes_read;
    bool columnar; /* whatever its name says */
    bool begun;
};

/* Call it after read_ahead_policy. `tally` may be NULL. It may lower `read->share`. */
void whole_file_observe(struct whole_file *whole, struct account *account,
                        const struct object *object, const struct tally *tally,
                        struct policy_read *read);

/* `lease` is filled. */
void whole_file_inspect(struct whole_file *whole, const struct object *object,
                        const struct lease *lease);

void whole_file_close(const struct whole_file *whole, const struct object *object);

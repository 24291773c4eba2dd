/* Notices that readers keep leaving files after their first bytes, as `head` and `file` do, so that
 * no more than those need be fetched. It does no I/O. */
#pragma once

#include <stdint.h>

/* All zeros to begin with. */
struct skim {
    unsigned streak;
    uint64_t length; /* the furthest that any reader of the streak got */
};

/* A reader has got as far as `reached` in a file, and left it. One that is seen to go on may be
 * reported early, as having reached the end. */
void skim_observe(struct skim *skim, uint64_t file_size, uint64_t reached);

/* How much of a file its next reader is expected to want, or 0 if there is no telling. */
uint64_t skim_length(const struct skim *skim, uint64_t file_size);

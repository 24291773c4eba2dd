#include "read/skim.h"

#include <glib.h>
#include <stdbool.h>

#include "base/units.h"

#define CONVINCING_STREAK 3
#define LONGEST_HEAD (256 * KIB)
/* To leave out less would not be worth the risk of a second request. */
#define LEAST_SAVING (128 * KIB)

static bool is_head(uint64_t length, uint64_t file_size)
{
    return length <= MIN(LONGEST_HEAD, file_size / 2) && file_size - length >= LEAST_SAVING;
}

void skim_observe(struct skim *skim, uint64_t file_size, uint64_t reached)
{
    if (reached == 0)
        return;
    if (is_head(reached, file_size))
        *skim = (struct skim){MIN(skim->streak + 1, CONVINCING_STREAK), MAX(skim->length, reached)};
    else if (reached > skim->length)
        *skim = (struct skim){0};
}

uint64_t skim_length(const struct skim *skim, uint64_t file_size)
{
    return skim->streak == CONVINCING_STREAK && is_head(skim->length, file_size) ? skim->length : 0;
}

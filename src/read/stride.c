#include "read/stride.h"

#include "base/pool.h"

#define FIRST_RUNS_AHEAD 2
#define MAX_RUNS_AHEAD 32

static void set_length(struct stride *stride, uint64_t length)
{
    stride->length = MIN(length, (uint64_t)ABS(stride->step));
}

void stride_begin(struct stride *stride, uint64_t offset, int64_t step, uint64_t length)
{
    *stride = (struct stride){.step = step, .latest = offset, .streak = FIRST_RUNS_AHEAD};
    set_length(stride, length);
}

bool stride_expects(const struct stride *stride, uint64_t offset)
{
    return stride->step != 0 && offset == stride->latest + stride->step;
}

void stride_advance(struct stride *stride, uint64_t length, bool missed)
{
    stride->latest += stride->step;
    stride->streak = MIN(stride->streak + 1, MAX_RUNS_AHEAD);
    stride->requested = missed || stride->requested == 0 ? 0 : stride->requested - 1;
    set_length(stride, length);
}

/* False if that run lies outside the file. */
static bool run_ahead(const struct stride *stride, unsigned count, uint64_t file_size,
                      struct extent *run)
{
    /* An offset before the start of the file wraps to one past its end. */
    run->start = stride->latest + count * (uint64_t)stride->step;
    run->end = MIN(run->start + stride->length, file_size);
    return run->start < file_size;
}

bool stride_fetch_ahead(struct stride *stride, uint64_t share, uint64_t file_size,
                        const struct policy_actions *actions)
{
    uint64_t affordable = share / POOL_BLOCK / pool_blocks_for(stride->length);
    struct extent run;

    if (stride->length > POLICY_MAX_RANGE || affordable == 0)
        return false;
    while (stride->requested < MIN(stride->streak, affordable) &&
           run_ahead(stride, stride->requested + 1, file_size, &run) &&
           actions->fetch(actions->arg, run))
        stride->requested++;
    return true;
}

void stride_abandon(struct stride *stride, uint64_t file_size, const struct policy_actions *actions)
{
    struct extent run;

    for (unsigned i = 1; i <= stride->streak && run_ahead(stride, i, file_size, &run); i++)
        actions->drop(actions->arg, run);
    *stride = (struct stride){0};
}

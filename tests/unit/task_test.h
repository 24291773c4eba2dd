/* `TASK_TEST(name) { ... }` is a Check test whose body runs as the main task. */
#pragma once

#include "base/task.h"
#include "suite.h"

#define TASK_TEST(name)                                                                            \
    static TASK_FN void name##_task(void *unused);                                                 \
    START_TEST(name)                                                                               \
    {                                                                                              \
        task_run_main(name##_task, NULL);                                                          \
    }                                                                                              \
    END_TEST                                                                                       \
    static void name##_task(void *unused)

/* Lets every task that is ready run, and those that they wake in turn. */
static inline TASK_FN void let_others_run(void)
{
    for (int turn = 0; turn < 10; turn++)
        task_sleep(0);
}

/* Tells ASan and TSan about stack switches, and ASan about pooled memory. Empty in other builds. */
#pragma once

#include <glib.h>
/* Debian's clang-tidy comes without it. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

/* One stack, as the sanitizer sees it. */
struct fiber {
    const void *stack;
    size_t size;
    void *saved; /* the sanitizer's own state for it */
};

static inline void fiber_init(struct fiber *fiber, const void *stack, size_t size)
{
    *fiber = (struct fiber){.stack = stack, .size = size};
#ifdef __SANITIZE_THREAD__
    fiber->saved = __tsan_create_fiber(0);
#endif
}

/* For the thread's own stack, whose bounds the first `fiber_arrive` learns. */
static inline void fiber_init_current(struct fiber *fiber)
{
    *fiber = (struct fiber){0};
#ifdef __SANITIZE_THREAD__
    fiber->saved = __tsan_get_current_fiber();
#endif
}

static inline void fiber_destroy(struct fiber *fiber G_GNUC_UNUSED)
{
    ASAN_UNPOISON_MEMORY_REGION(fiber->stack, fiber->size);
#ifdef __SANITIZE_THREAD__
    __tsan_destroy_fiber(fiber->saved);
#endif
}

/* Call just before switching stacks. */
static inline void fiber_leave(struct fiber *from G_GNUC_UNUSED, struct fiber *to G_GNUC_UNUSED)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(&from->saved, to->stack, to->size);
#elif defined(__SANITIZE_THREAD__)
    __tsan_switch_to_fiber(to->saved, 0);
#endif
}

/* Call just after switching stacks. `from` may be NULL. */
static inline void fiber_arrive(struct fiber *at G_GNUC_UNUSED, struct fiber *from G_GNUC_UNUSED)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(at->saved, from ? &from->stack : NULL,
                                    from ? &from->size : NULL);
#endif
}

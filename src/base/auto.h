/* GLib's g_autoptr for structs that have no typedef: after DEFINE_AUTO(thing, thing_free),
 * `AUTO(thing) x = ...` declares a `struct thing *` that is freed when it goes out of scope. */
#pragma once

#define DEFINE_AUTO(tag, free_fn)                                                                  \
    static inline __attribute__((unused)) void tag##_auto_free(struct tag **pointer)               \
    {                                                                                              \
        if (*pointer)                                                                              \
            free_fn(*pointer);                                                                     \
    }

#define AUTO(tag) __attribute__((cleanup(tag##_auto_free))) struct tag *

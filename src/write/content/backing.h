/* Something that holds bytes of a draft. It is counted, and the bytes at an offset never change,
 * so two places that name the same backing and offset are known to hold the same bytes. */
#pragma once

enum backing_kind {
    BACKING_BUFFER, /* struct buffer: on this machine */
    BACKING_REMOTE, /* struct remote: in the bucket */
    BACKING_SHED,   /* no more than this: in an unfinished upload, where nothing can read it */
};

/* The first member of the struct that `kind` names. */
struct backing {
    enum backing_kind kind;
    unsigned references;
    void (*destroy)(struct backing *backing); /* must not yield */
};

static inline void backing_ref(struct backing *backing)
{
    backing->references++;
}

static inline void backing_unref(struct backing *backing)
{
    if (--backing->references == 0)
        backing->destroy(backing);
}

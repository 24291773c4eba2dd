/* Notes: small hidden objects by which mounts agree with each other. All that a note says is in its
 * metadata, so one stat reads it. They lie among the objects of scratch.h, and so are collected
 * after a week without a change. */
#pragma once

#include "store/change.h"

/* The name that every mount of the same directory gives to the note of `kind` about `subject`. */
TASK_FN char *note_name(struct store *store, const char *kind, const char *subject);

/* Takes the place of `*note`, or of nothing if that is NULL, and then sets it. The new note always
 * has a new version. -ESTALE if someone else was first. */
TASK_FN int note_write(struct store *store, const char *name, const char *text,
                       struct object **note);

/* Sets `*note` to what has the name now, which may be NULL. */
TASK_FN int note_read(struct store *store, const char *name, struct object **note);

/* "" if it has none. */
const char *note_text(const struct object *note);

/* Tells how long a note has gone without a change, by this machine's clock alone. All zeros has
 * seen nothing. */
struct note_watch {
    struct version version;
    int64_t since;
};

/* `note` is the answer to a request that began at `asked_at`. */
int64_t note_watch_silence(struct note_watch *watch, const struct object *note, int64_t asked_at);

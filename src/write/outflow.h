/* Private to write/: the start of a draft that has gone into an unfinished upload, and what that
 * forbids. upload/by_stream.h does the sending.
 *
 * The draft keeps its own copy of those bytes, so the upload is only a head start: whatever does
 * not suit it abandons it. Once this machine has no room, the copy is **shed**. The upload is then
 * all there is: what does not suit it is refused, and if it fails the draft cannot be committed. */
#pragma once

#include "store/stream.h"
#include "write/content/staging.h"

struct draft;

/* One upload. */
struct stream {
    struct draft *draft; /* NULL once it has been abandoned */
    struct store_stream *upload;
    struct stream_shape shape; /* of the next chunk */
    unsigned chunks_cut;
    char *name;
    struct object *replaces;

    uint64_t begun;   /* chunks have been cut up to here */
    uint64_t arrived; /* the server has everything up to here */
    uint64_t shed;    /* and the draft nothing up to here */
    GQueue chunks;    /* between `arrived` and `begun` */
    struct task_group senders;
    bool finishing; /* a commit has taken it over, so its content is `draft->committing` */
};

/* All zeros is a draft that has sent nothing. */
struct outflow {
    struct stream *stream;
    uint64_t ready;   /* the program seems to have done with everything before this */
    uint64_t written; /* how much of that it wrote since the last commit */
    int failure;      /* what ended the last stream */
    uint8_t losses;   /* streams that the server has lost */
    bool holds_back;  /* no stream is begun before the next commit */
    bool has_shed;
};

/* Makes `upload`, which was opened for `target`, the draft's stream. */
void outflow_begin(struct draft *draft, struct store_stream *upload,
                   const struct store_target *target);

/* Lets go of the stream, if there is one. Unless it was finished, the server is told in the
 * background. */
void outflow_end(struct draft *draft);

/* The same for a stream that has failed. */
void outflow_fail(struct draft *draft, int error);

/* Call one of these just before the content changes from `offset` on. They fail with -ENOSPC if the
 * upload has those bytes and cannot be repeated. A write that is refused ends the upload too, since
 * the file would be published without it. */
int outflow_allow_write(struct draft *draft, uint64_t offset);
int outflow_allow_change(struct draft *draft, uint64_t offset);

/* Call it after the runs have been told. */
void outflow_note_write(struct draft *draft, struct extent written);
/* Call it after the content has been cut. */
void outflow_note_truncation(struct draft *draft);

/* Drops the draft's copy of what has arrived. */
void outflow_shed(struct stream *stream);

/* Has the stream with the largest copy shed it. False if there is none. */
bool outflow_make_room(struct staging *staging);

/* 0, or why a draft that has shed bytes can never be committed. */
int outflow_loss(const struct draft *draft);

/* Go around a commit. */
void outflow_begin_commit(struct draft *draft);
void outflow_end_commit(struct draft *draft);

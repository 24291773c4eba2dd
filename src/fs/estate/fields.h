/* Private to fs/estate/: the parts of an estate that one function both writes and reads. */
#pragma once

#include "base/pack.h"
#include "fs/dir/dir_handle.h"
#include "fs/file/handle.h"

/* What becomes of a file's content. */
enum fate {
    FATE_CLOSED,    /* it has no draft */
    FATE_PACKED,    /* its draft is in the estate */
    FATE_STORED,    /* its object has it all */
    FATE_JOURNALED, /* so will whatever has its name after a replay */
    FATE_LOST,
};

/* What is needed to make a node and give it its place. */
struct node_outline {
    const char *bucket; /* empty unless the mount is dynamic */
    const char *name;
    uint64_t parent; /* 0 for none */
    uint64_t last_dir;
    enum node_kind kind;
    enum fate fate;
    bool is_root;
    bool local;
    bool emptied;
    bool awaits_marker; /* a directory that a replay will make */
};

void pack_outline(struct pack *pack, struct node_outline *outline);
/* Each reads into one that is new. */
void pack_node_fields(struct pack *pack, struct node *node, enum fate fate, bool whole);
void pack_file_fields(struct pack *pack, struct handle *handle);
void pack_dir_fields(struct pack *pack, struct dir_handle *handle, bool whole);

/* Private to kernel/: an estate (fs/estate/estate.h) as a file in memory.
 *
 * After a header come entries, each with a kind, an id and packed content. A later one supersedes
 * an earlier with its kind and id, and one that is empty only does that. */
#pragma once

#include "fs/estate/estate.h"
#include "kernel/ids/ids.h"

/* In the order in which they are taken up. */
enum entry_kind {
    ENTRY_CONNECTION,
    ENTRY_NODE,
    ENTRY_FILE,
    ENTRY_DIR,
    ENTRY_REST,
    ENTRY_CALL,
};

/* What does not change while a mount lasts. */
struct connection {
    char *real_path;   /* of the mount point; NULL if the mount is someone else's to take down */
    GBytes *handshake; /* the kernel's INIT, which it sends only once */
};

struct estate_writer {
    int fd;
    bool whole;
    uint64_t length; /* that has been written out */
    int error;       /* the first, as a negative errno */
    struct pack entry;
    GByteArray *unwritten;
};

/* Empties the file, and adds all that the kernel knows of. */
void estate_begin(struct estate_writer *writer, int fd, bool whole,
                  const struct connection *connection, const struct ids *ids);
void estate_writer_clear(struct estate_writer *writer);

/* Adds an entry with what has been packed into `writer->entry` since the last. */
void estate_add(struct estate_writer *writer, enum entry_kind kind, uint64_t id);
void estate_add_node(struct estate_writer *writer, const struct ids *ids, struct node *node);
void estate_add_file(struct estate_writer *writer, struct handle *handle);
void estate_add_dir(struct estate_writer *writer, struct dir_handle *handle);

/* Each returns `writer->error`. A file counts only once it is sealed, and may grow after that. */
int estate_write_out(struct estate_writer *writer);
int estate_seal(struct estate_writer *writer);

/* When it was sealed, by the monotonic clock; 0 if it was not, or is of another version. */
int64_t estate_sealed_at(int fd);

struct estate_entry {
    enum entry_kind kind;
    uint64_t id;
    const uint8_t *content;
    size_t size;
};

struct estate {
    GMappedFile *file;
    GArray *entries; /* those that count, by kind and id */
};

/* For a file that is sealed. An entry that a crash has cut short is left out. */
bool estate_read(struct estate *estate, int fd, GError **error);
void estate_clear(struct estate *estate);

void pack_connection(struct pack *pack, struct connection *connection);

/* Private to the files of the journal. Its functions may block. */
#pragma once

#include "base/sync.h"
#include "fs/write_back/journal.h"

#define FILE_PREFIX "journal-"
#define CONTENT_PREFIX "content-"
/* Two names and all of an object's metadata fit, however they are escaped. */
#define LINE_LIMIT (128 * KIB)

struct live_line {
    int64_t id;
    GList link;
    char *line;
    struct random_id content;
};

/* Whoever holds `turn` may use the rest, also from the thread pool. */
struct journal {
    char *dir;
    json_t *header;
    struct task_mutex turn;
    int dir_fd;
    int fd;
    uint64_t number; /* of the file in use; 0 if there is none yet */
    uint64_t length;
    uint64_t reserved; /* bytes of it that have a place on the disk */
    bool unsynced;
    GHashTable *lines; /* by id */
    GQueue order;
    uint64_t live_bytes;
    bool misleading; /* the file lacks the end of a change that was made */
};

char *journal_file_path(const struct journal *journal, uint64_t number);

/* These two change only what is in memory. */
void journal_set_line(struct journal *journal, const struct change *change, const char *line);
void journal_drop_line(struct journal *journal, int64_t id);

/* Moves on to a new file, which holds only the live lines. */
int journal_compact(struct journal *journal);

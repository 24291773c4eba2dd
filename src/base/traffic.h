/* Bytes read against bytes downloaded, in all and for the busiest files, in bounded memory. "Read"
 * is what the kernel was given, which includes the kernel's own read-ahead. Main loop only. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define TRAFFIC_FILES 256

struct traffic_range {
    const char *bucket, *name;
    int64_t version;
    uint64_t offset, length;
};

void traffic_count_download(struct traffic_range range);
void traffic_count_read(struct traffic_range range);

/* Downloaded bytes that were then read, each once. */
uint64_t traffic_download_delivered(void);
/* Those that stayed unread until their record had to make room; they may have been read since. */
uint64_t traffic_download_untracked(void);

struct traffic_file {
    char *bucket, *name;
    uint64_t read, downloaded;
    /* If not 0, it took another file's place and may have had up to so many bytes before. */
    uint64_t uncounted;
};

/* At most `count` struct traffic_file, busiest first, which last until the next count. */
GPtrArray *traffic_busiest(unsigned count);

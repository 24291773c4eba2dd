#include "read/cache/space.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/crc32c.h"

#define LEDGER_NAME "usage"
/* A survey stops after the shard that brings it to this many files, and remembers the oldest. As
 * shards are alike, those are among the oldest of the whole cache. */
#define SURVEY_FILES 16384
#define CANDIDATES 2048
#define SURVEYS_PER_CHANGE 2
#define LOCK_PATIENCE (2 * SECOND)
#define LOCK_RETRY 200

/* Never valid after a reboot, so it is in the machine's byte order. */
struct ledger {
    int64_t bytes[CACHE_SHARDS];
    uint32_t counted; /* the shards from this one on may hold more than `bytes` says */
    uint32_t checksum;
};

struct candidate {
    struct segment_name name;
    int64_t used;
};

struct space {
    char *path;
    int64_t cap;
    GSequence *candidates; /* the oldest first */
    unsigned next_shard;
    bool locked_out; /* last time, so this time is not worth a wait */
    char *boot_id;

    /* During a change. */
    int root;
    int ledger_file;
    struct ledger ledger;
};

struct space *space_new(const char *path, int64_t cap)
{
    struct space *space = g_new(struct space, 1);

    *space = (struct space){
        .path = g_strdup(path),
        .cap = cap,
        .candidates = g_sequence_new(g_free),
        .next_shard = g_random_int_range(0, CACHE_SHARDS),
    };
    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &space->boot_id, NULL, NULL))
        space->boot_id = g_strdup("");
    return space;
}

void space_free(struct space *space)
{
    g_sequence_free(space->candidates);
    g_free(space->boot_id);
    g_free(space->path);
    g_free(space);
}

/* A power cut may have kept files but not their entry in the ledger, so a reboot voids it. */
static uint32_t ledger_checksum(const struct space *space)
{
    return crc32c_extend(crc32c_extend(0, space->boot_id, strlen(space->boot_id)), &space->ledger,
                         offsetof(struct ledger, checksum));
}

static int save_ledger(struct space *space)
{
    space->ledger.checksum = ledger_checksum(space);

    ssize_t written = pwrite(space->ledger_file, &space->ledger, sizeof space->ledger, 0);

    if (written < 0)
        return -errno;
    return written == sizeof space->ledger ? 0 : -ENOSPC;
}

/* A mount that is stopped while it has the lock must not stop the others. */
static int lock(struct space *space, int root)
{
    int64_t deadline = g_get_monotonic_time() + (space->locked_out ? 0 : LOCK_PATIENCE);

    while (flock(root, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return -errno;
        space->locked_out = g_get_monotonic_time() >= deadline;
        if (space->locked_out)
            return -EBUSY;
        g_usleep(LOCK_RETRY);
    }
    space->locked_out = false;
    return 0;
}

static int begin_change(struct space *space)
{
    g_auto(descriptor) root = cache_directory_make(space->path);
    int result = root < 0 ? root : lock(space, root);

    if (result < 0)
        return result;
    space->ledger_file =
        openat(root, LEDGER_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (space->ledger_file < 0)
        return -errno;
    if (read(space->ledger_file, &space->ledger, sizeof space->ledger) != sizeof space->ledger ||
        space->ledger.checksum != ledger_checksum(space))
        space->ledger = (struct ledger){0};
    space->root = g_steal_fd(&root);
    return 0;
}

static int end_change(struct space *space, int result)
{
    save_ledger(space);
    close(space->ledger_file);
    close(space->root);
    return result;
}

struct file_usage {
    int64_t bytes;
    int64_t used;
    bool pinned;
};

/* Zeros unless it is a file. */
static struct file_usage usage_of(int directory, const char *path)
{
    struct stat file;

    if (fstatat(directory, path, &file, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(file.st_mode))
        return (struct file_usage){0};
    return (struct file_usage){
        .bytes = file.st_blocks * S_BLKSIZE,
        .pinned = file.st_mode & SEGMENT_PINNED,
        .used = file.st_mtim.tv_sec * SECOND + file.st_mtim.tv_nsec / 1000,
    };
}

static int compare_use(const void *a, const void *b, void *unused)
{
    const struct candidate *left = a;
    const struct candidate *right = b;

    return (left->used > right->used) - (left->used < right->used);
}

static void consider(struct space *space, unsigned shard, const char *file, int64_t used)
{
    struct candidate *candidate = g_new(struct candidate, 1);

    *candidate = (struct candidate){.name.shard = shard, .used = used};
    g_snprintf(candidate->name.path, sizeof candidate->name.path, "%02x/%s", shard, file);
    g_sequence_insert_sorted(space->candidates, candidate, compare_use, NULL);
    if (g_sequence_get_length(space->candidates) > CANDIDATES)
        g_sequence_remove(g_sequence_iter_prev(g_sequence_get_end_iter(space->candidates)));
}

/* Puts the ledger right about one shard, and returns how many files it has. */
static size_t survey_shard(struct space *space, unsigned shard)
{
    g_autofree char *name = g_strdup_printf("%02x", shard);
    int fd = openat(space->root, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    size_t count = 0;

    if (directory || errno == ENOENT)
        space->ledger.bytes[shard] = 0;
    if (!directory)
        return 0;
    for (const struct dirent *entry; (entry = readdir(directory)); count++) {
        struct file_usage usage = usage_of(fd, entry->d_name);

        space->ledger.bytes[shard] += usage.bytes;
        if (usage.used != 0 && !usage.pinned)
            consider(space, shard, entry->d_name, usage.used);
    }
    closedir(directory);
    return count;
}

static void survey(struct space *space)
{
    size_t files = 0;

    g_sequence_remove_range(g_sequence_get_begin_iter(space->candidates),
                            g_sequence_get_end_iter(space->candidates));
    if (space->ledger.counted < CACHE_SHARDS)
        space->next_shard = space->ledger.counted;
    for (unsigned i = 0; i < CACHE_SHARDS && files < SURVEY_FILES; i++) {
        files += survey_shard(space, space->next_shard);
        space->ledger.counted += space->ledger.counted == space->next_shard;
        space->next_shard = (space->next_shard + 1) % CACHE_SHARDS;
    }
}

static void delete_segment(struct space *space, const struct segment_name *name, int64_t bytes)
{
    if (unlinkat(space->root, name->path, 0) == 0)
        space->ledger.bytes[name->shard] -= bytes;
}

static void evict_oldest(struct space *space)
{
    GSequenceIter *first = g_sequence_get_begin_iter(space->candidates);
    const struct candidate *candidate = g_sequence_get(first);
    struct file_usage usage = usage_of(space->root, candidate->name.path);

    if (usage.used == candidate->used && !usage.pinned)
        delete_segment(space, &candidate->name, usage.bytes);
    g_sequence_remove(first);
}

static int64_t bytes_in_use(const struct ledger *ledger)
{
    int64_t bytes = 0;

    for (unsigned shard = 0; shard < CACHE_SHARDS; shard++)
        bytes += ledger->bytes[shard];
    return bytes;
}

static int make_room(struct space *space, int64_t needed)
{
    if (space->cap == SPACE_UNLIMITED)
        return 0;
    for (unsigned surveys = 0;;) {
        bool known = space->ledger.counted == CACHE_SHARDS;

        if (known && bytes_in_use(&space->ledger) + needed <= space->cap)
            return 0;
        if (known && !g_sequence_is_empty(space->candidates))
            evict_oldest(space);
        else if (surveys++ < SURVEYS_PER_CHANGE)
            survey(space);
        else
            return -EAGAIN;
    }
}

static int store_segment(struct space *space, const struct cache_key *key,
                         const struct stretch *stretch)
{
    struct segment_name name = segment_name_of(key, stretch->offset);
    int64_t *charged = &space->ledger.bytes[name.shard];
    /* The filesystem rounds up, and may need a block to map the others. */
    int64_t needed = (int64_t)(SEGMENT_TABLE_SIZE + stretch->length + 2 * CACHE_BLOCK);
    int result = needed > space->cap ? 0 : make_room(space, needed);

    if (result < 0 || needed > space->cap)
        return result;

    int64_t of_others = *charged - usage_of(space->root, name.path).bytes;

    /* Charged beforehand, so that being killed can only overstate what is in use. */
    *charged += needed;
    result = save_ledger(space);
    if (result == 0)
        result = segment_write(space->root, key, stretch);
    *charged = of_others + usage_of(space->root, name.path).bytes;
    return result;
}

int space_store(struct space *space, const struct cache_key *key, const struct stretch *stretch)
{
    int result = begin_change(space);

    if (result < 0)
        return result;
    for (size_t done = 0; result == 0 && done < stretch->length;) {
        struct stretch part = stretch_in_segment(stretch, done);

        result = store_segment(space, key, &part);
        done += part.length;
        stretch_clear(&part);
    }
    return end_change(space, result);
}

int space_remove(struct space *space, const struct cache_key *key, uint64_t size)
{
    /* This must not wait for the lock or need space. The next survey corrects the ledger. */
    g_auto(descriptor) root = cache_directory_open(space->path);

    for (uint64_t offset = 0; root >= 0 && offset < size; offset += SEGMENT_SIZE) {
        struct segment_name name = segment_name_of(key, offset);

        unlinkat(root, name.path, 0);
    }
    return MIN(root, 0);
}

int space_trim(struct space *space)
{
    int result = begin_change(space);

    if (result < 0)
        return result;

    struct ledger before = space->ledger;

    result = make_room(space, 0);
    /* Another try cannot help if what is left will not be deleted. */
    if (result < 0 && memcmp(&before, &space->ledger, sizeof before) == 0)
        result = -EDQUOT;
    return end_change(space, result);
}

static void rekey_segment(struct space *space, const struct cache_key *from,
                          const struct cache_key *to, uint64_t offset, uint64_t size)
{
    struct segment_name old = segment_name_of(from, offset);
    struct segment_name new = segment_name_of(to, offset);
    int64_t moved = usage_of(space->root, old.path).bytes;
    int64_t replaced = moved > 0 ? usage_of(space->root, new.path).bytes : 0;

    if (moved > 0 && segment_rekey(space->root, from, to, offset, size) == 0) {
        space->ledger.bytes[old.shard] -= moved;
        space->ledger.bytes[new.shard] += moved - replaced;
    }
}

int space_rekey(struct space *space, const struct cache_key *from, const struct cache_key *to,
                uint64_t size)
{
    int result = begin_change(space);

    if (result < 0)
        return result;
    for (uint64_t offset = 0; offset < size; offset += SEGMENT_SIZE)
        rekey_segment(space, from, to, offset, size);
    return end_change(space, 0);
}

int64_t space_pinned(const char *path)
{
    int64_t bytes = 0;

    for (unsigned shard = 0; shard < CACHE_SHARDS; shard++) {
        g_autofree char *name = g_strdup_printf("%s/%02x", path, shard);
        DIR *directory = opendir(name);

        for (const struct dirent *entry; directory && (entry = readdir(directory));) {
            struct file_usage usage = usage_of(dirfd(directory), entry->d_name);

            bytes += usage.pinned ? usage.bytes : 0;
        }
        if (directory)
            closedir(directory);
    }
    return bytes;
}

#include "read/cache/name_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/crc32c.h"
#include "read/cache/directory.h"
#include "store/object_pack.h"

/* The version of the format is part of the name, so versions never meet. */
#define NAMES_DIRECTORY "gcsfuse-c-names-v1"
#define BLOCKS_KEPT 16
#define LONGEST_FRAME (64 * MIB)
#define DIGEST_LENGTH 64

/* Comes before each block and the index. Little-endian, as is the index's offset at the file's end.
 */
struct frame {
    uint32_t length;
    uint32_t crc32c;
};

struct block_place {
    char *first;
    uint64_t offset;
};

struct name_file {
    char *path;
    int fd;
    char *prefix;
    uint64_t count;
    GArray *index; /* struct block_place */
    struct {
        unsigned number;
        GPtrArray *objects;
    } kept[BLOCKS_KEPT];
};

struct name_writer {
    struct name_file *file;
    char *temporary;
    GByteArray *frame;
    char *last;
    uint64_t length;
    int error;
};

char *name_files_dir(const struct cache *cache, struct store *store, const char *view)
{
    g_autofree char *top = g_path_get_dirname(cache_path(cache));
    g_autofree char *origin = cache_origin_digest(cache, store, view);

    return g_build_filename(top, NAMES_DIRECTORY, origin, NULL);
}

static struct block_place *place_of(const struct name_file *file, unsigned block)
{
    return &g_array_index(file->index, struct block_place, block);
}

static struct name_file *name_file_new(const char *dir, const char *name)
{
    struct name_file *file = g_rc_box_new0(struct name_file);

    file->path = g_build_filename(dir, name, NULL);
    file->fd = -1;
    file->index = g_array_new(FALSE, TRUE, sizeof(struct block_place));
    return file;
}

static void name_file_clear(void *arg)
{
    struct name_file *file = arg;

    for (unsigned i = 0; i < file->index->len; i++)
        g_free(place_of(file, i)->first);
    for (unsigned i = 0; i < BLOCKS_KEPT; i++)
        g_clear_pointer(&file->kept[i].objects, g_ptr_array_unref);
    g_array_unref(file->index);
    descriptor_clear(&file->fd);
    g_free(file->prefix);
    g_free(file->path);
}

struct name_file *name_file_ref(struct name_file *file)
{
    return g_rc_box_acquire(file);
}

void name_file_unref(struct name_file *file)
{
    g_rc_box_release_full(file, name_file_clear);
}

const char *name_file_prefix(const struct name_file *file)
{
    return file->prefix;
}

uint64_t name_file_count(const struct name_file *file)
{
    return file->count;
}

const char *name_file_block_start(const struct name_file *file, uint64_t block)
{
    return block < file->index->len ? place_of(file, block)->first : NULL;
}

static int remove_file(void *path)
{
    return unlink(path);
}

void name_file_delete(const struct name_file *file)
{
    task_offload(remove_file, file->path);
}

static void pack_index(struct pack *pack, struct name_file *file)
{
    pack_owned_text(pack, &file->prefix);
    PACK(pack, file->count);
    g_array_set_size(file->index, (file->count + NAMES_PER_BLOCK - 1) / NAMES_PER_BLOCK);
    for (unsigned i = 0; i < file->index->len; i++) {
        pack_owned_text(pack, &place_of(file, i)->first);
        PACK(pack, place_of(file, i)->offset);
    }
}

struct frame_reading {
    int fd;
    uint64_t offset;
    void *data; /* the caller's to free, also after a failure */
    size_t length;
};

static int read_frame(void *arg)
{
    struct frame_reading *reading = arg;
    struct frame frame;

    if (pread(reading->fd, &frame, sizeof frame, (off_t)reading->offset) != sizeof frame)
        return -EIO;
    reading->length = GUINT32_FROM_LE(frame.length);
    if (reading->length == 0 || reading->length > LONGEST_FRAME)
        return -EIO;
    reading->data = g_malloc(reading->length);

    ssize_t got =
        pread(reading->fd, reading->data, reading->length, (off_t)(reading->offset + sizeof frame));

    return got == (ssize_t)reading->length &&
                   crc32c_extend(0, reading->data, got) == GUINT32_FROM_LE(frame.crc32c)
               ? 0
               : -EIO;
}

static bool load_index(struct name_file *file)
{
    struct frame_reading reading = {file->fd = open(file->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC)};

    if (file->fd < 0 || lseek(file->fd, -(off_t)sizeof reading.offset, SEEK_END) < 0 ||
        read(file->fd, &reading.offset, sizeof reading.offset) < 0)
        return false;
    reading.offset = GUINT64_FROM_LE(reading.offset);

    bool is_sound = read_frame(&reading) == 0;
    g_autofree void *data = reading.data;
    struct pack pack = pack_reading(data, reading.length);

    if (is_sound)
        pack_index(&pack, file);
    return is_sound && !pack.torn && file->prefix;
}

/* Both levels must be this user's own, as the cache's directory must. */
static int check_directories(const char *dir, int (*open_one)(const char *path))
{
    g_autofree char *top = g_path_get_dirname(dir);
    g_auto(descriptor) outer = open_one(top);
    g_auto(descriptor) inner = outer < 0 ? outer : open_one(dir);

    return MIN(inner, 0);
}

struct opening {
    const char *dir;
    GPtrArray *files;
};

static int open_all(void *arg)
{
    const struct opening *opening = arg;
    g_autoptr(GDir) dir = check_directories(opening->dir, cache_directory_open) == 0
                              ? g_dir_open(opening->dir, 0, NULL)
                              : NULL;

    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        AUTO(name_file) file = name_file_new(opening->dir, name);

        if (strlen(name) == DIGEST_LENGTH && load_index(file))
            g_ptr_array_add(opening->files, g_steal_pointer(&file));
    }
    return 0;
}

GPtrArray *name_files_open(const char *dir)
{
    struct opening opening = {dir, g_ptr_array_new_with_free_func((GDestroyNotify)name_file_unref)};

    task_offload(open_all, &opening);
    return opening.files;
}

static TASK_FN GPtrArray *read_block(const struct name_file *file, unsigned number)
{
    struct frame_reading reading = {file->fd, place_of(file, number)->offset};
    int result = task_offload(read_frame, &reading);
    g_autofree void *data = reading.data;
    struct pack pack = pack_reading(data, reading.length);
    g_autoptr(GPtrArray) objects = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref);

    while (result == 0 && pack.left > 0) {
        struct object *object = NULL;

        pack_object(&pack, &object);
        g_ptr_array_add(objects, object);
        result = object && !pack.torn ? 0 : -EIO;
    }
    return result == 0 ? g_steal_pointer(&objects) : NULL;
}

void name_cursor_end(struct name_cursor *cursor)
{
    g_clear_pointer(&cursor->objects, g_ptr_array_unref);
}

static TASK_FN const struct object *enter_block(struct name_cursor *cursor, unsigned number)
{
    struct name_file *file = cursor->file;
    typeof(*file->kept) *kept = &file->kept[number % BLOCKS_KEPT];

    name_cursor_end(cursor);
    cursor->block = number;
    cursor->at = 0;
    if (number >= file->index->len || cursor->error)
        return NULL;
    cursor->objects = kept->objects && kept->number == number ? g_ptr_array_ref(kept->objects)
                                                              : read_block(file, number);
    if (!cursor->objects) {
        cursor->error = -EIO;
        return NULL;
    }
    g_clear_pointer(&kept->objects, g_ptr_array_unref);
    kept->objects = g_ptr_array_ref(cursor->objects);
    kept->number = number;
    return cursor->objects->pdata[0];
}

const struct object *name_cursor_next(struct name_cursor *cursor)
{
    if (!cursor->objects)
        return NULL;
    if (++cursor->at < cursor->objects->len)
        return cursor->objects->pdata[cursor->at];
    return enter_block(cursor, cursor->block + 1);
}

const struct object *name_cursor_seek(struct name_cursor *cursor, const char *name)
{
    unsigned low = 0, high = cursor->file->index->len;

    while (high - low > 1) {
        unsigned middle = low + (high - low) / 2;

        *(g_strcmp0(place_of(cursor->file, middle)->first, name) <= 0 ? &low : &high) = middle;
    }

    const struct object *object = enter_block(cursor, low);

    while (object && strcmp(object->name, name) < 0)
        object = name_cursor_next(cursor);
    return object;
}

static int create_temporary(void *arg)
{
    struct name_writer *writer = arg;
    g_autofree char *dir = g_path_get_dirname(writer->temporary);
    int result = check_directories(dir, cache_directory_make);

    if (result < 0)
        return result;
    writer->file->fd = g_mkstemp_full(writer->temporary, O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return writer->file->fd < 0 ? -errno : 0;
}

struct name_writer *name_writer_new(const char *dir, const char *prefix)
{
    struct name_writer *writer = g_new(struct name_writer, 1);
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, prefix, -1);

    *writer = (struct name_writer){name_file_new(dir, name),
                                   g_build_filename(dir, "new-XXXXXX", NULL), g_byte_array_new()};
    writer->file->prefix = g_strdup(prefix);
    writer->error = task_offload(create_temporary, writer);
    return writer;
}

static int append(struct name_writer *writer, const void *data, size_t length)
{
    ssize_t written = write(writer->file->fd, data, length);

    writer->length += length;
    return written == (ssize_t)length ? 0 : written < 0 ? -errno : -ENOSPC;
}

static int write_frame(void *arg)
{
    struct name_writer *writer = arg;
    const GByteArray *content = writer->frame;
    struct frame frame = {GUINT32_TO_LE(content->len),
                          GUINT32_TO_LE(crc32c_extend(0, content->data, content->len))};

    return append(writer, &frame, sizeof frame) ?: append(writer, content->data, content->len);
}

static TASK_FN void end_frame(struct name_writer *writer)
{
    if (writer->frame->len > 0)
        writer->error = writer->error ?: task_offload(write_frame, writer);
    g_byte_array_set_size(writer->frame, 0);
}

void name_writer_add(struct name_writer *writer, const struct object *object)
{
    struct name_file *file = writer->file;
    struct object *packed = (struct object *)object;

    if (writer->last && strcmp(object->name, writer->last) <= 0)
        return;
    g_free(writer->last);
    writer->last = g_strdup(object->name);
    if (file->count++ % NAMES_PER_BLOCK == 0)
        g_array_append_vals(file->index,
                            &(struct block_place){g_strdup(object->name), writer->length}, 1);
    pack_object(&(struct pack){writer->frame}, &packed);
    if (file->count % NAMES_PER_BLOCK == 0)
        end_frame(writer);
}

static int put_in_place(void *arg)
{
    struct name_writer *writer = arg;
    uint64_t index_offset = GUINT64_TO_LE(writer->length);
    int result = write_frame(writer) ?: append(writer, &index_offset, sizeof index_offset);

    return result ?: rename(writer->temporary, writer->file->path) < 0 ? -errno : 0;
}

int name_writer_end(struct name_writer *writer, struct name_file **file)
{
    end_frame(writer);
    pack_index(&(struct pack){writer->frame}, writer->file);

    int result = writer->error ?: file ? task_offload(put_in_place, writer) : 0;

    if (result == 0 && file)
        *file = name_file_ref(writer->file);
    else
        task_offload(remove_file, writer->temporary);
    name_file_unref(writer->file);
    g_byte_array_unref(writer->frame);
    g_free(writer->temporary);
    g_free(writer->last);
    g_free(writer);
    return result;
}

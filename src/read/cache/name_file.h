/* The objects of one warmed tree, in order of name, in a file beside the disk cache. It is written
 * once and replaced whole. Memory holds an index of it and a few blocks. docs/warming.md has the
 * format. Damage gives -EIO, and never a wrong or missing name. */
#pragma once

#include "read/cache/cache.h"

/* Counted. */
struct name_file;

/* Where those of a store are kept. `view` is empty, or the instant that it shows. */
char *name_files_dir(const struct cache *cache, struct store *store, const char *view);

/* A new array of all there that are sound. */
TASK_FN GPtrArray *name_files_open(const char *dir);

struct name_file *name_file_ref(struct name_file *file);
void name_file_unref(struct name_file *file);
DEFINE_AUTO(name_file, name_file_unref)

/* That of the tree. The file also has the markers of the directories above. */
const char *name_file_prefix(const struct name_file *file);
uint64_t name_file_count(const struct name_file *file);
/* The first name of each block, all but the last of which have NAMES_PER_BLOCK; NULL past the last.
 */
#define NAMES_PER_BLOCK 32
const char *name_file_block_start(const struct name_file *file, uint64_t block);

TASK_FN void name_file_delete(const struct name_file *file);

/* A place in one. The caller keeps the file. */
struct name_cursor {
    struct name_file *file;
    GPtrArray *objects;
    unsigned block, at;
    int error;
};

#define NAME_CURSOR(name, of_file)                                                                 \
    __attribute__((cleanup(name_cursor_end))) struct name_cursor name = {of_file}
void name_cursor_end(struct name_cursor *cursor);

/* These lend an object until the cursor moves again, or give NULL at the end and after an error.
 * The first goes to the first whose name is not before `name`. */
TASK_FN const struct object *name_cursor_seek(struct name_cursor *cursor, const char *name);
TASK_FN const struct object *name_cursor_next(struct name_cursor *cursor);

struct name_writer;

TASK_FN struct name_writer *name_writer_new(const char *dir, const char *prefix);
/* One that is not after the last is left out. */
TASK_FN void name_writer_add(struct name_writer *writer, const struct object *object);
/* Frees the writer. With `file`, puts the result in place of any of that prefix, or returns the
 * disk's errno; with NULL, discards it. */
TASK_FN int name_writer_end(struct name_writer *writer, struct name_file **file);

#include "write/saved/description.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/timestamp.h"
#include "store/scratch.h"

#define FORMAT "gcsfuse-c-saved"
#define VERSION 1
/* A name and all of an object's metadata fit, however they are escaped. */
#define LINE_LIMIT (128 * KIB)
/* What a line usually takes. */
#define HEADER_ROOM (12 * KIB)
#define RANGE_ROOM 100

static const char *const whereabouts_names[WHEREABOUTS_COUNT] = {
    [IN_FILE] = "file", [IN_SPILL] = "spill", [IN_OBJECT] = "object", [IN_PART] = "part",
    [IN_HOLE] = "hole", [IN_GAP] = "gap",     [IN_LOSS] = "lost",
};

const char *whereabouts_name(enum whereabouts where)
{
    return whereabouts_names[where];
}

char *description_path(const char *path)
{
    g_autofree char *dir = g_path_get_dirname(path);
    g_autofree char *base = g_path_get_basename(path);

    return g_strconcat(dir, "/" DESCRIPTION_PREFIX, base, NULL);
}

int description_create(const char *path, size_t ranges)
{
    g_autofree char *own = description_path(path);
    int fd = open(own, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return -errno;
    /* If this fails, so will the writing, or it was not needed. */
    fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, HEADER_ROOM + ranges * RANGE_ROOM);
    return fd;
}

void description_remove(const char *path)
{
    g_autofree char *own = description_path(path);

    unlink(own);
}

/* JSON holds only UTF-8, which a name in the bucket is. A path or an error's text may not be. */
static json_t *encode_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;

    return valid ? json_string(valid) : NULL;
}

static json_t *encode_pairs(char **list)
{
    json_t *json = list ? json_object() : NULL;

    for (char **at = list; at && *at; at += 2)
        json_object_set_new(json, at[0], encode_text(at[1]));
    return json;
}

static json_t *encode_header(const struct saved *saved)
{
    g_autofree char *time = timestamp_format(saved->time);
    g_autofree char *spill = saved->spill_path ? g_strescape(saved->spill_path, NULL) : NULL;

    return json_pack("{si so* so so so so ss sI sI sI so* so* ss*}", FORMAT, VERSION, "endpoint",
                     encode_text(saved->endpoint), "bucket", encode_text(saved->bucket), "prefix",
                     encode_text(saved->prefix), "name", encode_text(saved->name), "reason",
                     encode_text(saved->reason), "time", time, "size", (json_int_t)saved->size,
                     "replaces", (json_int_t)version_to_number(saved->replaces), "replaces_size",
                     (json_int_t)saved->replaces_size, "metadata", encode_pairs(saved->metadata),
                     "properties", encode_pairs(saved->properties), "spill", spill);
}

static json_t *encode_range(const struct saved_range *range)
{
    json_t *json = json_pack("{ss sI sI}", "in", whereabouts_name(range->where), "start",
                             (json_int_t)range->extent.start, "end", (json_int_t)range->extent.end);

    if (range->where == IN_SPILL || range->object)
        json_object_set_new(json, "offset", json_integer((json_int_t)range->offset));
    if (range->object) {
        json_object_set_new(json, "name", encode_text(range->object->name));
        json_object_set_new(json, "version",
                            json_integer(version_to_number(range->object->version)));
    }
    return json;
}

/* Takes `json`. */
static bool put_line(FILE *file, json_t *json)
{
    g_autoptr(json_t) line = json;

    return json_dumpf(line, file, JSON_COMPACT) == 0 && fputc('\n', file) != EOF;
}

int description_write(int fd, const struct saved *saved)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    FILE *file = copy >= 0 ? fdopen(copy, "w") : NULL;

    if (!file)
        return -errno;

    bool written = put_line(file, encode_header(saved));

    SAVED_FOREACH (range, saved)
        written = written && put_line(file, encode_range(range));
    /* Truncating gives back what was set aside and not used. */
    written = written && fflush(file) == 0 && ftruncate(fd, ftello(file)) == 0 && fsync(fd) == 0;

    int result = written ? 0 : -(errno ?: EIO);

    fclose(file);
    return result;
}

static char **decode_pairs(json_t *json)
{
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    const char *key;
    json_t *value;

    json_object_foreach (json, key, value) {
        if (json_is_string(value))
            g_strv_builder_add_many(list, key, json_string_value(value), NULL);
    }
    return json_is_object(json) ? g_strv_builder_end(list) : NULL;
}

static bool is_size(json_int_t number)
{
    return number >= 0 && (uint64_t)number <= STORE_SIZE_MAX;
}

static bool decode_header(struct saved *saved, json_t *json, json_int_t *size)
{
    const char *bucket, *prefix, *name, *reason, *time;
    const char *spill = json_string_at(json, "spill");
    json_int_t replaces, replaces_size;

    if (json_unpack(json, "{ss ss ss ss ss sI sI sI}", "bucket", &bucket, "prefix", &prefix, "name",
                    &name, "reason", &reason, "time", &time, "size", size, "replaces", &replaces,
                    "replaces_size", &replaces_size) < 0)
        return false;
    saved->endpoint = g_strdup(json_string_at(json, "endpoint"));
    saved->bucket = g_strdup(bucket);
    saved->prefix = g_strdup(prefix);
    saved->name = g_strdup(name);
    saved->reason = g_strdup(reason);
    saved->replaces = version_from_number(replaces);
    saved->replaces_size = replaces_size;
    saved->metadata = decode_pairs(json_object_get(json, "metadata"));
    saved->properties = decode_pairs(json_object_get(json, "properties"));
    saved->spill_path = spill ? g_strcompress(spill) : NULL;
    return is_size(*size) && timestamp_parse(time, &saved->time);
}

static enum whereabouts whereabouts_called(const char *name)
{
    enum whereabouts where = IN_FILE;

    while (where < WHEREABOUTS_COUNT && !g_str_equal(name, whereabouts_names[where]))
        where++;
    return where;
}

static bool decode_range(struct saved *saved, json_t *json)
{
    const char *in, *name = NULL;
    json_int_t start, end, offset = 0, version = 0;

    if (json_unpack(json, "{ss sI sI s?I s?s s?I}", "in", &in, "start", &start, "end", &end,
                    "offset", &offset, "name", &name, "version", &version) < 0 ||
        !is_size(end) || !is_size(offset) || start != (json_int_t)saved->size || end <= start)
        return false;

    enum whereabouts where = whereabouts_called(in);
    bool is_remote = where == IN_OBJECT || where == IN_PART;

    /* A part is deleted with the draft, so no file may pass for one. */
    if (where == WHEREABOUTS_COUNT || is_remote != (name != NULL) ||
        (is_remote && offset > start) || (where == IN_PART && !store_is_scratch(name)) ||
        (where == IN_SPILL && !saved->spill_path))
        return false;

    struct object model = {.name = name, .version = version_from_number(version)};
    AUTO(object) object = name ? object_new(&model) : NULL;

    saved_add(saved, (struct saved_range){{start, end}, where, offset, object});
    return true;
}

static json_t *next_line(FILE *file)
{
    g_autofree char *line = g_malloc(LINE_LIMIT);

    return fgets(line, LINE_LIMIT, file) ? json_loads(line, 0, NULL) : NULL;
}

struct saved *description_read(FILE *file, GError **error)
{
    AUTO(saved) saved = saved_new_blank();
    g_autoptr(json_t) header = next_line(file);
    json_int_t version = json_integer_value(json_object_get(header, FORMAT));
    json_int_t size = 0;
    bool is_sound = version == VERSION && decode_header(saved, header, &size);

    while (is_sound && saved->size < (uint64_t)size) {
        g_autoptr(json_t) range = next_line(file);

        is_sound = decode_range(saved, range);
    }
    if (is_sound && saved->size == (uint64_t)size)
        return g_steal_pointer(&saved);
    if (version > VERSION)
        g_set_error(error, GCSFUSE_ERROR, ENOTSUP,
                    "its description has version %lld; use the newer gcsfuse that wrote it",
                    version);
    else
        g_set_error(error, GCSFUSE_ERROR, EBADMSG,
                    "its description is damaged, or is still being written");
    return NULL;
}

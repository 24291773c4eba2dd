#include "write/saved/saved.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "write/saved/description.h"

static void clear_range(void *range)
{
    object_unref(((struct saved_range *)range)->object);
}

struct saved *saved_new_blank(void)
{
    struct saved *saved = g_new0(struct saved, 1);

    saved->ranges = g_array_new(false, false, sizeof(struct saved_range));
    g_array_set_clear_func(saved->ranges, clear_range);
    return saved;
}

struct saved *saved_new(struct store *store, const struct store_target *target, const char *reason)
{
    struct saved *saved = saved_new_blank();
    struct store_place place = store_place(store);

    saved->time = timestamp_now();
    saved->endpoint = g_strdup(place.endpoint);
    saved->bucket = g_strdup(place.bucket);
    saved->prefix = g_strdup(place.prefix);
    saved->name = g_strdup(target->name);
    saved->reason = g_strdup(reason);
    saved->replaces = object_version(target->replaces);
    saved->replaces_size = target->replaces ? target->replaces->size : 0;
    saved->metadata = g_strdupv((char **)target->metadata);
    saved->properties = target->like ? g_strdupv((char **)target->like->properties) : NULL;
    return saved;
}

void saved_free(struct saved *saved)
{
    g_free(saved->path);
    g_free(saved->spill_path);
    g_array_unref(saved->ranges);
    g_free(saved->endpoint);
    g_free(saved->bucket);
    g_free(saved->prefix);
    g_free(saved->name);
    g_free(saved->reason);
    g_strfreev(saved->metadata);
    g_strfreev(saved->properties);
    g_free(saved);
}

static bool continues(const struct saved_range *last, struct saved_range next)
{
    return last->where == next.where && last->object == next.object &&
           last->offset + extent_length(last->extent) == next.offset;
}

void saved_add(struct saved *saved, struct saved_range range)
{
    unsigned count = saved->ranges->len;
    struct saved_range *last =
        count > 0 ? &g_array_index(saved->ranges, struct saved_range, count - 1) : NULL;

    if (extent_length(range.extent) == 0)
        return;
    if (range.where != IN_SPILL && !range.object)
        range.offset = range.extent.start;
    saved->size = range.extent.end;
    if (last && continues(last, range)) {
        last->extent.end = range.extent.end;
        return;
    }
    range.object = range.object ? object_ref(range.object) : NULL;
    g_array_append_val(saved->ranges, range);
}

void saved_clear_ranges(struct saved *saved)
{
    g_array_set_size(saved->ranges, 0);
    saved->size = 0;
}

struct saved_totals saved_totals(const struct saved *saved)
{
    uint64_t bytes[WHEREABOUTS_COUNT] = {0};

    SAVED_FOREACH (range, saved)
        bytes[range->where] += extent_length(range->extent);
    return (struct saved_totals){bytes[IN_FILE] + bytes[IN_SPILL],
                                 bytes[IN_OBJECT] + bytes[IN_PART], bytes[IN_GAP] + bytes[IN_LOSS]};
}

void saved_report(const struct saved *saved)
{
    struct saved_totals totals = saved_totals(saved);
    g_autofree char *quoted = g_shell_quote(saved->path);

    if (totals.in_bucket == 0 && totals.missing == 0 && !saved->spill_path) {
        log_error("Cannot upload %s: %s. Its content is saved in %s. To send it, run: gcsfuse "
                  "recover upload %s",
                  saved->name, saved->reason, saved->path, quoted);
        return;
    }
    log_error("Cannot upload %s: %s. Part of it is saved in %s, which is not a whole copy. Of its "
              "%" PRIu64 " bytes, %" PRIu64 " are on this machine, %" PRIu64
              " are only in the bucket and %" PRIu64 " are missing. %s, run: gcsfuse recover "
              "rebuild%s %s FILE",
              saved->name, saved->reason, saved->path, saved->size, totals.local, totals.in_bucket,
              totals.missing, totals.in_bucket > 0 ? "Within five days" : "To put it together",
              totals.missing > 0 ? " --allow-gaps" : "", quoted);
}

static int describe_file(void *arg)
{
    struct saved *saved = arg;
    struct stat file;

    if (stat(saved->path, &file) < 0)
        return -errno;
    saved_add(saved, (struct saved_range){{0, file.st_size}, IN_FILE});

    int fd = description_create(saved->path, 1);

    if (fd < 0)
        return fd == -EEXIST ? 0 : fd; /* from before a crash */

    int result = description_write(fd, saved);

    close(fd);
    if (result < 0)
        description_remove(saved->path);
    return result;
}

void saved_report_kept(const char *path, struct store *store, const struct store_target *target,
                       const char *reason, bool is_damaged)
{
    AUTO(saved) saved = saved_new(store, target, reason);
    g_autofree char *quoted = g_shell_quote(path);

    saved->path = g_strdup(path);

    bool is_described = !is_damaged && task_offload(describe_file, saved) == 0;

    log_error("Cannot upload %s: %s. Our copy is kept in %s. To send it, run: gcsfuse recover "
              "upload %s%s",
              saved->name, reason, path, quoted, is_described ? "" : " gs://BUCKET/NAME");
}

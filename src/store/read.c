/* What surrounds a back end's read: the limit on bytes a second, and the metrics. */
#include <errno.h>

#include "base/crc32c.h"
#include "base/iov.h"
#include "base/metrics.h"
#include "base/traffic.h"
#include "base/units.h"
#include "store/backend.h"

struct download_meter {
    const char *bucket;
    const struct store_range *range;
    size_t counted;
};

static enum read_type type_of(const struct store_range *range)
{
    return range->random ? READ_TYPE_Random : READ_TYPE_Sequential;
}

static void count_up_to(struct download_meter *meter, size_t filled)
{
    const struct object *object = meter->range->object;

    if (filled <= meter->counted)
        return;
    traffic_count_download(
        (struct traffic_range){meter->bucket, object->name, version_to_number(object->version),
                               meter->range->offset + meter->counted, filled - meter->counted});
    metrics.bytes_downloaded[type_of(meter->range)] += filled - meter->counted;
    meter->counted = filled;
}

static void on_progress(void *arg, size_t filled)
{
    struct download_meter *meter = arg;

    count_up_to(meter, filled);
    if (meter->range->progress)
        meter->range->progress(meter->range->arg, filled);
}

int store_read(struct store *store, const struct store_range *range)
{
    size_t length = iov_length(range->iov, range->count);
    struct download_meter meter = {store_place(store).bucket, range};
    struct store_range metered = *range;

    if (await_rate(&store->downloads, (double)length) < 0)
        return -ECANCELED;
    metered.progress = on_progress;
    metered.arg = &meter;
    metrics.downloads[type_of(range)]++;

    int result = store->operations->read(store, &metered);

    if (result == 0)
        count_up_to(&meter, length);
    metrics.downloads_ended++;
    return result;
}

bool store_checks_ranges(struct store *store)
{
    store->operations->learn(store);
    return capabilities_of(store).checks_ranges;
}

int store_sum(struct store *store, const struct object *object, struct object **summed)
{
    size_t step = CLAMP(object->size / 64, 128 * KIB, 4 * MIB);
    g_autofree void *buffer = g_malloc(step);
    struct object model = *object;

    model.has_crc32c = true;
    model.crc32c = 0;
    for (uint64_t at = 0; at < object->size; at += step) {
        struct iovec iov = {buffer, MIN(step, object->size - at)};
        int result = store_read(store, &(struct store_range){object, at, &iov, 1});

        if (result < 0)
            return result;
        model.crc32c = crc32c_extend(model.crc32c, buffer, iov.iov_len);
    }
    *summed = object_new(&model);
    return 0;
}

/* A bucket in memory, linked in place of the store by the one test program that includes this.
 * Every call yields before and after it acts, and checks what the real server would. */
#pragma once

#include <errno.h>
#include <unistd.h>

#include "base/crc32c.h"
#include "store/append.h"
#include "store/object_size.h"
#include "store/stream.h"
#include "suite.h"

struct stored {
    struct object *object;
    GByteArray *bytes;
};

/* Unlike Cloud Storage's, these take chunks of one size, several at once. */
static const struct stream_shape fake_shape = {384 * KIB, 384 * KIB, .in_flight = 3};

struct store_stream {
    char *name;
    struct object *replaces;
    GByteArray *bytes;
    unsigned in_flight;
};

struct store_appender {
    struct object *object;
};

static struct {
    GHashTable *objects; /* from name to struct stored */
    GRand *random;
    int64_t version;
    uint64_t uploaded;
    uint64_t downloaded;
    unsigned concats;
    unsigned streams;
    unsigned held;            /* scratch objects */
    unsigned failure_percent; /* of changes, other than deletions */
    unsigned streams_to_lose;
    bool denies_concat;
    bool declined; /* set by the first denial */
    bool dead;
    bool appends;
} bucket;

static void stored_free(void *arg)
{
    struct stored *stored = arg;

    object_unref(stored->object);
    g_byte_array_unref(stored->bytes);
    g_free(stored);
}

static void bucket_open(uint32_t seed)
{
    memset(&bucket, 0, sizeof bucket);
    bucket.objects = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, stored_free);
    bucket.random = g_rand_new_with_seed(seed);
}

static void bucket_close(void)
{
    ck_assert_uint_eq(bucket.held, 0);
    g_hash_table_unref(bucket.objects);
    g_rand_free(bucket.random);
}

static struct stored *bucket_find(const struct object *object)
{
    struct stored *stored = g_hash_table_lookup(bucket.objects, object->name);

    return stored && object_same_version(stored->object, object) ? stored : NULL;
}

static struct object *bucket_put(const char *name, GByteArray *bytes)
{
    struct stored *stored = g_new(struct stored, 1);
    struct object model = {.name = name,
                           .size = bytes->len,
                           .version = version_from_number(++bucket.version),
                           .unfinalized = bucket.appends};

    *stored = (struct stored){object_new(&model), g_byte_array_ref(bytes)};
    g_hash_table_replace(bucket.objects, (char *)stored->object->name, stored);
    return object_ref(stored->object);
}

static TASK_FN int travel(void)
{
    for (int turns = g_rand_int_range(bucket.random, 1, 8); turns > 0; turns--)
        if (task_sleep(bucket.dead ? FOREVER : 0) < 0)
            return -ECANCELED;
    return 0;
}

static TASK_FN int begin_change(void)
{
    int result = travel();

    return (unsigned)g_rand_int_range(bucket.random, 0, 100) < bucket.failure_percent ? -EIO
                                                                                      : result;
}

static int publish(const struct store_target *target, GByteArray *bytes, struct object **made)
{
    if (target->replaces ? !bucket_find(target->replaces)
                         : g_hash_table_contains(bucket.objects, target->name))
        return -ESTALE;
    *made = bucket_put(target->name, bytes);
    return 0;
}

static TASK_FN int reply(int result)
{
    travel();
    return result;
}

static TASK_FN int receive(GByteArray *bytes, const struct store_body *body)
{
    size_t start = bytes->len;
    int result = begin_change();

    for (const struct chunk *chunk = body->chunks; chunk < body->chunks + body->count; chunk++) {
        uint8_t *to = g_byte_array_set_size(bytes, bytes->len + chunk->length)->data;

        to += bytes->len - chunk->length;
        if (chunk->data)
            memcpy(to, chunk->data, chunk->length);
        else if (chunk->fd >= 0)
            ck_assert_int_eq(pread(chunk->fd, to, chunk->length, chunk->offset), chunk->length);
        else
            memset(to, 0, chunk->length);
        bucket.uploaded += chunk->length;
    }
    if (bytes->len > start)
        ck_assert_uint_eq(crc32c_extend(0, bytes->data + start, bytes->len - start), body->crc32c);
    return result;
}

int store_upload(struct store *store, const struct store_target *target,
                 const struct store_body *body, struct object **made)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    int result = receive(bytes, body);

    return result < 0 ? result : reply(publish(target, bytes, made));
}

int store_stream_open(struct store *store, const struct store_target *target,
                      struct store_stream **stream)
{
    bucket.streams++;
    *stream = g_new(struct store_stream, 1);
    **stream = (struct store_stream){g_strdup(target->name),
                                     target->replaces ? object_ref(target->replaces) : NULL,
                                     g_byte_array_new()};
    return 0;
}

struct stream_shape store_stream_shape(const struct store_stream *stream, unsigned index)
{
    return fake_shape;
}

int store_stream_send(struct store_stream *stream, struct stream_place place,
                      const struct store_body *body)
{
    g_autoptr(GByteArray) chunk = g_byte_array_new();
    uint64_t offset = place.offset;

    stream->in_flight++;
    ck_assert_uint_le(stream->in_flight, fake_shape.in_flight);

    int result = receive(chunk, body);

    stream->in_flight--;
    if (result < 0)
        return result;
    if (place.is_last)
        ck_assert(fake_shape.in_flight > 1 && chunk->len > 0 && chunk->len <= fake_shape.longest);
    else
        ck_assert_uint_eq(chunk->len, fake_shape.grain);
    g_byte_array_set_size(stream->bytes, MAX(stream->bytes->len, offset + chunk->len));
    memcpy(stream->bytes->data + offset, chunk->data, chunk->len);
    return 0;
}

int store_stream_copy(struct store_stream *stream, struct stream_place place,
                      const struct object *source, uint64_t offset, uint64_t length)
{
    ck_abort_msg("the shape does not offer copies");
}

int store_stream_finish(struct store_stream *stream, const struct store_body *last, pairs metadata,
                        struct object **made)
{
    struct store_target target = {stream->name, stream->replaces, .metadata = metadata};

    ck_assert_uint_eq(stream->in_flight, 0);
    ck_assert_uint_le(chunks_length(last->chunks, last->count), fake_shape.longest);

    int result = receive(stream->bytes, last);

    if (bucket.streams <= bucket.streams_to_lose)
        return -EPIPE;
    return result < 0 ? result : reply(publish(&target, stream->bytes, made));
}

void store_stream_free(struct store_stream *stream)
{
    g_free(stream->name);
    object_unref(stream->replaces);
    g_byte_array_unref(stream->bytes);
    g_free(stream);
}

bool store_can_concat(struct store *store)
{
    return !bucket.declined && !bucket.appends;
}

bool store_suits_concat(const struct store *store, const struct object *object)
{
    return true;
}

static TASK_FN int concat_objects(const struct store_target *target,
                                  const struct object *const *sources, size_t count, bool remove,
                                  struct object **made)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    int result = begin_change();

    for (size_t i = 0; i < count && result == 0; i++) {
        const struct stored *source = bucket_find(sources[i]);

        if (!source)
            return -ESTALE;
        g_byte_array_append(bytes, source->bytes->data, source->bytes->len);
    }
    if (result == 0)
        result = publish(target, bytes, made);
    for (size_t i = 0; i < count && result == 0 && remove; i++)
        g_hash_table_remove(bucket.objects, sources[i]->name);
    return reply(result);
}

int store_concat(struct store *store, const struct store_target *target,
                 const struct object *const *sources, size_t count, bool consume,
                 struct object **made)
{
    ck_assert(count > 0 && count <= STORE_CONCAT_MAX);
    for (size_t i = 0; consume && i < count; i++)
        ck_assert(g_str_has_prefix(sources[i]->name, STORE_SCRATCH_DIR));
    bucket.concats++;
    bucket.declined |= bucket.denies_concat;
    return bucket.declined ? -EACCES : concat_objects(target, sources, count, consume, made);
}

int store_copy(struct store *store, const struct object *source, const struct store_target *target,
               struct object **made)
{
    return concat_objects(target, &source, 1, false, made);
}

int store_move(struct store *store, const struct object *source, const char *name,
               const struct object *replaces, struct object **moved)
{
    return concat_objects(&(struct store_target){name, replaces}, &source, 1, true, moved);
}

int store_delete(struct store *store, const struct object *object)
{
    int result = travel();

    if (result == 0 && bucket_find(object))
        g_hash_table_remove(bucket.objects, object->name);
    return result;
}

void store_expect_writing(struct store *store, const char *name)
{
}

bool store_can_scratch(struct store *store)
{
    return true;
}

char *store_scratch_name(struct store *store)
{
    return g_strdup_printf(STORE_SCRATCH_DIR "/%" G_GINT64_FORMAT, ++bucket.version);
}

void store_hold_scratch(struct store *store)
{
    bucket.held++;
}

void store_release_scratch(struct store *store)
{
    ck_assert_uint_gt(bucket.held--, 0);
}

void store_keep_scratch(struct store *store)
{
}

struct store_place store_place(const struct store *store)
{
    return (struct store_place){NULL, "bucket", ""};
}

int store_read(struct store *store, const struct store_range *range)
{
    int result = (range->await_memory ? range->await_memory(range->memory_arg) : 0) ?: travel();
    const struct stored *stored = bucket_find(range->object);
    size_t filled = 0;

    if (result < 0 || !stored)
        return result < 0 ? result : -ESTALE;
    for (size_t i = 0; i < range->count; filled += range->iov[i++].iov_len)
        memcpy(range->iov[i].iov_base, stored->bytes->data + range->offset + filled,
               range->iov[i].iov_len);
    bucket.downloaded += filled;
    if (range->progress)
        range->progress(range->arg, filled);
    return 0;
}

bool store_can_copy(struct store *store)
{
    return !bucket.appends;
}

bool store_checks_ranges(struct store *store)
{
    return bucket.appends;
}

bool store_can_append(struct store *store)
{
    return bucket.appends;
}

int store_appender_create(struct store *store, const struct store_target *target,
                          struct store_appender **appender)
{
    g_autoptr(GByteArray) nothing = g_byte_array_new();
    struct store_appender made;
    int result = begin_change() ?: publish(target, nothing, &made.object);

    ck_assert_ptr_null(target->replaces);
    if (result == 0)
        *appender = g_memdup2(&made, sizeof made);
    return reply(result);
}

int store_appender_resume(struct store *store, const struct object *object,
                          struct store_appender **appender)
{
    int result = begin_change();
    const struct stored *stored = bucket_find(object);

    if (result < 0 || !stored || stored->bytes->len != object->size)
        return result ?: -ESTALE;
    *appender = g_memdup2(&(struct store_appender){object_ref(object)}, sizeof **appender);
    return 0;
}

/* A failure leaves the first half of the bytes in the object. */
int store_append(struct store_appender *appender, const struct store_body *body)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    int result = receive(bytes, body);
    struct stored *stored = bucket_find(appender->object);
    AUTO(object) before = appender->object;

    ck_assert(stored && stored->bytes->len == before->size);
    g_byte_array_append(stored->bytes, bytes->data, result < 0 ? bytes->len / 2 : bytes->len);
    appender->object = object_at_size(before, stored->bytes->len);
    return reply(result);
}

struct object *store_appender_object(const struct store_appender *appender)
{
    return object_ref(appender->object);
}

int store_appender_finalize(struct store_appender *appender)
{
    return -EOPNOTSUPP;
}

void store_appender_free(struct store_appender *appender)
{
    object_unref(appender->object);
    g_free(appender);
}

int store_stat(struct store *store, const char *name, struct object **object)
{
    int result = travel();
    const struct stored *stored = g_hash_table_lookup(bucket.objects, name);

    if (result < 0 || !stored)
        return result ?: -ENOENT;
    *object = object_at_size(stored->object, stored->bytes->len);
    return 0;
}

int store_patch(struct store *store, const struct object *object, GHashTable *changes,
                struct object **patched)
{
    return -EOPNOTSUPP;
}

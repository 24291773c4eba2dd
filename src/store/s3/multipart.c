/* Multipart uploads, as streams. Each has a note that names it, so that those of a mount that has
 * died can be told from other programs' and aborted. */

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/crc32c.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/units.h"
#include "store/note.h"
#include "store/s3/client.h"
#include "store/scratch.h"

#define MOST_PARTS 10000
/* Doubling after each thousand, the parts reach past the largest object. */
#define FIRST_PART_SIZE (8 * MIB)
#define PARTS_PER_DOUBLING 1000
#define LONGEST_COPIED_PART (256 * MIB)
#define NOTE_SUFFIX ".upload"
#define NOTE_PREFIX "1 "

struct part {
    char *etag;
    struct fingerprint content;
};

struct multipart {
    struct store_stream stream;
    struct s3_creation creation;
    char *id; /* NULL once it is finished */
    bool by_crc32c;
    GArray *parts;
    struct object *note;
    GPtrArray *sources; /* of the parts that were copied from other names */
};

static void part_clear(void *part)
{
    g_free(((struct part *)part)->etag);
}

static TASK_FN int run_part(struct multipart *upload, struct s3_request *request, unsigned index,
                            struct fingerprint content)
{
    if (index >= MOST_PARTS) {
        log_error("%s needs more than %d parts; raise --s3-part-size-mb.", upload->creation.name,
                  MOST_PARTS);
        return -EFBIG;
    }
    g_string_append_printf(request->call.url, "?partNumber=%u", index + 1);
    s3_add_parameter(request->call.url, "uploadId", upload->id);

    int result = s3_run(request);

    if (result < 0 || !request->etag)
        return result ?: -EIO;
    g_array_set_size(upload->parts, MAX(upload->parts->len, index + 1));
    g_array_index(upload->parts, struct part, index) =
        (struct part){g_steal_pointer(&request->etag), content};
    return 0;
}

static TASK_FN int send_part(struct store_stream *stream, struct stream_place place,
                             const struct store_body *body)
{
    struct multipart *upload = (struct multipart *)stream;
    S3_REQUEST(request, upload->creation.s3, "upload", "PUT", upload->creation.name);
    struct fingerprint content = fingerprint_of_body(body);

    request.body = body;
    request.call.if_missing = -EPIPE;

    int result = s3_add_checksum(&request, upload->by_crc32c)
                     ?: run_part(upload, &request, place.index, content);

    metrics.bytes_uploaded += result == 0 ? content.size : 0;
    return result;
}

static TASK_FN int request_copy(struct multipart *upload, unsigned index,
                                const struct object *source, uint64_t offset, uint64_t length,
                                bool is_pinned)
{
    S3_REQUEST(request, upload->creation.s3, "copy to", "PUT", upload->creation.name);
    g_autofree char *range =
        g_strdup_printf("bytes=%" PRIu64 "-%" PRIu64, offset, offset + length - 1);

    s3_add_copy_source(&request, source, is_pinned);
    s3_add_header(request.headers, "x-amz-copy-source-range", length < source->size ? range : NULL);
    request.expects = "CopyPartResult";
    request.copies = length;
    return run_part(upload, &request, index, (struct fingerprint){length});
}

static TASK_FN int copy_part(struct store_stream *stream, struct stream_place place,
                             const struct object *source, uint64_t offset, uint64_t length)
{
    struct multipart *upload = (struct multipart *)stream;

    if (!g_str_equal(source->name, upload->creation.name) && !s3_version_id_of(source) &&
        !g_ptr_array_find(upload->sources, source, NULL))
        g_ptr_array_add(upload->sources, object_ref(source));

    int result = request_copy(upload, place.index, source, offset, length, true);

    /* The completion looks at the source once more. */
    if (result == -ESTALE && s3_may_be_misjudged(source))
        result = s3_check_unchanged(upload->creation.s3, source->name, source)
                     ?: request_copy(upload, place.index, source, offset, length, false);
    return result;
}

/* Also sums the parts up. */
static char *list_parts(struct multipart *upload)
{
    GString *list =
        g_string_new("<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");

    upload->creation.content = (struct fingerprint){.has_crc32c = true};
    for (unsigned i = 0; i < upload->parts->len; i++) {
        const struct part *part = &g_array_index(upload->parts, struct part, i);
        g_autofree char *etag = g_markup_escape_text(part->etag, -1);
        g_autofree char *crc32c = encode_crc32c(part->content.crc32c);

        fingerprint_append(&upload->creation.content, part->content);
        g_string_append_printf(list, "<Part><PartNumber>%u</PartNumber><ETag>%s</ETag>", i + 1,
                               etag);
        if (upload->by_crc32c)
            g_string_append_printf(list, "<ChecksumCRC32C>%s</ChecksumCRC32C>", crc32c);
        g_string_append(list, "</Part>");
    }
    return g_string_free(g_string_append(list, "</CompleteMultipartUpload>"), FALSE);
}

/* Some servers copy a part from whatever has the name, which would mix two versions. */
static TASK_FN int check_sources(const struct multipart *upload)
{
    int result = 0;

    for (unsigned i = 0; i < upload->sources->len && result == 0; i++) {
        const struct object *source = upload->sources->pdata[i];

        result = s3_check_unchanged(upload->creation.s3, source->name, source);
    }
    return result;
}

static TASK_FN int complete(struct multipart *upload, struct object **made)
{
    struct s3_creation *creation = &upload->creation;
    S3_REQUEST(request, creation->s3, "finalize", "POST", creation->name);
    g_autofree char *list = list_parts(upload);
    g_autofree char *crc32c = encode_crc32c(creation->content.crc32c);

    s3_add_parameter(request.call.url, "uploadId", upload->id);
    s3_add_header(request.headers, "x-amz-checksum-crc32c", upload->by_crc32c ? crc32c : NULL);
    s3_add_header(request.headers, "x-amz-checksum-type", upload->by_crc32c ? "FULL_OBJECT" : NULL);
    request.call.body = list;
    request.expects = "CompleteMultipartUploadResult";
    request.copies = creation->content.size;

    int result =
        check_sources(upload)
            ?: s3_create(creation, &request,
                         CONDITION_FINISH | (creation->replaces ? CONDITION_PRESENT : 0), made);

    if (result == 0)
        g_clear_pointer(&upload->id, g_free);
    return result;
}

static TASK_FN int finish(struct store_stream *stream, const struct store_body *last,
                          GHashTable *changes, struct object **made)
{
    struct multipart *upload = (struct multipart *)stream;
    bool is_needed = last->count > 0 || upload->parts->len == 0;

    return (is_needed ? send_part(stream, (struct stream_place){.index = upload->parts->len}, last)
                      : 0)
               ?: complete(upload, made);
}

int s3_abort(struct s3 *s3, const char *name, const char *upload_id)
{
    S3_REQUEST(request, s3, "delete", "DELETE", name);

    s3_add_parameter(request.call.url, "uploadId", upload_id);
    request.call.if_missing = -EPIPE;

    int result = s3_run(&request);

    return result == -EPIPE ? 0 : result;
}

static TASK_FN void multipart_free(struct store_stream *stream)
{
    struct multipart *upload = (struct multipart *)stream;
    struct s3 *s3 = upload->creation.s3;
    int result = upload->id ? s3_abort(s3, upload->creation.name, upload->id) : 0;

    if (upload->note)
        store_release_scratch(&s3->store);
    if (upload->note && result == 0)
        store_delete(&s3->store, upload->note);
    object_unref(upload->note);
    s3_creation_clear(&upload->creation);
    g_array_unref(upload->parts);
    g_ptr_array_unref(upload->sources);
    g_free(upload->id);
    g_free(upload);
}

static TASK_FN void leave_note(struct multipart *upload)
{
    struct store *store = &upload->creation.s3->store;

    store_expect_writing(store, upload->creation.name);
    if (!store_can_scratch(store))
        return;

    g_autofree char *stem = store_scratch_name(store);
    g_autofree char *name = g_strconcat(stem, NOTE_SUFFIX, NULL);
    g_autofree char *text = g_strconcat(NOTE_PREFIX, upload->id, " ", upload->creation.name, NULL);

    if (note_write(store, name, text, &upload->note) == 0)
        store_hold_scratch(store);
}

int s3_collect(struct store *store, const struct object *object)
{
    AUTO(object) note = NULL;
    int result =
        g_str_has_suffix(object->name, NOTE_SUFFIX) ? note_read(store, object->name, &note) : 0;

    if (!note || !g_str_has_prefix(note_text(note), NOTE_PREFIX))
        return result;

    g_auto(GStrv) words = g_strsplit(note_text(note) + strlen(NOTE_PREFIX), " ", 2);

    return g_strv_length(words) == 2 ? s3_abort(s3_of(store), words[1], words[0]) : 0;
}

static TASK_FN int initiate(struct multipart *upload)
{
    const struct s3_creation *creation = &upload->creation;
    S3_REQUEST(request, creation->s3, "begin upload", "POST", creation->name);

    s3_add_parameter(request.call.url, "uploads", "");
    for (unsigned i = 0; i < creation->description->len; i++)
        g_ptr_array_add(request.headers, g_strdup(creation->description->pdata[i]));
    s3_add_header(request.headers, "x-amz-checksum-algorithm", upload->by_crc32c ? "CRC32C" : NULL);
    s3_add_header(request.headers, "x-amz-checksum-type", upload->by_crc32c ? "FULL_OBJECT" : NULL);
    request.expects = "InitiateMultipartUploadResult";

    int result = s3_run(&request);
    int status = request.call.failure.status;

    if (result < 0 && upload->by_crc32c && (status == 400 || status == 501)) {
        creation->s3->refuses_whole_checksums = true;
        upload->by_crc32c = false;
        return initiate(upload);
    }
    upload->id = g_strdup(xml_text_at(request.reply, "UploadId"));
    return result ?: upload->id ? 0 : -EIO;
}

static struct stream_shape shape_of(const struct s3 *s3, bool copies)
{
    return (struct stream_shape){.grain = s3->part_size ?: FIRST_PART_SIZE,
                                 .longest = s3->part_size ?: LONGEST_COPIED_PART,
                                 .in_flight = s3->parts_at_once,
                                 .doubles_every = s3->part_size ? 0 : PARTS_PER_DOUBLING,
                                 .copies = copies};
}

/* Not every server gives the CRC32C of a part that it copies, so such an upload goes by MD5. */
int s3_stream_open(struct store *store, const struct store_target *target,
                   struct store_stream **stream)
{
    static const struct stream_operations operations = {send_part, copy_part, finish,
                                                        multipart_free};
    struct s3 *s3 = s3_of(store);
    struct multipart *upload = g_new(struct multipart, 1);

    *upload =
        (struct multipart){.stream = {&operations, shape_of(s3, target->reuses)},
                           .parts = g_array_new(FALSE, TRUE, sizeof(struct part)),
                           .sources = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref)};
    g_array_set_clear_func(upload->parts, part_clear);
    s3_creation_begin(&upload->creation, s3, target);
    upload->by_crc32c = (s3_conditions(store) & CONDITION_CHECKSUM) &&
                        !s3->refuses_whole_checksums && !target->reuses;

    int result = initiate(upload);

    if (result < 0) {
        multipart_free(&upload->stream);
        return result;
    }
    leave_note(upload);
    *stream = &upload->stream;
    return 0;
}

struct part_copy {
    struct store_stream *stream;
    const struct object *source;
    struct stream_place place;
    uint64_t length;
};

static TASK_FN int run_part_copy(void *arg)
{
    g_autofree struct part_copy *copy = arg;

    return copy_part(copy->stream, copy->place, copy->source, copy->place.offset, copy->length);
}

int s3_copy_in_parts(struct s3 *s3, const struct object *source, const struct store_target *target,
                     struct object **made)
{
    uint64_t size = s3->part_size ?: MAX(LONGEST_COPIED_PART, source->size / MOST_PARTS + 1);
    struct store_target aim = *target;
    struct task_group copies = {.limit = s3->parts_at_once};
    struct part_copy next = {.source = source};

    aim.reuses = true;

    int result = s3_stream_open(&s3->store, &aim, &next.stream);

    if (result < 0)
        return result;
    for (; next.place.offset < source->size && copies.error == 0;
         next.place.offset += size, next.place.index++) {
        next.length = MIN(size, source->size - next.place.offset);
        task_group_spawn_in_turn(&copies, run_part_copy, g_memdup2(&next, sizeof next));
    }
    result = task_group_join(&copies) ?: complete((struct multipart *)next.stream, made);
    multipart_free(next.stream);
    return result == -EPIPE ? -EIO : result;
}

/* Finding out by trying: which conditions a server honours, and what the caller may change. Some
 * servers answer a condition that they do not know with a success. */

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/units.h"
#include "store/s3/client.h"
#include "store/scratch.h"

#define LONGEST_PROBE_PAUSE (60 * MINUTE)
#define WRONG_ETAG "\"00000000000000000000000000000000\""
#define WRONG_CRC32C "AAAAAQ=="
#define WRONG_MD5 "AAAAAAAAAAAAAAAAAAAAAA=="

static const struct store_body no_bytes;

/* Each works on an empty object of its own. */
struct trial {
    struct s3 *s3;
    enum store_condition condition;
    char *name;
    char *upload_id;
    struct task_group beside; /* requests that its others need not wait for */
    int status;               /* of the request that should have been refused; 0 if it was not */
};

static TASK_FN int run_quietly(struct s3_request *request, const char *header, const char *value)
{
    s3_add_header(request->headers, header, value);
    request->call.quiet = true;
    return s3_run(request);
}

static TASK_FN int send_plain(struct s3 *s3, const char *method, const char *name)
{
    bool puts = g_str_equal(method, "PUT");
    S3_REQUEST(request, s3, puts ? "upload" : "delete", method, name);

    request.body = puts ? &no_bytes : NULL;
    return run_quietly(&request, NULL, NULL);
}

static TASK_FN int make_object(void *arg)
{
    const struct trial *trial = arg;

    return send_plain(trial->s3, "PUT", trial->name);
}

static TASK_FN int abort_upload(void *arg)
{
    const struct trial *trial = arg;

    return s3_abort(trial->s3, trial->name, trial->upload_id);
}

/* Gives a failure only if it shows nothing. */
static TASK_FN int expect_refusal(struct trial *trial, struct s3_request *request,
                                  const char *header, const char *value)
{
    int result = run_quietly(request, header, value);

    trial->status = result < 0 ? request->call.failure.status : 0;
    if (result == -EACCES || result == -ECANCELED ||
        (result < 0 && trial->status / 100 != 4 && trial->status != 501))
        return result;
    return 0;
}

static TASK_FN int try_upload(struct trial *trial, const char *header, const char *value)
{
    S3_REQUEST(request, trial->s3, "upload", "PUT", trial->name);

    request.body = &no_bytes;
    /* A wrong checksum would be sent again and again. */
    request.call.most_tries = trial->condition == CONDITION_CHECKSUM;
    return expect_refusal(trial, &request, header, value);
}

static TASK_FN int try_copy(struct trial *trial)
{
    S3_REQUEST(request, trial->s3, "copy to", "PUT", trial->name);

    s3_add_copy_source(&request, &(struct object){trial->name}, false);
    s3_add_header(request.headers, "x-amz-metadata-directive", "REPLACE");
    return expect_refusal(trial, &request, "if-none-match", "*");
}

static TASK_FN int try_delete(struct trial *trial)
{
    S3_REQUEST(request, trial->s3, "delete", "DELETE", trial->name);

    return expect_refusal(trial, &request, "if-match", WRONG_ETAG);
}

static TASK_FN int try_completing(struct trial *trial, const char *id)
{
    S3_REQUEST(part, trial->s3, "upload", "PUT", trial->name);
    S3_REQUEST(end, trial->s3, "finalize", "POST", trial->name);

    s3_add_parameter(part.call.url, "partNumber", "1");
    s3_add_parameter(part.call.url, "uploadId", id);
    s3_add_parameter(end.call.url, "uploadId", id);
    part.body = &no_bytes;

    int result = run_quietly(&part, NULL, NULL);
    g_autofree char *list =
        g_markup_printf_escaped("<CompleteMultipartUpload><Part><PartNumber>1</"
                                "PartNumber><ETag>%s</ETag></Part></CompleteMultipartUpload>",
                                part.etag ?: "");

    end.call.body = list;
    return result ?: task_group_join(&trial->beside) ?: expect_refusal(trial, &end, "if-none-match", "*");
}

static TASK_FN int try_multipart(struct trial *trial)
{
    S3_REQUEST(start, trial->s3, "begin upload", "POST", trial->name);

    s3_add_parameter(start.call.url, "uploads", "");
    start.expects = "InitiateMultipartUploadResult";
    task_group_spawn(&trial->beside, make_object, trial);

    int result = run_quietly(&start, NULL, NULL);
    const char *id = xml_text_at(start.reply, "UploadId");

    if (result < 0 || !id)
        return result ?: -EIO;
    result = try_completing(trial, id);
    trial->upload_id = g_strdup(id);
    task_group_spawn(&trial->beside, abort_upload, trial);
    return result;
}

static TASK_FN int provoke(struct trial *trial)
{
    switch (trial->condition) {
    case CONDITION_CREATE:
        return try_upload(trial, "if-none-match", "*");
    case CONDITION_REPLACE:
    case CONDITION_PRESENT:
        return try_upload(trial, "if-match", WRONG_ETAG);
    case CONDITION_FINISH:
        return try_multipart(trial);
    case CONDITION_COPY:
        return try_copy(trial);
    case CONDITION_DELETE:
        return try_delete(trial);
    default:
        return try_upload(trial, "x-amz-checksum-crc32c", WRONG_CRC32C);
    }
}

static TASK_FN int run_trial(void *arg)
{
    g_autofree struct trial *trial = arg;
    g_autofree char *name = trial->name = store_scratch_name(&trial->s3->store);
    struct s3 *s3 = trial->s3;
    bool needs_object = !(trial->condition & (CONDITION_PRESENT | CONDITION_CHECKSUM));
    int result = (needs_object && trial->condition != CONDITION_FINISH ? make_object(trial) : 0)
                     ?: provoke(trial);
    int status = trial->status;
    bool was_honoured =
        trial->condition == CONDITION_CHECKSUM
            ? status == 400
            : status == 412 || (trial->condition == CONDITION_PRESENT && status == 404);

    s3->tried |= result == 0 ? trial->condition : 0;
    if (result == 0 && was_honoured)
        s3->honoured |= trial->condition;
    else if (result == 0 && (status == 400 || status == 501))
        s3->refused |= trial->condition;
    /* A trial that has ended early may still be making its object. */
    if (result < 0)
        task_group_join(&trial->beside);
    if (needs_object || status == 0)
        send_plain(s3, "DELETE", name);
    task_group_join(&trial->beside);
    g_free(trial->upload_id);
    return result;
}

static void log_weaknesses(const struct s3 *s3)
{
    for (unsigned condition = 1; condition < EVERY_CONDITION; condition *= 2)
        if (!(s3->honoured & condition))
            log_warning("This server was not seen to honour a condition, so %s.",
                        store_weakness_without(condition));
}

/* A trial that showed nothing, as in a refusal that passes, is repeated ever more rarely. */
static TASK_FN void probe(struct s3 *s3)
{
    struct task_group trials = {0};

    for (unsigned condition = 1; condition < EVERY_CONDITION; condition *= 2)
        if (!(s3->tried & condition))
            task_group_spawn(&trials, run_trial,
                             g_memdup2(&(struct trial){s3, condition}, sizeof(struct trial)));
    if (task_group_join(&trials) == -ECANCELED)
        return;
    if (s3->next_probe == 0)
        log_weaknesses(s3);
    s3->probe_pause = CLAMP(2 * s3->probe_pause, SECOND, LONGEST_PROBE_PAUSE);
    s3->next_probe = g_get_monotonic_time() + s3->probe_pause;
}

static bool is_due_to_probe(const struct s3 *s3)
{
    return s3->tried != EVERY_CONDITION && g_get_monotonic_time() >= s3->next_probe;
}

unsigned s3_conditions(struct store *store)
{
    struct s3 *s3 = s3_of(store);

    if (!is_due_to_probe(s3) && !s3->probing.locked)
        return s3->honoured;
    task_mutex_lock(&s3->probing);
    if (is_due_to_probe(s3) && store_can_scratch(store))
        probe(s3);
    task_mutex_unlock(&s3->probing);
    return s3->honoured;
}

/* To replace an object takes no more than to create one. The name is one that nobody uses, in case
 * the server ignores the digest. */
int s3_try_right(struct store *store, enum store_right right, const char *name,
                 struct call_failure *failure)
{
    const char *slash = strrchr(name, '/');
    g_autofree char *beside = g_strdup_printf(
        "%.*s.gcsfuse-c_%.16s", slash ? (int)(slash + 1 - name) : 0, name, random_id_new().text);
    S3_REQUEST(request, s3_of(store), "upload", "PUT", beside);

    request.body = &no_bytes;
    request.call.most_tries = 1;

    int result = run_quietly(&request, "content-md5", WRONG_MD5);

    *failure = request.call.failure;
    if (result == 0)
        send_plain(s3_of(store), "DELETE", beside);
    if (result == 0 || failure->status == 400)
        return 0;
    return result == -EACCES || result == -ECANCELED ? result : -EIO;
}

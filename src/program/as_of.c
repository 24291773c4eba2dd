#include "program/as_of.h"

#include <errno.h>

#include "base/error.h"
#include "base/timestamp.h"
#include "store/dirs.h"
#include "store/history.h"

bool as_of_check(const struct options *options, GError **error)
{
    struct timespec moment;

    if (!options->as_of)
        return true;
    if (!timestamp_parse_moment(options->as_of, timestamp_now(), &moment))
        return fail_with(error, EINVAL, "--as-of is '%s'; give " MOMENT_FORMS, options->as_of);
    return options->bucket ||
           fail_with(error, EINVAL, "--as-of shows the past of one bucket; name one");
}

static TASK_FN bool check_versioning(struct store *store, const struct options *options,
                                     GError **error)
{
    enum versioning versioning = store_versioning(store);

    if (versioning == VERSIONING_UNKNOWN)
        log_warning("Cannot tell whether %s has versioning. If it has not, files that were changed "
                    "or deleted since that time are missing.",
                    options->bucket);
    if (versioning != VERSIONING_OFF)
        return true;
    if (store_has_folders(store))
        return fail_with(
            error, ENOTSUP,
            "--as-of needs versioning, which a hierarchical or Rapid bucket cannot have");
    return fail_with(
        error, ENOTSUP,
        "--as-of needs versioning, which is off; turn it on for the future with: %s%s%s",
        options->s3 ? "aws s3api put-bucket-versioning --bucket "
                    : "gcloud storage buckets update gs://",
        options->bucket,
        options->s3 ? " --versioning-configuration Status=Enabled" : " --versioning");
}

char *as_of_resolve(struct store *store, const struct options *options, GError **error)
{
    struct timespec instant;

    if (!check_versioning(store, options, error) ||
        !store_resolve_moment(store, options->as_of, &instant, error))
        return NULL;
    return timestamp_format(instant);
}

void as_of_apply(struct store *store, const char *instant)
{
    struct timespec time = {0};

    timestamp_parse(instant, &time);
    store_turn_back(store, time);
    log_info("The mount shows the bucket as of %s", instant);
}

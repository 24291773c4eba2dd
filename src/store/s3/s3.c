#include "store/s3/s3.h"

#include <errno.h>
#include <string.h>

#include "base/units.h"
#include "store/s3/client.h"
#include "store/s3/metadata.h"

#define KEY_MAX 1024
#define USUAL_REGION "us-east-1"

static struct store_capabilities capabilities(const struct store *store)
{
    /* Of the 2 KiB for metadata, the rest is for the write id and the attributes. */
    return (struct store_capabilities){.streams = true,
                                       .copies = true,
                                       .metadata_max = 3 * KIB / 2,
                                       .lists_bare_names = true,
                                       .dates_in_seconds = true,
                                       .has_one_right = true,
                                       .may_keep_markers = true,
                                       .patches_by_copy = true};
}

static int learn(struct store *store)
{
    return 0;
}

static void learn_in_background(struct store *store)
{
}

static bool fits(const struct store *store, const char *text)
{
    return strlen(store->service.prefix) + strlen(text) <= KEY_MAX;
}

static bool can_begin_name(const struct store *store, const char *text)
{
    return fits(store, text) && g_utf8_validate(text, -1, NULL);
}

/* A line break at the end stands for a file that a directory shadows. */
static int check_name(const struct store *store, const char *name)
{
    if (!fits(store, name))
        return -ENAMETOOLONG;
    return can_begin_name(store, name) && !g_str_has_suffix(name, "\n") && !strstr(name, "\n/") &&
                   (*name || *store->service.prefix)
               ? 0
               : -EINVAL;
}

/* No call says what the caller may do, so each right is tried where it is needed. */
static int survey_rights(struct store *store, struct rights_survey *found)
{
    *found = (struct rights_survey){0};
    return 0;
}

static void clear(struct store *store)
{
    g_free(s3_of(store)->endpoint);
    g_free(s3_of(store)->place);
    g_free(s3_of(store)->region);
}

static const char *endpoint(const struct store *store)
{
    return s3_of(store)->place;
}

static char *location(struct store *store)
{
    return g_strdup(s3_of(store)->region);
}

static const char *kind(struct store *store)
{
    return "flat S3";
}

static const struct store_operations operations = {
    .clear = clear,
    .verify = s3_verify,
    .capabilities = capabilities,
    .learn = learn,
    .learn_in_background = learn_in_background,
    .check_name = check_name,
    .can_begin_name = can_begin_name,
    .metadata_size = metadata_header_size,
    .stat = s3_stat,
    .list = s3_list,
    .read = s3_read,
    .upload = s3_upload,
    .patch = s3_patch,
    .remove = s3_delete,
    .survey_rights = survey_rights,
    .try_right = s3_try_right,
    .conditions = s3_conditions,
    .collect = s3_collect,
    .list_versions = s3_list_versions,
    .describe_version = s3_describe_version,
    .restore = s3_restore,
    .versioning = s3_versioning,
    .stream_open = s3_stream_open,
    .copy = s3_copy,
    .endpoint = endpoint,
    .location = location,
    .kind = kind,
};

/* A certificate for *.s3.amazonaws.com does not cover a name with dots. */
static bool uses_virtual_host(const struct store_config *config, enum s3_addressing addressing)
{
    if (addressing != S3_ADDRESSING_AUTO)
        return addressing == S3_ADDRESSING_VIRTUAL;
    return !config->endpoint && !strchr(config->bucket, '.');
}

struct store *s3_store_new(const struct store_config *config, const struct s3_config *s3_config,
                           struct http_client *http, struct auth *auth)
{
    struct s3 *s3 = g_new(struct s3, 1);
    const char *region = s3_config->region ?: auth_region(auth);

    *s3 = (struct s3){
        .auth = auth,
        .endpoint = g_strdup(config->endpoint),
        .place = g_strconcat(S3_ENDPOINT_MARK, config->endpoint, NULL),
        .region = g_uri_escape_string(region ?: USUAL_REGION, NULL, FALSE),
        .virtual_host = uses_virtual_host(config, s3_config->addressing),
        .part_size = s3_config->part_size,
        .parts_at_once = s3_config->parts_at_once,
    };
    store_init(&s3->store, &operations, &s3_dialect, config, http);
    return &s3->store;
}

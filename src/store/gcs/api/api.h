/* What the JSON API and gRPC share: one bucket's address and account, its layout (layout.h), and
 * the generations that versions stand for (generation.h). */
#pragma once

#include "auth/auth.h"
#include "store/backend.h"
#include "store/gcs/api/generation.h"

struct api {
    struct store store; /* first, so that either can be had from the other */
    struct service *service;
    struct auth *auth;
    char *origin;              /* what comes before /storage/v1 */
    char *billing_project;     /* may be NULL */
    const char *quota_project; /* the credentials', if there is no billing project; may be NULL */
    bool demands_project;      /* the bucket has refused a request that named none */
    bool is_rapid;             /* its layout, or one of its objects, has said so */
    size_t heavy_entry; /* bytes an entry in recent pages, if that is too many for a full one */
};

/* For an `api` whose store has been set up. The strings may be NULL. */
void api_init(struct api *api, const char *endpoint, const char *billing_project,
              struct auth *auth);
void api_clear(struct api *api);

/* A project that is named pays even where the bucket's owner would have, so the credentials' is
 * NULL until the bucket demands one. */
const char *api_quota_project(const struct api *api);
/* Takes the words of a refusal. Returns whether they demand a project, and there is one to name. */
bool api_meet_demand(struct api *api, const char *refusal);

/* Whether the words of a failed precondition blame an organisation's policy, and not a race. */
bool blames_policy(const char *refusal);

static inline struct api *api_of(struct store *store)
{
    return (struct api *)store;
}

static inline struct api *api_of_service(struct service *service)
{
    return (struct api *)((char *)service - offsetof(struct api, store.service));
}

#include "net/trust.h"

#include <curl/curl.h>
#include <glib.h>
#include <pthread.h>

#include "base/environment.h"

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static X509_STORE *authorities;

static const char *bundle(void)
{
    return environment_get("SSL_CERT_FILE") ?: curl_version_info(CURLVERSION_NOW)->cainfo;
}

static X509_STORE *load(void)
{
    X509_STORE *store = X509_STORE_new();

    if (!store || !X509_STORE_load_locations(store, bundle(), environment_get("SSL_CERT_DIR"))) {
        X509_STORE_free(store);
        return NULL;
    }
    /* A trusted certificate need not be a root. */
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    return store;
}

bool trust_apply(SSL_CTX *context)
{
    pthread_mutex_lock(&loading);
    authorities = authorities ?: load();

    bool applied = authorities && SSL_CTX_set1_verify_cert_store(context, authorities);

    pthread_mutex_unlock(&loading);
    return applied;
}

void trust_explain(char *error, size_t size)
{
    g_snprintf(error, size, "cannot load certificates from %s", bundle());
}

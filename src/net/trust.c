#include "net/trust.h"

#include <curl/curl.h>
#include <glib.h>
#include <pthread.h>

#include "base/environment.h"

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static X509_STORE *authorities;

/* The relocatable archive meets systems other than the one its libcurl was built for, and brings
 * authorities for those that have none. */
static char *find_bundle(void)
{
    const char *usual = curl_version_info(CURLVERSION_NOW)->cainfo;
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ?: "/");
    g_autofree char *own = g_build_filename(folder, "../share/gcsfuse-c/ca-certificates.crt", NULL);
    const char *places[] = {usual, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                            own};

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (places[i] && g_file_test(places[i], G_FILE_TEST_EXISTS))
            return g_strdup(places[i]);
    return g_strdup(usual);
}

static char *bundle(void)
{
    return g_strdup(environment_get("SSL_CERT_FILE")) ?: find_bundle();
}

static X509_STORE *load(void)
{
    X509_STORE *store = X509_STORE_new();
    g_autofree char *file = bundle();

    if (!store || !X509_STORE_load_locations(store, file, environment_get("SSL_CERT_DIR"))) {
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
    g_autofree char *file = bundle();

    g_snprintf(error, size, "cannot load certificates from %s", file);
}

/* The certificate authorities that every TLS connection of the process trusts: the bundle in
 * $SSL_CERT_FILE or else the system's, and those in $SSL_CERT_DIR. An empty variable is unset. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

/* Has `context` verify servers against them. They are parsed once and shared, since a copy costs a
 * mebibyte. Any thread may call this; the first call blocks. Fails if the bundle cannot be read. */
bool trust_apply(SSL_CTX *context);

/* Says why trust_apply failed. */
void trust_explain(char *error, size_t size);

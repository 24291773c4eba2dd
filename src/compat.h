/* What libraries older than Debian 12's lack. configure has the compiler include this ahead of
 * every source when it finds one, so the rest of the code is written for the newer libraries. */
#pragma once

#include <curl/curl.h>
#include <fuse_lowlevel.h>
#include <glib.h>
#include <linux/fuse.h>
#include <nghttp2/nghttp2.h>
#include <openssl/opensslv.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/uio.h>

#ifndef FUSE_HANDLE_KILLPRIV_V2 /* Linux 5.11 */
#define FUSE_HANDLE_KILLPRIV_V2 (1 << 28)
#define FUSE_WRITE_KILL_SUIDGID (1 << 2)
#define FUSE_OPEN_KILL_SUIDGID (1 << 0)
#define FATTR_KILL_SUIDGID (1 << 11)
#define fuse_open_in compat_open_in
struct fuse_open_in {
    uint32_t flags;
    uint32_t open_flags;
};
#endif

#if OPENSSL_VERSION_NUMBER < 0x30000000
#define EVP_PKEY_get_size EVP_PKEY_size
#define EVP_PKEY_is_a(key, name) (g_str_equal(name, "RSA") && EVP_PKEY_base_id(key) == EVP_PKEY_RSA)
/* It is how these versions behave anyway. */
#define SSL_OP_IGNORE_UNEXPECTED_EOF 0

#include <openssl/ssl.h>
/* It takes no address for a host. */
#define SSL_set1_host(tls, host)                                                                   \
    (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host) ?: SSL_set1_host(tls, host))
#endif

#if !__GLIBC_PREREQ(2, 33)
#define COMPAT_REALPATH
/* It asks for the attributes of each name, which a dead mount cannot give. */
char *compat_realpath(const char *path, char *real);
#define realpath(path, real) compat_realpath(path, real)
#endif

#if NGHTTP2_VERSION_NUM < 0x013200
/* The check that this turns off came in 1.49. */
#define nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(...) ((void)0)
#endif

#if FUSE_VERSION < FUSE_MAKE_VERSION(3, 11)
/* It only spares a request at close. */
#define noflush padding
#endif

#if FUSE_VERSION < FUSE_MAKE_VERSION(3, 13)
#define COMPAT_CUSTOM_IO
struct fuse_custom_io {
    ssize_t (*writev)(int fd, struct iovec *iov, int count, void *userdata);
    ssize_t (*read)(int fd, void *buffer, size_t size, void *userdata);
};

/* For the latest session only. Only `writev` is called, as we read requests ourselves. */
int fuse_session_custom_io(struct fuse_session *session, const struct fuse_custom_io *io, int fd);
struct fuse_session *compat_session_new(struct fuse_args *arguments,
                                        const struct fuse_lowlevel_ops *operations, size_t size,
                                        void *userdata);
#define fuse_session_new(...) compat_session_new(__VA_ARGS__)

/* Both close the descriptor, whose number may then be a socket's. */
struct fuse_session *compat_session_end(struct fuse_session *session);
#define fuse_session_unmount(session) fuse_session_unmount(compat_session_end(session))
#define fuse_session_destroy(session) fuse_session_destroy(compat_session_end(session))

/* It wipes from a SETATTR the flags that it does not know, and we read one of those. */
void compat_process(struct fuse_session *session, const struct fuse_buf *buffer);
#define fuse_session_process_buf(...) compat_process(__VA_ARGS__)

/* The program defines writev, to hear libfuse's replies. Its own calls go straight to Linux. */
ssize_t compat_writev(int fd, const struct iovec *iov, int count);
#define writev(...) compat_writev(__VA_ARGS__)
#endif

#if !CURL_AT_LEAST_VERSION(7, 87, 0)
#define COMPAT_CURL_OPTIONS
/* Nothing stands in for it: giving up a request waits for a name lookup that it has begun. */
#define CURLOPT_QUICK_EXIT ((CURLoption)322)
#if !CURL_AT_LEAST_VERSION(7, 85, 0)
#define CURLOPT_PROTOCOLS_STR ((CURLoption)10318)
#endif
#if !CURL_AT_LEAST_VERSION(7, 80, 0)
#define CURLOPT_PREREQFUNCTION ((CURLoption)20312)
#define CURLOPT_PREREQDATA ((CURLoption)10313)
#define CURL_PREREQFUNC_OK 0
#endif

/* Returns whether `option` is one of those, and has been dealt with. */
bool compat_set_option(CURL *easy, CURLoption option, uintptr_t value);
#undef curl_easy_setopt
#define curl_easy_setopt(easy, option, value)                                                      \
    ({                                                                                             \
        __auto_type compat_value = (value);                                                        \
        compat_set_option(easy, option, (uintptr_t)compat_value)                                   \
            ? CURLE_OK                                                                             \
            : (curl_easy_setopt)(easy, option, compat_value);                                      \
    })
#endif

#if !GLIB_CHECK_VERSION(2, 68, 0)
#define COMPAT_GLIB_2_66
#define G_NORETURN __attribute__((noreturn))

static inline void *g_memdup2(const void *memory, size_t size)
{
    return memory && size ? memcpy(g_malloc(size), memory, size) : NULL;
}

void g_string_replace(GString *string, const char *from, const char *to, unsigned no_limit);

/* Of what the flag does, only that a scheme's usual port is as good as none. */
#define G_URI_FLAGS_SCHEME_NORMALIZE 0
int compat_uri_port(GUri *uri);
#define g_uri_get_port(uri) compat_uri_port(uri)

/* GLib 2.66's own layout, which it keeps private. A link that is no child is to a neighbour. */
typedef struct compat_tree_node {
    void *key, *value;
    struct compat_tree_node *links[2];
    int8_t balance;
    uint8_t is_child[2];
} GTreeNode;

GTreeNode *compat_tree_end(GTree *tree, bool last);
GTreeNode *compat_tree_step(GTreeNode *node, bool forward);
GTreeNode *compat_tree_bound(GTree *tree, const void *key, bool or_equal);
#define g_tree_node_key(node) ((node)->key)
#define g_tree_node_value(node) ((node)->value)
#define g_tree_node_first(tree) compat_tree_end(tree, false)
#define g_tree_node_last(tree) compat_tree_end(tree, true)
#define g_tree_node_next(node) compat_tree_step(node, true)
#define g_tree_node_previous(node) compat_tree_step(node, false)
#define g_tree_lower_bound(tree, key) compat_tree_bound(tree, key, true)
#define g_tree_upper_bound(tree, key) compat_tree_bound(tree, key, false)
#define g_tree_lookup_node(tree, key)                                                              \
    (g_tree_lookup_extended(tree, key, NULL, NULL) ? g_tree_lower_bound(tree, key) : NULL)

typedef GPtrArray GStrvBuilder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GStrvBuilder, g_ptr_array_unref)
#define g_strv_builder_new() g_ptr_array_new_with_free_func(g_free)
#define g_strv_builder_add(builder, word) g_ptr_array_add(builder, g_strdup(word))

static inline GStrv g_strv_builder_end(GStrvBuilder *builder)
{
    g_ptr_array_add(builder, NULL);
    return (GStrv)g_ptr_array_steal(builder, NULL);
}
#endif

#if !GLIB_CHECK_VERSION(2, 70, 0)
static inline void g_strv_builder_addv(GStrvBuilder *builder, const char **words)
{
    for (; *words; words++)
        g_strv_builder_add(builder, *words);
}

#define g_strv_builder_add_many(builder, ...)                                                      \
    g_strv_builder_addv(builder, (const char *[]){__VA_ARGS__})
#define g_spawn_check_wait_status g_spawn_check_exit_status

static inline int g_steal_fd(int *place)
{
    int fd = *place;

    *place = -1;
    return fd;
}
#endif

#if !GLIB_CHECK_VERSION(2, 72, 0)
#define COMPAT_STATE_DIR
const char *g_get_user_state_dir(void);
#endif

/* Empty, unless configure has had compat.h included. */
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef COMPAT_CUSTOM_IO
static struct fuse_session *custom_session;
static struct fuse_custom_io custom_io;
static void *custom_userdata;
static _Atomic int custom_fd = -1;

struct fuse_session *compat_session_new(struct fuse_args *arguments,
                                        const struct fuse_lowlevel_ops *operations, size_t size,
                                        void *userdata)
{
    struct fuse_session *session = (fuse_session_new)(arguments, operations, size, userdata);

    if (session)
        g_dataset_set_data(session, "userdata", userdata);
    return session;
}

int fuse_session_custom_io(struct fuse_session *session, const struct fuse_custom_io *io, int fd)
{
    custom_session = session;
    custom_io = *io;
    custom_userdata = g_dataset_get_data(session, "userdata");
    custom_fd = fd;
    return 0;
}

struct fuse_session *compat_session_end(struct fuse_session *session)
{
    if (session == custom_session)
        custom_fd = -1;
    g_dataset_destroy(session);
    return session;
}

void compat_process(struct fuse_session *session, const struct fuse_buf *buffer)
{
    const struct fuse_in_header *request = buffer->mem;
    g_autofree void *copy =
        request->opcode == FUSE_SETATTR ? g_memdup2(request, buffer->size) : NULL;
    struct fuse_buf spare = {.size = buffer->size, .mem = copy};

    (fuse_session_process_buf)(session, copy ? &spare : buffer);
}

ssize_t compat_writev(int fd, const struct iovec *iov, int count)
{
    return syscall(SYS_writev, fd, iov, count);
}

/* The dynamic linker gives libraries this one in place of libc's. */
ssize_t(writev)(int fd, const struct iovec *iov, int count)
{
    if (fd >= 0 && fd == custom_fd)
        return (custom_io.writev)(fd, (struct iovec *)iov, count, custom_userdata);
    return compat_writev(fd, iov, count);
}
#endif

#ifdef COMPAT_CURL_OPTIONS
typedef int before_request_fn(void *arg, char *peer, char *local, int peer_port, int local_port);

/* The program has one such function. */
static _Atomic(before_request_fn *) before_request;

/* The trace is the only sign that a request has gone out. A proxy's CONNECT is not ours. */
static int on_trace(CURL *easy, curl_infotype kind, char *text, size_t length, void *arg)
{
    const char *line_end = kind == CURLINFO_HEADER_OUT ? memchr(text, '\r', length) : NULL;

    if (line_end && memmem(text, line_end - text, " HTTP/1.", strlen(" HTTP/1.")) &&
        strncmp(text, "CONNECT ", strlen("CONNECT ")) != 0)
        before_request(arg, NULL, NULL, 0, 0);
    return 0;
}

bool compat_set_option(CURL *easy, CURLoption option, uintptr_t value)
{
    if (option == CURLOPT_PREREQFUNCTION) {
        before_request = (before_request_fn *)value;
        (curl_easy_setopt)(easy, CURLOPT_DEBUGFUNCTION, on_trace);
        (curl_easy_setopt)(easy, CURLOPT_VERBOSE, 1L);
    } else if (option == CURLOPT_PREREQDATA) {
        (curl_easy_setopt)(easy, CURLOPT_DEBUGDATA, (void *)value);
    } else if (option == CURLOPT_PROTOCOLS_STR) {
        g_assert(g_str_equal((const char *)value, "http,https"));
        (curl_easy_setopt)(easy, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
    } else {
        return option == CURLOPT_QUICK_EXIT;
    }
    return true;
}
#endif

#ifdef COMPAT_GLIB_2_66
void g_string_replace(GString *string, const char *from, const char *to, unsigned no_limit)
{
    g_auto(GStrv) parts = g_strsplit(string->str, from, -1);
    g_autofree char *joined = g_strjoinv(to, parts);

    g_assert(no_limit == 0);
    g_string_assign(string, joined);
}

int compat_uri_port(GUri *uri)
{
    int port = (g_uri_get_port)(uri);

    return port == (g_str_equal(g_uri_get_scheme(uri), "https") ? 443 : 80) ? -1 : port;
}

/* How a GTree begins. */
struct tree {
    GTreeNode *root;
    GCompareDataFunc compare;
    GDestroyNotify free_key, free_value;
    void *compare_arg;
};

static GTreeNode *furthest(GTreeNode *node, bool side)
{
    while (node && node->is_child[side])
        node = node->links[side];
    return node;
}

GTreeNode *compat_tree_end(GTree *tree, bool last)
{
    return furthest(((struct tree *)tree)->root, last);
}

GTreeNode *compat_tree_step(GTreeNode *node, bool forward)
{
    GTreeNode *link = node->links[forward];

    return node->is_child[forward] ? furthest(link, !forward) : link;
}

GTreeNode *compat_tree_bound(GTree *tree, const void *key, bool or_equal)
{
    const struct tree *inside = (struct tree *)tree;
    GTreeNode *bound = NULL;

    for (GTreeNode *node = inside->root; node;) {
        int order = inside->compare(key, node->key, inside->compare_arg);
        bool is_too_low = order > 0 || (order == 0 && !or_equal);

        bound = is_too_low ? bound : node;
        node = node->is_child[is_too_low] ? node->links[is_too_low] : NULL;
    }
    return bound;
}
#endif

#ifdef COMPAT_STATE_DIR
const char *g_get_user_state_dir(void)
{
    const char *chosen = g_getenv("XDG_STATE_HOME");
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".local/state", NULL);

    return g_intern_string(chosen && *chosen ? chosen : usual);
}
#endif

#ifdef COMPAT_REALPATH
char *compat_realpath(const char *path, char *real)
{
    int fd = open(path, O_PATH | O_CLOEXEC);
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *target = g_file_read_link(link, NULL);

    if (fd >= 0)
        close(fd);
    if (!target || target[0] != '/' || g_str_has_suffix(target, " (deleted)"))
        return (realpath)(path, real);
    return real ? memcpy(real, target, strlen(target) + 1) : strdup(target);
}
#endif

/* One mount: attaching a filesystem to the kernel, serving it, and taking it down. */
#pragma once

#include <signal.h>

#include "base/budget.h"
#include "base/pool.h"
#include "fs/fs.h"
#include "kernel/control/control.h"

/* What a supervisor sends in place of SIGINT and SIGTERM. */
#define RELAYED_STOP_SIGNAL SIGPWR

/* What outlives a daemon; see succession.h. Each is -1 if there is none. */
struct session_descriptors {
    int fuse;      /* which session_mount fills in */
    int estate;    /* that a reload has left */
    int in_flight; /* these three are files in memory, which a supervisor holds too */
    int records[2];
};

struct session_config {
    const char *source; /* as the mount table shows it */
    const char *mount_point;
    int fd; /* N for /dev/fd/N, which is served but never mounted or unmounted; else -1 */
    const GPtrArray *options;     /* char *, as given to -o */
    int64_t read_ahead_kib;       /* the kernel's window; 0 for our choice */
    void (*on_stop_signal)(void); /* called for the first one */
    bool hurried;                 /* SIGKILL follows that signal in 5 s */
    bool direct_io;               /* bypass the page cache for every file */
    bool shared_locks;
    struct page_cache *page_cache; /* that of the filesystem, which the session fills in */
    bool interruptible;            /* see dispatcher_allow_interrupts */
    struct node_watcher *watcher;  /* likewise */
    struct session_descriptors *descriptors;
    void (*before_hang_up)(void *control_arg);
    const struct budget *budget;
    struct pool *pool;

    const struct control_handler *control_handlers; /* see control_new */
    void *control_arg;
};

struct session;

/* Whether this user can open /dev/fuse. */
bool session_check_device(GError **error);

/* Whether libfuse takes each of these -o options. The kernel may yet refuse a value. */
bool session_check_options(const GPtrArray *options, GError **error);

/* Checks what can be checked without mounting: the options, and that FUSE is available. `config`
 * must outlive the session. */
struct session *session_new(const struct session_config *config, struct fs *fs, GError **error);

/* Returns once the mount is usable. From here on, SIGINT and SIGTERM unmount. */
TASK_FN bool session_mount(struct session *session, GError **error);

/* Returns what fs_finish does, once it is unmounted and every draft is sent. After a signal, a busy
 * mount leaves the mount table at once and serves those who still use it for 30 s; drafts then
 * have 30 s more. Each further signal cuts one of those waits short. */
TASK_FN bool session_serve(struct session *session);

TASK_FN void session_free(struct session *session);

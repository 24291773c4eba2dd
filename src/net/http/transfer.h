/* Private to net/http/: a thread with its own loop that drives libcurl transfers, so that copying
 * and decrypting bytes stay off the main loop. */
#pragma once

#include <curl/curl.h>

#include "base/task.h"

struct transfer_thread;

/* The caller embeds this, and must keep it until `done`. */
struct transfer {
    CURL *easy;
    struct waitq *news; /* woken on progress, and when `done` */
    bool done;
    CURLcode result; /* valid once `done` */

    struct transfer_thread *thread;
    /* The thread's own. */
    bool running;
    bool paused;
    /* Under the thread's lock. A link's data is NULL while it is in no queue. */
    GList order;
    GList report;
    bool aborted;
    bool ended;
};

/* `idle_connections` is how many to keep open for reuse. */
struct transfer_thread *transfer_thread_new(unsigned idle_connections);
/* Every transfer must be done. */
TASK_FN void transfer_thread_free(struct transfer_thread *thread);

/* How many transfers are not yet done. */
unsigned transfer_thread_load(const struct transfer_thread *thread);

void transfer_start(struct transfer_thread *thread, struct transfer *transfer, struct waitq *news);

/* Lets it go on, if a callback has paused it. */
void transfer_resume(struct transfer *transfer);

/* Aborts the transfer if it is still running, and waits until it is `done`. */
TASK_FN void transfer_finish(struct transfer *transfer);

/* For libcurl's write callback to return: the body waits until transfer_resume. */
size_t transfer_pause(struct transfer *transfer);

/* For libcurl callbacks, on the transfer thread: wakes `news` soon. */
void transfer_report_progress(struct transfer *transfer);

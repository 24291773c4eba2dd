/* Private to the files of the session. */
#pragma once

#include "base/sync.h"
#include "kernel/dispatcher/in_flight.h"
#include "kernel/handlers/handlers.h"
#include "kernel/ids/estate_file.h"
#include "kernel/session.h"

static const int stop_signals[] = {SIGINT, SIGTERM, RELAYED_STOP_SIGNAL};

struct session {
    const struct session_config *config;
    struct connection connection;
    struct in_flight *in_flight; /* NULL without a supervisor */
    struct fuse_session *fuse;
    struct kernel_context context; /* its dispatcher is NULL unless it is mounted */
    uv_signal_t signals[G_N_ELEMENTS(stop_signals)];
    /* A signal to the process group comes both directly and through a supervisor. */
    unsigned signals_by_route[2];
    unsigned signals_seen;
    unsigned signals_obeyed;
    struct waitq news;
    struct task_group finishing;
    bool finished;
    bool nothing_lost;
};

/* The steps that mounting and taking over share, in this order. `source` is as libfuse takes it. */
bool session_connect(struct session *session, const char *source, GError **error);
void session_start_dispatcher(struct session *session);
void session_start_record(struct session *session);
TASK_FN void session_await_handshake(struct session *session);
TASK_FN void session_choose_window(struct session *session);

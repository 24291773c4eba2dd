/* Telling whatever started a foreground daemon how it fares: systemd through NOTIFY_SOCKET, and
 * the GKE CSI driver through GCSFUSE_STATUS_FD. With neither, these do nothing. */
#pragma once

#include "base/task.h"

struct supervisor;

/* Call it once the log is open. It feeds systemd's watchdog from the loop until it is freed. */
struct supervisor *supervisor_new(bool foreground);
TASK_FN void supervisor_free(struct supervisor *supervisor);

/* A try at the bucket failed with `failure`, and another will follow. */
void supervisor_report_setback(struct supervisor *supervisor, const GError *failure);

void supervisor_report_ready(struct supervisor *supervisor);

/* Only for a shutdown that ends in bounded time: systemd kills a service that stops too slowly. */
void supervisor_report_stopping(void);

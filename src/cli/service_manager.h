/* Telling whatever started a foreground daemon how it fares: systemd through NOTIFY_SOCKET, and
 * the GKE CSI driver through GCSFUSE_STATUS_FD. With neither, these do nothing. */
#pragma once

#include "base/task.h"

struct service_manager;

/* Call it once the log is open. It feeds systemd's watchdog from the loop until it is freed. */
struct service_manager *service_manager_new(bool foreground);
TASK_FN void service_manager_free(struct service_manager *service_manager);

/* A try at the bucket failed with `failure`, and another will follow. */
void service_manager_report_setback(struct service_manager *service_manager, const GError *failure);

void service_manager_report_ready(struct service_manager *service_manager);

/* Only for a shutdown that ends in bounded time: systemd kills a service that stops too slowly. */
void service_manager_report_stopping(void);

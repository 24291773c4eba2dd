/* The sidecar of the GKE CSI driver, which starts the daemon, sorts its failures by their words,
 * and kills it 5 s after asking it to stop. See docs/kubernetes.md. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* `app_name` may be NULL. */
bool sidecar_has_name(const char *app_name);

/* Each adds the words that the driver looks for to `*error`, if the sidecar started this process.
 * The first is for a bad command line or config file, the second for a bucket out of reach. */
void sidecar_reword_usage(int argc, char **argv, GError **error);
void sidecar_reword_refusal(const char *app_name, GError **error);

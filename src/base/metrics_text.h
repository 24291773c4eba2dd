/* The metrics as Prometheus reads them; docs/monitoring.md lists them. */
#pragma once

#include <glib.h>

void metrics_render(GString *out);

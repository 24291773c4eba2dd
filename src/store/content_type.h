/* Chooses a content type by the extension of a name. */
#pragma once

#include "base/task.h"

/* NULL if it is unknown. The first name with an extension has /etc/mime.types read. */
TASK_FN const char *content_type_of(const char *name);

/* A table from extensions in lower case to types: the commonest, overridden by `text`, which is in
 * the format of mime.types and may be NULL. The table's text is kept in `strings`. */
GHashTable *content_types_parse(const char *text, GStringChunk *strings);

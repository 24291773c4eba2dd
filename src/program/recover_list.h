/* Shows saved drafts, and finds the one that the user means. These functions block. */
#pragma once

#include "base/json.h"
#include "write/saved/saved.h"

void recover_list(char **dirs, bool as_json);

/* `word` is an id or a path. */
struct saved *recover_choose(char **dirs, const char *word, GError **error);

/* gs://BUCKET/NAME, or NULL if it has no description. */
char *saved_uri(const struct saved *saved);

void print_json(const json_t *json);
/* Whatever bytes the arguments hold, it stays one line and moves no cursor. */
void print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

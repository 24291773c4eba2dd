/* The option table, and the types of value its rows take. Private to cli/. */
#pragma once

#include "cli/options.h"

struct flag;

struct flag_type {
    /* Stores `text` in the flag's field. The error says only what was expected, since the
     * caller knows where the text came from. */
    bool (*parse)(const struct flag *flag, const char *text, void *field, GError **error);
    void (*clear)(void *field); /* NULL if the field owns nothing */
};

struct flag {
    const char *name;
    const char *value_name; /* for the help; NULL for a switch, which is true when bare */
    const struct flag_type *type;
    size_t offset;            /* of the field in struct options */
    const char *default_text; /* parsed like any value; NULL leaves the field alone */
    int64_t min, max;         /* for integers */
    const char *alias;        /* a second name, or NULL */
    const char *help;
};

extern const struct flag flag_table[];
extern const size_t flag_count;

extern const struct flag_type flag_bool;     /* bool */
extern const struct flag_type flag_integer;  /* int64_t */
extern const struct flag_type flag_id;       /* int64_t; any negative number gives -1 */
extern const struct flag_type flag_mode;     /* int64_t, written in octal */
extern const struct flag_type flag_string;   /* char *; "" gives NULL, as for the next two */
extern const struct flag_type flag_path;     /* char *, made absolute */
extern const struct flag_type flag_url;      /* char * */
extern const struct flag_type flag_list;     /* GPtrArray *, appended to */
extern const struct flag_type flag_severity; /* enum log_severity */
extern const struct flag_type flag_format;   /* enum log_format */

/* Resolves `path` against the current directory, or against $HOME if it starts with "~/". */
char *flag_absolute_path(const char *path);

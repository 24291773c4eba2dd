/* The option table, and the types of value its rows take. Private to cli/. */
#pragma once

#include "cli/options.h"

#include <stddef.h>

struct flag;

struct flag_type {
    const char *value_name; /* for the help; NULL for a switch, which is true when bare */
    /* Stores `text` in the flag's field. The error says only what was expected, since the
     * caller knows where the text came from. */
    bool (*parse)(const struct flag *flag, const char *text, void *field, GError **error);
    void (*clear)(void *field); /* NULL if the field owns nothing */
};

struct flag {
    const char *name;
    const char *key; /* in the config file, or NULL */
    const struct flag_type *type;
    size_t offset;            /* of the field in struct options; 0 if the value is only checked */
    const char *help;         /* NULL if there is no field */
    const char *default_text; /* parsed like any value; NULL leaves the field alone */

    const char *value_name;     /* replaces the type's */
    int64_t min, max;           /* for integers; both 0 allows any */
    const char *const *choices; /* for flag_choice; ends with NULL */
    const char *alias;          /* a one-letter name, or NULL */
    const char *new_name;       /* makes this an old name of that flag */
    bool is_common;             /* shown by --help */

    const char *ignored; /* why it has no effect; NULL if it has one */
    bool is_missed;      /* ignoring it merits a warning, unless its value is zero or empty */
    const char *refused; /* why the mount fails when it is true, or its last choice */
};

#define FIELD(name) offsetof(struct options, name)
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

/* A part of the table. The rows end with one that has no name. */
struct flag_topic {
    const char *title;
    const struct flag *rows;
};

/* Each ends with a topic that has no title. */
extern const struct flag_topic honoured_topics[];
extern const struct flag_topic ignored_topics[];

/* Every row, in the order of the help, and then NULL. */
const struct flag *const *flag_table(void);

/* These return NULL if no row matches. A key may be in any letter case. */
const struct flag *flag_by_name(const char *name);
const struct flag *flag_by_key(const char *key);

/* Whether some key begins with `section` and a dot. */
bool flag_is_section(const char *section);

/* What a mistyped `word` most likely meant, or NULL if nothing is close. */
const char *flag_nearest_name(const char *word);
const char *flag_nearest_key(const char *word);

/* NULL for a switch. */
const char *flag_value_name(const struct flag *flag);

/* The value that a row with `refused` fails on. */
const char *flag_refused_value(const struct flag *flag);

extern const struct flag_type flag_bool;      /* bool */
extern const struct flag_type flag_integer;   /* int64_t */
extern const struct flag_type flag_id;        /* int64_t; any negative number gives -1 */
extern const struct flag_type flag_mode;      /* int64_t, written in octal */
extern const struct flag_type flag_duration;  /* int64_t microseconds, written as in 1h30m */
extern const struct flag_type flag_number;    /* double */
extern const struct flag_type flag_factor;    /* double, at least 1 */
extern const struct flag_type flag_quarters;  /* double, a positive multiple of 0.25 */
extern const struct flag_type flag_string;    /* char *; "" gives NULL, as for the next five */
extern const struct flag_type flag_label;     /* char *, with no control characters */
extern const struct flag_type flag_path;      /* char *, made absolute */
extern const struct flag_type flag_url;       /* char *, of a server */
extern const struct flag_type flag_token_url; /* char * */
extern const struct flag_type flag_regex;     /* char * */
extern const struct flag_type flag_list;      /* GPtrArray *, appended to */
extern const struct flag_type flag_choice;    /* int or an enum: the position among the choices */
extern const struct flag_type flag_format;    /* enum log_format */

/* Resolves `path` against the current directory, or against $HOME if it starts with "~/". */
char *flag_absolute_path(const char *path);
/* Where that starts from; NULL for the current directory. */
extern const char *flag_base_dir;

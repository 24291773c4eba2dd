/* Parses a YAML file of one document, in bounded time and memory. Private to cli/. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <yaml.h>

#include "base/units.h"

#define YAML_MAX_FILE_BYTES MIB
#define YAML_MAX_DEPTH 16
/* Keys and values, counting each use through an alias. The option table needs a twentieth. */
#define YAML_MAX_NODES 10000

struct yaml_file {
    const char *path;
    GString *text;
    GError **error;
};

/* Calls `read` with the document, unless that is empty. */
typedef bool yaml_reader_fn(const struct yaml_file *file, yaml_document_t *document, void *arg);
bool yaml_file_parse(const struct yaml_file *file, yaml_reader_fn *read, void *arg);
/* Appends the file to `text`. */
bool yaml_file_load(const char *path, GString *text, GError **error);

/* Sets the error, naming the file and the line, and returns false. */
bool yaml_file_fail(const struct yaml_file *file, size_t line, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

size_t yaml_line_of(const yaml_node_t *node);
/* Of a scalar. */
const char *yaml_text_of(const yaml_node_t *node);
/* Whether it is a scalar without quotes that matches `pattern`, in any letter case. */
bool yaml_is_bare(const yaml_node_t *node, const char *pattern);
bool yaml_is_null(const yaml_node_t *node);

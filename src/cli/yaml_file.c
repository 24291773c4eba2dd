#include "cli/yaml_file.h"

#include "base/error.h"
#include "base/path.h"

#define MAX_ANCHORS 256

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_token_t, yaml_token_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_document_t, yaml_document_delete)

size_t yaml_line_of(const yaml_node_t *node)
{
    return node->start_mark.line + 1;
}

const char *yaml_text_of(const yaml_node_t *node)
{
    return (const char *)node->data.scalar.value;
}

bool yaml_is_bare(const yaml_node_t *node, const char *pattern)
{
    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           g_regex_match_simple(pattern, yaml_text_of(node), G_REGEX_CASELESS, 0);
}

bool yaml_is_null(const yaml_node_t *node)
{
    return yaml_is_bare(node, "^(|~|null)$");
}

bool yaml_file_fail(const struct yaml_file *file, size_t line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return fail_with(file->error, EINVAL, "%s:%zu: %s", file->path, line, problem);
}

static bool fail_to_parse(const struct yaml_file *file, const yaml_parser_t *parser)
{
    size_t line = parser->problem_mark.line + 1;

    /* For bytes that are not text, libyaml gives only the offset. */
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < MIN(parser->problem_offset, file->text->len); i++)
            line += file->text->str[i] == '\n';
        return yaml_file_fail(file, line, "%s; save the file as UTF-8 text", parser->problem);
    }
    if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t')
        return yaml_file_fail(file, line, "not valid YAML: indent with spaces, not tabs");
    if (parser->context)
        return yaml_file_fail(file, line, "not valid YAML: %s, %s on line %zu", parser->problem,
                              parser->context, parser->context_mark.line + 1);
    return yaml_file_fail(file, line, "not valid YAML: %s", parser->problem);
}

static void start_parser(const struct yaml_file *file, yaml_parser_t *parser)
{
    if (!yaml_parser_initialize(parser))
        g_error("out of memory");
    yaml_parser_set_input_string(parser, (const unsigned char *)file->text->str, file->text->len);
}

static int depth_change(yaml_token_type_t type)
{
    switch (type) {
    case YAML_BLOCK_SEQUENCE_START_TOKEN:
    case YAML_BLOCK_MAPPING_START_TOKEN:
    case YAML_FLOW_SEQUENCE_START_TOKEN:
    case YAML_FLOW_MAPPING_START_TOKEN:
        return 1;
    case YAML_BLOCK_END_TOKEN:
    case YAML_FLOW_SEQUENCE_END_TOKEN:
    case YAML_FLOW_MAPPING_END_TOKEN:
        return -1;
    default:
        return 0;
    }
}

/* libyaml's time is quadratic in depth, anchors and tag directives, so they are counted before it
 * builds a tree. */
static bool check_size_of_tree(const struct yaml_file *file)
{
    g_auto(yaml_parser_t) parser = {0};
    int depth = 0, anchors = 0;

    start_parser(file, &parser);
    for (int tokens = 0;; tokens++) {
        g_auto(yaml_token_t) token = {0};
        if (!yaml_parser_scan(&parser, &token))
            return fail_to_parse(file, &parser);
        if (token.type == YAML_STREAM_END_TOKEN)
            return true;

        size_t line = token.start_mark.line + 1;
        depth = MAX(depth + depth_change(token.type), 0);
        anchors += token.type == YAML_ANCHOR_TOKEN || token.type == YAML_TAG_DIRECTIVE_TOKEN;
        if (depth > YAML_MAX_DEPTH)
            return yaml_file_fail(file, line, "nested more than %d deep", YAML_MAX_DEPTH);
        if (anchors > MAX_ANCHORS)
            return yaml_file_fail(file, line, "more than %d anchors", MAX_ANCHORS);
        if (tokens > 4 * YAML_MAX_NODES)
            return yaml_file_fail(file, line, "too many keys and values for a config file");
    }
}

static bool read_documents(const struct yaml_file *file, yaml_reader_fn *read, void *arg)
{
    g_auto(yaml_parser_t) parser = {0};
    bool has_settings = false;

    start_parser(file, &parser);
    for (;;) {
        g_auto(yaml_document_t) document = {0};

        if (!yaml_parser_load(&parser, &document))
            return fail_to_parse(file, &parser);

        const yaml_node_t *root = yaml_document_get_root_node(&document);

        if (!root)
            return true;
        if (yaml_is_null(root))
            continue;
        if (has_settings)
            return yaml_file_fail(file, yaml_line_of(root),
                                  "a second document begins; remove the `---`");
        has_settings = true;
        if (!read(file, &document, arg))
            return false;
    }
}

bool yaml_file_load(const char *path, GString *text, GError **error)
{
    int cause = -path_read(path, YAML_MAX_FILE_BYTES, text);

    if (cause == EFBIG)
        return fail_with(error, cause, "the config file %s is larger than the limit of 1 MiB",
                         path);
    if (cause)
        return fail_with(error, cause, "cannot read the config file %s: %s", path,
                         g_strerror(cause));
    return true;
}

bool yaml_file_parse(const struct yaml_file *file, yaml_reader_fn *read, void *arg)
{
    return check_size_of_tree(file) && read_documents(file, read, arg);
}

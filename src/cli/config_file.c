/* The file is read whole and parsed into a tree, and the tree is then walked along the keys of the
 * option table. An alias shares its anchor's node, so only the walk could multiply the work. */
#include "cli/config_file.h"

#include "base/error.h"
#include "base/units.h"
#include "cli/settings.h"

#include <stdio.h>
#include <yaml.h>

#define MAX_FILE_BYTES MIB
#define MAX_DEPTH 16
#define MAX_ANCHORS 256
/* Keys and values, counting each use through an alias. The whole table needs a twentieth. */
#define MAX_NODES 10000
/* The most of an unknown key that an error repeats. */
#define SHOWN_BYTES 200

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_token_t, yaml_token_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_document_t, yaml_document_delete)

struct reader {
    struct options *options;
    const char *path;
    const char *text;
    size_t length;
    yaml_document_t *document;
    GHashTable *seen; /* struct flag * -> the yaml_node_t * of the key that set it */
    size_t nodes_used;
    size_t bytes_used;
    GError **error;
};

static size_t line_of(const yaml_node_t *node)
{
    return node->start_mark.line + 1;
}

G_GNUC_PRINTF(3, 4)
static bool fail_at(const struct reader *reader, size_t line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return fail_with(reader->error, EINVAL, "%s:%zu: %s", reader->path, line, problem);
}

static bool fail_to_parse(const struct reader *reader, const yaml_parser_t *parser)
{
    size_t line = parser->problem_mark.line + 1;

    /* For bytes that are not text, libyaml gives only the offset. */
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < MIN(parser->problem_offset, reader->length); i++)
            line += reader->text[i] == '\n';
        return fail_at(reader, line, "%s; save the file as UTF-8 text", parser->problem);
    }
    if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t')
        return fail_at(reader, line, "not valid YAML: indent with spaces, not tabs");
    if (parser->context)
        return fail_at(reader, line, "not valid YAML: %s, %s on line %zu", parser->problem,
                       parser->context, parser->context_mark.line + 1);
    return fail_at(reader, line, "not valid YAML: %s", parser->problem);
}

static void start_parser(const struct reader *reader, yaml_parser_t *parser)
{
    if (!yaml_parser_initialize(parser))
        g_error("out of memory");
    yaml_parser_set_input_string(parser, (const unsigned char *)reader->text, reader->length);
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
static bool check_size_of_tree(const struct reader *reader)
{
    g_auto(yaml_parser_t) parser = {0};
    int depth = 0, anchors = 0;

    start_parser(reader, &parser);
    for (int tokens = 0;; tokens++) {
        g_auto(yaml_token_t) token = {0};
        if (!yaml_parser_scan(&parser, &token))
            return fail_to_parse(reader, &parser);
        if (token.type == YAML_STREAM_END_TOKEN)
            return true;

        size_t line = token.start_mark.line + 1;
        depth = MAX(depth + depth_change(token.type), 0);
        anchors += token.type == YAML_ANCHOR_TOKEN || token.type == YAML_TAG_DIRECTIVE_TOKEN;
        if (depth > MAX_DEPTH)
            return fail_at(reader, line, "nested more than %d deep", MAX_DEPTH);
        if (anchors > MAX_ANCHORS)
            return fail_at(reader, line, "more than %d anchors", MAX_ANCHORS);
        if (tokens > 4 * MAX_NODES)
            return fail_at(reader, line, "too many keys and values for a config file");
    }
}

static const char *text_of(const yaml_node_t *node)
{
    return (const char *)node->data.scalar.value;
}

static bool is_bare(const yaml_node_t *node, const char *pattern)
{
    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           g_regex_match_simple(pattern, text_of(node), G_REGEX_CASELESS, 0);
}

static bool is_null(const yaml_node_t *node)
{
    return is_bare(node, "^(|~|null)$");
}

/* The node with that index, or NULL if aliases have made the file too much work. */
static const yaml_node_t *use_node(struct reader *reader, int index)
{
    const yaml_node_t *node = yaml_document_get_node(reader->document, index);
    bool is_scalar = node->type == YAML_SCALAR_NODE;

    reader->bytes_used += is_scalar ? node->data.scalar.length : 0;
    if (++reader->nodes_used > MAX_NODES || reader->bytes_used > 2 * MAX_FILE_BYTES) {
        fail_at(reader, line_of(node), "too many keys and values, counting each use of an alias");
        return NULL;
    }
    if (is_scalar && strlen(text_of(node)) != node->data.scalar.length) {
        fail_at(reader, line_of(node), "text cannot hold a NUL character");
        return NULL;
    }
    return node;
}

/* The scalar as it would be written after the flag, or NULL if it cannot be. */
static char *flag_text(const struct reader *reader, const struct flag *flag,
                       const yaml_node_t *node)
{
    const char *text = text_of(node);

    if (flag->type == &flag_bool && is_bare(node, "^(yes|on)$"))
        return g_strdup("true");
    if (flag->type == &flag_bool && is_bare(node, "^(no|off)$"))
        return g_strdup("false");
    if (flag->type == &flag_mode && is_bare(node, "^0o[0-7]+$"))
        return g_strdup(text + 2);
    if (flag->type != &flag_mode || !is_bare(node, "^[1-9][0-9]*$"))
        return g_strdup(text);

    /* To YAML, and so to gcsfuse, a bare number with no leading zero is decimal. */
    guint64 mode;
    if (g_ascii_string_to_unsigned(text, 10, 0, 0777, &mode, NULL))
        return g_strdup_printf("%o", (unsigned)mode);
    fail_at(reader, line_of(node), "%s is %.*s, which YAML reads as decimal; write it as in 0644",
            flag->key, SHOWN_BYTES, text);
    return NULL;
}

static bool read_scalar(struct reader *reader, const struct flag *flag, const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return fail_at(reader, line_of(node), "%s takes %s", flag->key,
                       flag->type == &flag_list ? "a list of words" : "a single value");
    if (is_null(node))
        return true;

    g_autofree char *text = flag_text(reader, flag, node);
    g_autofree char *origin =
        g_strdup_printf("%s (%s:%zu)", flag->key, reader->path, line_of(node));
    return text &&
           settings_apply(reader->options, flag, text, SOURCE_CONFIG, origin, reader->error);
}

static bool read_value(struct reader *reader, const struct flag *flag, const yaml_node_t *node)
{
    if (node->type != YAML_SEQUENCE_NODE || flag->type != &flag_list)
        return read_scalar(reader, flag, node);
    for (const int *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
         item++) {
        const yaml_node_t *word = use_node(reader, *item);
        if (!word || !read_scalar(reader, flag, word))
            return false;
    }
    return true;
}

static const yaml_node_t *first_key(const struct reader *reader, const yaml_node_t *node)
{
    if (node->type != YAML_MAPPING_NODE ||
        node->data.mapping.pairs.start == node->data.mapping.pairs.top)
        return NULL;

    const yaml_node_t *key =
        yaml_document_get_node(reader->document, node->data.mapping.pairs.start->key);
    return key->type == YAML_SCALAR_NODE ? key : NULL;
}

static bool fail_unknown(const struct reader *reader, const char *name, const yaml_node_t *key,
                         const yaml_node_t *value)
{
    /* A mistyped section resembles a key only together with what it holds. */
    const yaml_node_t *inner = first_key(reader, value);
    g_autofree char *whole =
        g_strconcat(name, inner ? "." : NULL, inner ? text_of(inner) : NULL, NULL);
    const char *nearest = flag_nearest_key(whole);

    if (nearest)
        return fail_at(reader, line_of(key), "unknown key %s; did you mean %s?", whole, nearest);
    return fail_at(reader, line_of(key), "unknown key %.*s; `man gcsfuse-config` lists the keys",
                   SHOWN_BYTES, name);
}

static bool read_section(struct reader *reader, const char *section, const yaml_node_t *node,
                         int merges);

/* `merges` counts the "<<" keys that led here. What they bring yields to what is there. */
static bool read_pair(struct reader *reader, const char *section, const yaml_node_t *key,
                      const yaml_node_t *value, int merges)
{
    if (key->type != YAML_SCALAR_NODE)
        return fail_at(reader, line_of(key), "a key must be a word");

    g_autofree char *name = g_strconcat(section, *section ? "." : "", text_of(key), NULL);
    const struct flag *flag = flag_by_key(name);
    if (!flag)
        return flag_is_section(name) ? read_section(reader, name, value, merges)
                                     : fail_unknown(reader, name, key, value);

    const yaml_node_t *earlier = g_hash_table_lookup(reader->seen, flag);
    if (earlier)
        return merges > 0 || fail_at(reader, line_of(key), "%s is already set on line %zu",
                                     flag->key, line_of(earlier));
    g_hash_table_insert(reader->seen, (void *)flag, (void *)key);
    return read_value(reader, flag, value);
}

static bool read_merge(struct reader *reader, const char *section, const yaml_node_t *node,
                       int merges)
{
    if (merges > MAX_DEPTH)
        return fail_at(reader, line_of(node), "merged more than %d deep", MAX_DEPTH);
    if (node->type != YAML_SEQUENCE_NODE)
        return read_section(reader, section, node, merges);
    for (const int *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
         item++) {
        const yaml_node_t *merged = use_node(reader, *item);
        if (!merged || !read_section(reader, section, merged, merges))
            return false;
    }
    return true;
}

static bool read_section(struct reader *reader, const char *section, const yaml_node_t *node,
                         int merges)
{
    const yaml_node_t *merge = NULL;

    if (is_null(node))
        return true;
    if (node->type != YAML_MAPPING_NODE)
        return fail_at(reader, line_of(node), "%s must hold lines of the form `key: value`",
                       *section ? section : "the file");
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = use_node(reader, pair->key);
        const yaml_node_t *value = key ? use_node(reader, pair->value) : NULL;
        if (!value)
            return false;
        if (!merge && is_bare(key, "^<<$"))
            merge = value;
        else if (!read_pair(reader, section, key, value, merges))
            return false;
    }
    return !merge || read_merge(reader, section, merge, merges + 1);
}

static bool read_document(struct reader reader, yaml_document_t *document)
{
    reader.document = document;
    return read_section(&reader, "", yaml_document_get_root_node(document), 0);
}

static bool read_documents(const struct reader *reader)
{
    g_auto(yaml_parser_t) parser = {0};
    bool has_settings = false;

    start_parser(reader, &parser);
    for (;;) {
        g_auto(yaml_document_t) document = {0};
        if (!yaml_parser_load(&parser, &document))
            return fail_to_parse(reader, &parser);

        const yaml_node_t *root = yaml_document_get_root_node(&document);
        if (!root)
            return true;
        if (is_null(root))
            continue;
        if (has_settings)
            return fail_at(reader, line_of(root), "a second document begins; remove the `---`");
        has_settings = true;
        if (!read_document(*reader, &document))
            return false;
    }
}

/* Reads one byte past the limit and no more, since the path may name a pipe or a device. */
static bool load(const char *path, char *text, size_t *length, GError **error)
{
    FILE *file = fopen(path, "re");

    *length = file ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
    int cause = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (cause)
        return fail_with(error, cause, "cannot read the config file %s: %s", path,
                         g_strerror(cause));
    return *length <= MAX_FILE_BYTES ||
           fail_with(error, EFBIG, "the config file %s is larger than the limit of 1 MiB", path);
}

bool config_file_read(struct options *options, const char *path, GError **error)
{
    g_autofree char *text = g_malloc(MAX_FILE_BYTES + 1);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct reader reader = {options, path, text, .seen = seen, .error = error};

    return load(path, text, &reader.length, error) && check_size_of_tree(&reader) &&
           read_documents(&reader);
}

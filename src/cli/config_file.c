/* Walks the file's tree along the keys of the option table. An alias shares its anchor's node, so
 * only this walk could multiply the work, and it counts what it uses. */
#include "cli/config_file.h"

#include "cli/settings.h"
#include "cli/yaml_file.h"

struct reader {
    struct options *options;
    const struct yaml_file *file;
    yaml_document_t *document;
    GHashTable *seen; /* struct flag * -> the yaml_node_t * of the key that set it */
    size_t nodes_used;
    size_t bytes_used;
};

#define fail_at(reader, node, ...) yaml_file_fail((reader)->file, yaml_line_of(node), __VA_ARGS__)

/* The node with that index, or NULL if aliases have made the file too much work. */
static const yaml_node_t *use_node(struct reader *reader, int index)
{
    const yaml_node_t *node = yaml_document_get_node(reader->document, index);
    bool is_scalar = node->type == YAML_SCALAR_NODE;

    reader->bytes_used += is_scalar ? node->data.scalar.length : 0;
    if (++reader->nodes_used > YAML_MAX_NODES || reader->bytes_used > 2 * YAML_MAX_FILE_BYTES) {
        fail_at(reader, node, "too many keys and values, counting each use of an alias");
        return NULL;
    }
    if (is_scalar && strlen(yaml_text_of(node)) != node->data.scalar.length) {
        fail_at(reader, node, "text cannot hold a NUL character");
        return NULL;
    }
    return node;
}

/* The scalar as it would be written after the flag, or NULL if it cannot be. */
static char *flag_text(const struct reader *reader, const struct flag *flag,
                       const yaml_node_t *node)
{
    const char *text = yaml_text_of(node);

    if (flag->type == &flag_bool && yaml_is_bare(node, "^(yes|on)$"))
        return g_strdup("true");
    if (flag->type == &flag_bool && yaml_is_bare(node, "^(no|off)$"))
        return g_strdup("false");
    if (flag->type == &flag_mode && yaml_is_bare(node, "^0o[0-7]+$"))
        return g_strdup(text + 2);
    if (flag->type != &flag_mode || !yaml_is_bare(node, "^[1-9][0-9]*$"))
        return g_strdup(text);

    /* To YAML, and so to gcsfuse, a bare number with no leading zero is decimal. */
    guint64 mode;
    if (g_ascii_string_to_unsigned(text, 10, 0, 0777, &mode, NULL))
        return g_strdup_printf("%o", (unsigned)mode);
    fail_at(reader, node, "%s is %.*s, which YAML reads as decimal; write it as in 0644", flag->key,
            SHOWN_BYTES, text);
    return NULL;
}

static bool read_scalar(struct reader *reader, const struct flag *flag, const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return fail_at(reader, node, "%s takes %s", flag->key,
                       flag->type == &flag_list ? "a list of words" : "a single value");
    if (yaml_is_null(node))
        return true;

    g_autofree char *text = flag_text(reader, flag, node);
    g_autofree char *origin =
        g_strdup_printf("%s (%s:%zu)", flag->key, reader->file->path, yaml_line_of(node));
    return text &&
           settings_apply(reader->options, flag, text, SOURCE_CONFIG, origin, reader->file->error);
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
        g_strconcat(name, inner ? "." : NULL, inner ? yaml_text_of(inner) : NULL, NULL);
    const char *nearest = flag_nearest_key(whole);

    if (nearest)
        return fail_at(reader, key, "unknown key %s; did you mean %s?", whole, nearest);
    return fail_at(reader, key, "unknown key %.*s; `man gcsfuse-config` lists the keys",
                   SHOWN_BYTES, name);
}

static bool read_section(struct reader *reader, const char *section, const yaml_node_t *node,
                         int merges);

/* `merges` counts the "<<" keys that led here. What they bring yields to what is there. */
static bool read_pair(struct reader *reader, const char *section, const yaml_node_t *key,
                      const yaml_node_t *value, int merges)
{
    if (key->type != YAML_SCALAR_NODE)
        return fail_at(reader, key, "a key must be a word");

    g_autofree char *name = g_strconcat(section, *section ? "." : "", yaml_text_of(key), NULL);
    const struct flag *flag = flag_by_key(name);
    if (!flag)
        return flag_is_section(name) ? read_section(reader, name, value, merges)
                                     : fail_unknown(reader, name, key, value);

    const yaml_node_t *earlier = g_hash_table_lookup(reader->seen, flag);
    if (earlier)
        return merges > 0 || fail_at(reader, key, "%s is already set on line %zu", flag->key,
                                     yaml_line_of(earlier));
    g_hash_table_insert(reader->seen, (void *)flag, (void *)key);
    return read_value(reader, flag, value);
}

static bool read_merge(struct reader *reader, const char *section, const yaml_node_t *node,
                       int merges)
{
    if (merges > YAML_MAX_DEPTH)
        return fail_at(reader, node, "merged more than %d deep", YAML_MAX_DEPTH);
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

    if (yaml_is_null(node))
        return true;
    if (node->type != YAML_MAPPING_NODE)
        return fail_at(reader, node, "%s must hold lines of the form `key: value`",
                       *section ? section : "the file");
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = use_node(reader, pair->key);
        const yaml_node_t *value = key ? use_node(reader, pair->value) : NULL;
        if (!value)
            return false;
        if (!merge && yaml_is_bare(key, "^<<$"))
            merge = value;
        else if (!read_pair(reader, section, key, value, merges))
            return false;
    }
    return !merge || read_merge(reader, section, merge, merges + 1);
}

static bool read_document(const struct yaml_file *file, yaml_document_t *document, void *options)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct reader reader = {options, file, document, seen};

    return read_section(&reader, "", yaml_document_get_root_node(document), 0);
}

const GString *config_file_stand_in;

bool config_file_read(struct options *options, const char *path, GError **error)
{
    struct yaml_file file = {path, g_string_new(NULL), error};

    options->inputs.config_text = file.text;
    if (config_file_stand_in)
        g_string_append_len(file.text, config_file_stand_in->str,
                            (gssize)config_file_stand_in->len);
    else if (!yaml_file_load(path, file.text, error))
        return false;
    return yaml_file_parse(&file, read_document, options);
}

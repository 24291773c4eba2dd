#include "store/content_type.h"

#include "base/sync.h"

#define SYSTEM_TYPES "/etc/mime.types"

/* Container images often lack the system's table. */
static const char common_types[] = "application/gzip gz\n"
                                   "application/json json\n"
                                   "application/pdf pdf\n"
                                   "application/wasm wasm\n"
                                   "application/x-tar tar\n"
                                   "application/xml xml\n"
                                   "application/zip zip\n"
                                   "audio/mpeg mp3\n"
                                   "image/avif avif\n"
                                   "image/gif gif\n"
                                   "image/jpeg jpeg jpg\n"
                                   "image/png png\n"
                                   "image/svg+xml svg\n"
                                   "image/webp webp\n"
                                   "text/css css\n"
                                   "text/csv csv\n"
                                   "text/html htm html\n"
                                   "text/javascript js mjs\n"
                                   "text/plain txt\n"
                                   "video/mp4 mp4\n";

static void add_line(GHashTable *types, GStringChunk *strings, char *line)
{
    static const char blanks[] = " \t\r";
    char *rest = NULL;

    *strchrnul(line, '#') = '\0';

    const char *type = strtok_r(line, blanks, &rest);

    if (!type || !strchr(type, '/') || !g_str_is_ascii(type))
        return;
    for (const char *word; (word = strtok_r(NULL, blanks, &rest));) {
        g_autofree char *extension = g_ascii_strdown(word, -1);

        g_hash_table_insert(types, g_string_chunk_insert(strings, extension),
                            g_string_chunk_insert_const(strings, type));
    }
}

GHashTable *content_types_parse(const char *text, GStringChunk *strings)
{
    GHashTable *types = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *lines = g_strconcat(common_types, text, NULL);

    for (char *rest = lines; rest;)
        add_line(types, strings, strsep(&rest, "\n"));
    return types;
}

struct table {
    struct task_mutex loading;
    GStringChunk *strings;
    GHashTable *types;
};

static int load(void *arg)
{
    struct table *table = arg;
    g_autofree char *text = NULL;

    g_file_get_contents(SYSTEM_TYPES, &text, NULL, NULL);
    table->strings = g_string_chunk_new(4 * KIB);
    table->types = content_types_parse(text, table->strings);
    return 0;
}

const char *content_type_of(const char *name)
{
    static struct table table;
    const char *dot = strrchr(name, '.');

    if (!dot || strchr(dot, '/'))
        return NULL;
    task_mutex_lock(&table.loading);
    if (!table.types)
        task_offload(load, &table);
    task_mutex_unlock(&table.loading);

    g_autofree char *extension = g_ascii_strdown(dot + 1, -1);

    return g_hash_table_lookup(table.types, extension);
}

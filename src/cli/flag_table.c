/* Finds rows of the option table, by exact spelling or by resemblance. */
#include "cli/flag.h"

/* Longer than any name or key. */
#define MAX_WORD 96

static void add_rows(GPtrArray *table, const struct flag_topic *topics)
{
    for (const struct flag_topic *topic = topics; topic->title; topic++) {
        for (const struct flag *flag = topic->rows; flag->name; flag++)
            g_ptr_array_add(table, (void *)flag);
    }
}

const struct flag *const *flag_table(void)
{
    static GPtrArray *table;

    if (!table) {
        table = g_ptr_array_new();
        add_rows(table, honoured_topics);
        add_rows(table, ignored_topics);
        g_ptr_array_add(table, NULL);
    }
    return (const struct flag *const *)table->pdata;
}

const struct flag *flag_by_name(const char *name)
{
    for (const struct flag *const *row = flag_table(); *row; row++) {
        if (g_str_equal(name, (*row)->name) || g_strcmp0(name, (*row)->alias) == 0)
            return *row;
    }
    return NULL;
}

const struct flag *flag_by_key(const char *key)
{
    for (const struct flag *const *row = flag_table(); *row; row++) {
        if ((*row)->key && g_ascii_strcasecmp(key, (*row)->key) == 0)
            return *row;
    }
    return NULL;
}

bool flag_is_section(const char *section)
{
    size_t length = strlen(section);

    for (const struct flag *const *row = flag_table(); *row; row++) {
        const char *key = (*row)->key;
        if (key && g_ascii_strncasecmp(key, section, length) == 0 && key[length] == '.')
            return true;
    }
    return false;
}

const char *flag_value_name(const struct flag *flag)
{
    return flag->value_name ?: flag->type->value_name;
}

const char *flag_refused_value(const struct flag *flag)
{
    return flag->choices ? flag->choices[g_strv_length((char **)flag->choices) - 1] : "true";
}

const char *options_flag_name(const char *word, bool *is_switch)
{
    g_autofree char *wanted = g_strdelimit(g_strdup(word), "_", '-');

    for (const struct flag *const *row = flag_table(); *row; row++) {
        g_autofree char *name = g_strdelimit(g_strdup((*row)->name), "_", '-');
        if (!g_str_equal(name, wanted))
            continue;
        if (is_switch)
            *is_switch = !flag_value_name(*row);
        return (*row)->name;
    }
    return NULL;
}

/* Edits needed to turn `word` into `known`, which is shorter than MAX_WORD. */
static size_t edit_distance(const char *word, const char *known)
{
    size_t length = strlen(known);
    size_t costs[MAX_WORD];

    for (size_t j = 0; j <= length; j++)
        costs[j] = j;
    for (; *word; word++) {
        size_t diagonal = costs[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replace = diagonal + (*word != known[j - 1]);
            size_t insert_or_delete = MIN(costs[j], costs[j - 1]) + 1;
            diagonal = costs[j];
            costs[j] = MIN(replace, insert_or_delete);
        }
    }
    return costs[length];
}

static const char *last_component(const char *key)
{
    const char *dot = strrchr(key, '.');

    return dot ? dot + 1 : key;
}

/* Lower is closer, and SIZE_MAX is unrelated. A slip of a letter or two comes first, then a
 * setting in the wrong section or under its flag's name, then an abbreviation. */
static size_t remoteness(const char *word, const char *known, const struct flag *flag)
{
    size_t edits = edit_distance(word, known);
    const char *leaf = last_component(word);
    bool is_similar = edits <= (strlen(word) + 2) / 3 && edits < strlen(word);

    if (is_similar && edits <= 2)
        return edits;
    if (g_str_equal(leaf, flag->name) || g_str_equal(leaf, last_component(known)) ||
        g_strcmp0(word, flag->key) == 0)
        return 3;
    if (strlen(word) >= 3 && strstr(known, word))
        return 4;
    return is_similar ? 2 + edits : SIZE_MAX;
}

static const char *nearest(const char *word, bool among_keys)
{
    const char *best = NULL;
    size_t best_score = SIZE_MAX;

    if (strlen(word) >= MAX_WORD)
        return NULL;
    g_autofree char *lower = g_ascii_strdown(word, -1);
    for (const struct flag *const *row = flag_table(); *row; row++) {
        const char *known = among_keys ? (*row)->key : (*row)->name;
        size_t score = known ? remoteness(lower, known, *row) : SIZE_MAX;
        if (score < best_score) {
            best = known;
            best_score = score;
        }
    }
    return best;
}

const char *flag_nearest_name(const char *word)
{
    return nearest(word, false);
}

const char *flag_nearest_key(const char *word)
{
    return nearest(word, true);
}

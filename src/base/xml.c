#include "base/xml.h"

#define MOST_LEVELS 8

struct builder {
    struct xml *root;
    struct xml *open[MOST_LEVELS];
    struct xml **tails[MOST_LEVELS + 1]; /* where the next element of each level goes */
    unsigned depth;
};

static void on_start(GMarkupParseContext *context, const char *name, const char **keys,
                     const char **values, void *arg, GError **error)
{
    struct builder *builder = arg;

    if (builder->depth == MOST_LEVELS || (builder->depth == 0 && builder->root)) {
        g_set_error_literal(error, G_MARKUP_ERROR, G_MARKUP_ERROR_INVALID_CONTENT, "no room");
        return;
    }

    struct xml *element = g_new(struct xml, 1);

    *element = (struct xml){g_strdup(name)};
    *builder->tails[builder->depth] = element;
    builder->tails[builder->depth] = &element->next;
    builder->open[builder->depth++] = element;
    builder->tails[builder->depth] = &element->first;
}

static void on_end(GMarkupParseContext *context, const char *name, void *arg, GError **error)
{
    ((struct builder *)arg)->depth--;
}

static void on_text(GMarkupParseContext *context, const char *text, gsize length, void *arg,
                    GError **error)
{
    struct builder *builder = arg;
    struct xml *element = builder->depth > 0 ? builder->open[builder->depth - 1] : NULL;

    if (element && !element->first && !element->text && length > 0)
        element->text = g_strndup(text, length);
}

struct xml *xml_parse(const GString *text)
{
    static const GMarkupParser parser = {on_start, on_end, on_text};
    struct builder builder = {.tails = {&builder.root}};
    g_autoptr(GMarkupParseContext) context =
        g_markup_parse_context_new(&parser, G_MARKUP_TREAT_CDATA_AS_TEXT, &builder, NULL);

    if (g_markup_parse_context_parse(context, text->str, (gssize)text->len, NULL) &&
        g_markup_parse_context_end_parse(context, NULL))
        return builder.root;
    xml_free(builder.root);
    return NULL;
}

void xml_free(struct xml *root)
{
    for (struct xml *next; root; root = next) {
        next = root->next;
        xml_free(root->first);
        g_free(root->name);
        g_free(root->text);
        g_free(root);
    }
}

const struct xml *xml_child(const struct xml *parent, const char *name)
{
    const struct xml *child = parent ? parent->first : NULL;

    while (child && !g_str_equal(child->name, name))
        child = child->next;
    return child;
}

const char *xml_text_at(const struct xml *parent, const char *name)
{
    const struct xml *child = xml_child(parent, name);

    return child ? child->text : NULL;
}

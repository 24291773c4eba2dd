/* The small XML documents that services reply with, as trees of elements. Attributes are dropped,
 * and no entity is known beyond XML's own five. */
#pragma once

#include <glib.h>

#include "base/auto.h"

struct xml {
    char *name;
    char *text; /* before any child; NULL if there is none */
    struct xml *first;
    struct xml *next;
};

/* NULL unless it is one well-formed element of modest depth. Memory grows with the text. */
struct xml *xml_parse(const GString *text);
void xml_free(struct xml *root);
DEFINE_AUTO(xml, xml_free)

/* Each takes NULL, and gives NULL if there is no such child. */
const struct xml *xml_child(const struct xml *parent, const char *name);
const char *xml_text_at(const struct xml *parent, const char *name);

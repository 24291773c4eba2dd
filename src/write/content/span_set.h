/* Private to map.c: spans in order, none overlapping. They are packed into arrays, since scattered
 * writes make very many. It counts no references. */
#pragma once

#include "write/content/map.h"

struct span_set *span_set_new(void);
/* Calls `release` for each span. */
void span_set_free(struct span_set *set, void (*release)(const struct span *span));

/* NULL if there is none. The span may be changed in place as long as the order holds, and stays
 * where it is until the next insertion or removal. */
struct span *span_set_first_ending_after(const struct span_set *set, uint64_t position);

void span_set_insert(struct span_set *set, struct span span);
/* Removes the span that holds `position`. */
void span_set_remove(struct span_set *set, uint64_t position);

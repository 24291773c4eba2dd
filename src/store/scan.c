#include "store/scan.h"

void scan_end(struct scan *scan)
{
    store_page_clear(&scan->page);
}

bool scan_next(struct scan *scan)
{
    g_autofree char *token = g_steal_pointer(&scan->page.token);
    struct store_query query = scan->query;

    if (scan->page.objects && !token)
        return false;
    store_page_clear(&scan->page);
    query.token = token;
    scan->result = store_list(scan->store, &query, &scan->page);
    return scan->result == 0;
}

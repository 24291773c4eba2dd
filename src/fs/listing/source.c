#include "fs/listing/source.h"

#include <errno.h>

#include "fs/catalog/catalog.h"
#include "fs/catalog/outage.h"
#include "fs/listing/page.h"
#include "fs/node/growth.h"
#include "fs/node/state.h"

struct asking {
    struct fs *fs;
    const struct store_query *query;
    struct store_page *page;
    int64_t *known_at;
};

static TASK_FN int ask(void *arg)
{
    const struct asking *asking = arg;

    *asking->known_at = catalog_list(asking->fs, asking->query, false, asking->page);

    int result = *asking->known_at ? 0 : store_list(asking->fs->store, asking->query, asking->page);

    if (result < 0)
        return result;
    /* The server need not hold folders to the range. */
    if (asking->query->start || asking->query->end)
        page_clip(asking->page, asking->query->start, asking->query->end);
    result = growth_size_page(asking->fs->store, asking->page);
    if (result < 0)
        store_page_clear(asking->page);
    return result;
}

int source_list(struct node *dir, struct store_query query, struct store_page *page,
                int64_t *known_at)
{
    struct asking asking = {dir->fs, &query, page, known_at};

    if (query.token && g_str_has_prefix(query.token, CATALOG_TOKEN))
        query.start = (const char *)g_steal_pointer(&query.token) + strlen(CATALOG_TOKEN);

    int result = dir->fs->config.serves_stale ? outage_attempt(dir->fs, ask, &asking) : -EHOSTDOWN;

    if (result != -EHOSTDOWN)
        return result;
    *known_at = dir->fs->config.serves_stale ? outage_list(dir, &query, page) : NEVER_KNOWN;
    if (*known_at == NEVER_KNOWN)
        return ask(&asking);
    page_clip(page, query.start, query.end);
    return 0;
}

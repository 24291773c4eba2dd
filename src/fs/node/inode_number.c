#include "fs/node/inode_number.h"

#define ROOT_NUMBER 1
/* JavaScript holds a number in a double, and overlayfs wants the top bits for itself. */
#define NUMBER_BITS 53
/* Of the metadata share, for each number that is set aside. */
#define BYTES_PER_KEPT 2048

struct kept {
    uint64_t usual; /* what the name leads to */
    uint64_t number;
    GList link;
};

static struct {
    GHashTable *in_use;   /* the set of the `number` fields of nodes */
    GHashTable *reserved; /* the same, of each struct kept */
    GHashTable *kept;     /* by `usual` */
    GQueue kept_in_order;
    GChecksum *digest;
} numbers;

static void prepare(void)
{
    if (numbers.in_use)
        return;
    numbers.in_use = g_hash_table_new(g_int64_hash, g_int64_equal);
    numbers.reserved = g_hash_table_new(g_int64_hash, g_int64_equal);
    numbers.kept = g_hash_table_new(g_int64_hash, g_int64_equal);
    numbers.digest = g_checksum_new(G_CHECKSUM_MD5);
}

/* Backup tools remember these numbers, so the formula must outlast a release. */
static uint64_t digest_of(uint64_t seed, const char *text, bool is_dir)
{
    uint64_t words[2] = {GUINT64_TO_LE(seed)};
    gsize size = sizeof words;

    g_checksum_reset(numbers.digest);
    g_checksum_update(numbers.digest, (const guchar *)words, sizeof seed);
    g_checksum_update(numbers.digest, (const guchar *)text, -1);
    g_checksum_update(numbers.digest, (const guchar *)"/", is_dir);
    g_checksum_get_digest(numbers.digest, (guint8 *)words, &size);
    return MAX(GUINT64_FROM_LE(words[0]) >> (64 - NUMBER_BITS), ROOT_NUMBER + 1);
}

static uint64_t usual_number(const struct node *node)
{
    if (node == node->fs->root && !*node->name)
        return ROOT_NUMBER;
    return digest_of(node->parent ? node_number(node->parent) : ROOT_NUMBER, node->name,
                     node->kind == NODE_DIR);
}

/* Returns the number that was set aside, or 0. */
static uint64_t take_kept(uint64_t usual)
{
    g_autofree struct kept *kept = g_hash_table_lookup(numbers.kept, &usual);

    if (!kept)
        return 0;
    g_hash_table_remove(numbers.kept, &kept->usual);
    g_hash_table_remove(numbers.reserved, &kept->number);
    g_queue_unlink(&numbers.kept_in_order, &kept->link);
    return kept->number;
}

/* A file that has lost its name and is not open only waits for the kernel to forget it. */
static bool is_free(uint64_t number)
{
    const char *field = g_hash_table_lookup(numbers.in_use, &number);

    if (!field)
        return !g_hash_table_contains(numbers.reserved, &number);

    const struct node *holder = (const void *)(field - offsetof(struct node, number));

    return holder->kind == NODE_FILE && !holder->parent && !holder->file;
}

uint64_t node_number(struct node *node)
{
    if (node->number)
        return node->number;
    prepare();

    uint64_t usual = usual_number(node);
    uint64_t number = take_kept(usual) ?: usual;

    /* The serial keeps this short when one name is used over and over, and renamed each time. */
    while (!is_free(number))
        number = digest_of(number + node->ino, "", false);
    node->number = number;
    g_hash_table_add(numbers.in_use, &node->number);
    return number;
}

void node_keep_number(struct node *node)
{
    uint64_t usual = node->number ? usual_number(node) : 0;

    if (node->number == usual)
        return;

    struct kept *kept = g_new(struct kept, 1);

    *kept = (struct kept){.usual = usual, .number = node->number, .link.data = kept};
    take_kept(usual);
    node_release_number(node);
    g_hash_table_insert(numbers.kept, &kept->usual, kept);
    g_hash_table_add(numbers.reserved, &kept->number);
    g_queue_push_tail_link(&numbers.kept_in_order, &kept->link);
    while (numbers.kept_in_order.length > MAX(node->fs->config.cache_bytes / BYTES_PER_KEPT, 1))
        take_kept(((struct kept *)g_queue_peek_head(&numbers.kept_in_order))->usual);
}

void node_release_number(struct node *node)
{
    if (node->number && g_hash_table_lookup(numbers.in_use, &node->number) == &node->number)
        g_hash_table_remove(numbers.in_use, &node->number);
}

void node_inherit_number(struct node *node, uint64_t number)
{
    prepare();
    node_release_number(node);
    node->number = number;
    if (number && is_free(number))
        g_hash_table_add(numbers.in_use, &node->number);
}

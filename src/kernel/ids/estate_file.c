#include "kernel/ids/estate_file.h"

#include <errno.h>
#include <unistd.h>

#include "base/compare.h"
#include "kernel/ids/succession_version.h"

#define MOST_UNWRITTEN (64 * KIB)

struct header {
    uint64_t version;
    int64_t sealed_at;
};

void pack_connection(struct pack *pack, struct connection *connection)
{
    size_t size = 0;
    const void *handshake =
        pack_reads(pack) ? NULL : g_bytes_get_data(connection->handshake, &size);

    pack_owned_text(pack, &connection->real_path);
    handshake = pack_bytes(pack, handshake, &size);
    if (pack_reads(pack))
        connection->handshake = g_bytes_new(handshake, size);
}

static void write_at(struct estate_writer *writer, const void *data, size_t size, uint64_t offset)
{
    ssize_t written =
        writer->error || size == 0 ? (ssize_t)size : pwrite(writer->fd, data, size, (off_t)offset);

    if (written != (ssize_t)size)
        writer->error = written < 0 ? -errno : -ENOSPC;
}

int estate_write_out(struct estate_writer *writer)
{
    write_at(writer, writer->unwritten->data, writer->unwritten->len, writer->length);
    writer->length += writer->unwritten->len;
    g_byte_array_set_size(writer->unwritten, 0);
    return writer->error;
}

int estate_seal(struct estate_writer *writer)
{
    struct header header = {SUCCESSION_VERSION, g_get_monotonic_time()};

    estate_write_out(writer);
    write_at(writer, &header, sizeof header, 0);
    return writer->error;
}

void estate_add(struct estate_writer *writer, enum entry_kind kind, uint64_t id)
{
    struct pack pack = {writer->unwritten};
    size_t size = writer->entry.written->len;

    pack_number(&pack, kind);
    pack_number(&pack, id);
    pack_bytes(&pack, writer->entry.written->data, &size);
    g_byte_array_set_size(writer->entry.written, 0);
    if (writer->unwritten->len > MOST_UNWRITTEN)
        estate_write_out(writer);
}

void estate_add_node(struct estate_writer *writer, const struct ids *ids, struct node *node)
{
    uint64_t lookups = id_table_count(ids->nodes, fs_serial_of(node));

    if (writer->whole || lookups > 0 || fs_node_matters(node)) {
        pack_number(&writer->entry, lookups);
        fs_pack_node(node, &writer->entry, writer->whole);
    }
    estate_add(writer, ENTRY_NODE, fs_serial_of(node));
}

void estate_add_file(struct estate_writer *writer, struct handle *handle)
{
    fs_pack_file(handle, &writer->entry);
    estate_add(writer, ENTRY_FILE, fs_serial_of_file(handle));
}

void estate_add_dir(struct estate_writer *writer, struct dir_handle *handle)
{
    fs_pack_dir(handle, &writer->entry, writer->whole);
    estate_add(writer, ENTRY_DIR, fs_serial_of_dir(handle));
}

static void add_ids(struct estate_writer *writer, const struct ids *ids)
{
    g_autoptr(GPtrArray) nodes = fs_held_nodes(ids->fs);
    g_autoptr(GPtrArray) files = id_table_items(ids->files);
    g_autoptr(GPtrArray) dirs = id_table_items(ids->dirs);

    for (unsigned i = 0; i < nodes->len; i++)
        estate_add_node(writer, ids, nodes->pdata[i]);
    for (unsigned i = 0; i < files->len; i++)
        estate_add_file(writer, files->pdata[i]);
    for (unsigned i = 0; i < dirs->len; i++)
        estate_add_dir(writer, dirs->pdata[i]);
}

void estate_begin(struct estate_writer *writer, int fd, bool whole,
                  const struct connection *connection, const struct ids *ids)
{
    struct connection copy = *connection;

    *writer = (struct estate_writer){
        .fd = fd,
        .whole = whole,
        .length = sizeof(struct header),
        .error = ftruncate(fd, 0) < 0 ? -errno : 0,
        .entry = {g_byte_array_new(), g_array_new(FALSE, FALSE, sizeof(int))},
        .unwritten = g_byte_array_new(),
    };
    pack_connection(&writer->entry, &copy);
    estate_add(writer, ENTRY_CONNECTION, 0);
    add_ids(writer, ids);
}

void estate_writer_clear(struct estate_writer *writer)
{
    g_clear_pointer(&writer->entry.written, g_byte_array_unref);
    g_clear_pointer(&writer->entry.descriptors, g_array_unref);
    g_clear_pointer(&writer->unwritten, g_byte_array_unref);
}

int64_t estate_sealed_at(int fd)
{
    struct header header;

    if (pread(fd, &header, sizeof header, 0) != sizeof header)
        return 0;
    return header.version == SUCCESSION_VERSION ? header.sealed_at : 0;
}

static int compare_subjects(const void *left, const void *right)
{
    const struct estate_entry *a = left, *b = right;

    return (int)a->kind - (int)b->kind ?: compare_uint64s(&a->id, &b->id);
}

static void drop_superseded(GArray *entries)
{
    struct estate_entry *all = (struct estate_entry *)entries->data;
    unsigned kept = 0;

    /* This sort is stable. */
    g_array_sort(entries, compare_subjects);
    for (unsigned i = 0; i < entries->len; i++)
        if (all[i].size > 0 && (i + 1 == entries->len || compare_subjects(&all[i], &all[i + 1])))
            all[kept++] = all[i];
    g_array_set_size(entries, kept);
}

bool estate_read(struct estate *estate, int fd, GError **error)
{
    *estate = (struct estate){g_mapped_file_new_from_fd(fd, FALSE, error)};
    if (!estate->file)
        return false;

    struct pack pack =
        pack_reading(g_mapped_file_get_contents(estate->file) + sizeof(struct header),
                     g_mapped_file_get_length(estate->file) - sizeof(struct header));

    estate->entries = g_array_new(FALSE, FALSE, sizeof(struct estate_entry));
    while (pack.left > 0 && !pack.torn) {
        struct estate_entry entry = {0};

        PACK(&pack, entry.kind);
        PACK(&pack, entry.id);
        entry.content = pack_bytes(&pack, NULL, &entry.size);
        g_array_append_vals(estate->entries, &entry, !pack.torn);
    }
    drop_superseded(estate->entries);
    return true;
}

void estate_clear(struct estate *estate)
{
    g_clear_pointer(&estate->entries, g_array_unref);
    g_clear_pointer(&estate->file, g_mapped_file_unref);
}

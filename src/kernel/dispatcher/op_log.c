#include "kernel/dispatcher/op_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/log.h"

struct op {
    const char *verb;
    bool only_if_failed;
    bool has_name;  /* of a child of the request's node, */
    size_t name_at; /* this far into its body */
};

#define NAME_FIRST .has_name = true
#define NAME_AFTER(type) .has_name = true, .name_at = sizeof(struct type)

static const struct op ops[] = {
    [FUSE_LOOKUP] = {"look up", .only_if_failed = true, NAME_FIRST},
    [FUSE_GETATTR] = {"stat", .only_if_failed = true},
    [FUSE_READLINK] = {"readlink", .only_if_failed = true},
    [FUSE_GETXATTR] = {"getxattr", .only_if_failed = true},
    [FUSE_LISTXATTR] = {"listxattr", .only_if_failed = true},
    [FUSE_READDIRPLUS] = {"list", .only_if_failed = true},
    [FUSE_OPENDIR] = {"open directory"},
    [FUSE_FSYNCDIR] = {"fsync"},
    [FUSE_SETATTR] = {"set attributes of"},
    [FUSE_SETXATTR] = {"setxattr"},
    [FUSE_REMOVEXATTR] = {"removexattr"},
    [FUSE_MKDIR] = {"mkdir", NAME_AFTER(fuse_mkdir_in)},
    [FUSE_MKNOD] = {"mknod", NAME_AFTER(fuse_mknod_in)},
    [FUSE_SYMLINK] = {"symlink", NAME_FIRST},
    [FUSE_LINK] = {"link", NAME_AFTER(fuse_link_in)},
    [FUSE_UNLINK] = {"unlink", NAME_FIRST},
    [FUSE_RMDIR] = {"rmdir", NAME_FIRST},
    [FUSE_RENAME] = {"rename", NAME_AFTER(fuse_rename_in)},
    [FUSE_RENAME2] = {"rename", NAME_AFTER(fuse_rename2_in)},
    [FUSE_CREATE] = {"create", NAME_AFTER(fuse_create_in)},
    [FUSE_OPEN] = {"open"},
    [FUSE_READ] = {"read"},
    [FUSE_WRITE] = {"write"},
    [FUSE_FALLOCATE] = {"fallocate"},
    [FUSE_COPY_FILE_RANGE] = {"copy"},
    [FUSE_FSYNC] = {"fsync"},
    [FUSE_FLUSH] = {"close"},
    [FUSE_RELEASE] = {"last close of"},
};

/* `name` is that of a child, or NULL. */
static void put_path(GString *out, const struct ids *ids, uint64_t id, const char *name)
{
    const struct node *node = id_table_find(ids->nodes, id);
    g_autofree char *path = node ? fs_path_of(node) : g_strdup_printf("(inode %" PRIu64 ")", id);

    g_string_append_printf(out, " %s", path);
    if (name)
        g_string_append_printf(out, "%s%s", g_str_has_suffix(path, "/") ? "" : "/", name);
}

static void put_range(GString *out, uint64_t size, uint64_t offset)
{
    g_string_append_printf(out, " (%" PRIu64 " bytes at %" PRIu64 ")", size, offset);
}

static void put_open_flags(GString *out, uint32_t flags)
{
    static const char *const modes[] = {[O_RDONLY] = "read-only",
                                        [O_WRONLY] = "write-only",
                                        [O_RDWR] = "read-write",
                                        [O_ACCMODE] = "no access"};

    g_string_append_printf(out, " (%s%s%s%s)", modes[flags & O_ACCMODE],
                           flags & O_TRUNC ? ", truncate" : "", flags & O_APPEND ? ", append" : "",
                           flags & O_DIRECT ? ", direct" : "");
}

static void put_details(GString *out, const struct ids *ids, const struct fuse_in_header *request,
                        const char *name)
{
    switch (request->opcode) {
    case FUSE_OPEN:
        put_open_flags(out, REQUEST_FIELD(request, fuse_open_in, flags));
        break;
    case FUSE_READ:
        put_range(out, REQUEST_FIELD(request, fuse_read_in, size),
                  REQUEST_FIELD(request, fuse_read_in, offset));
        break;
    case FUSE_WRITE:
        put_range(out, REQUEST_FIELD(request, fuse_write_in, size),
                  REQUEST_FIELD(request, fuse_write_in, offset));
        break;
    case FUSE_SETATTR:
        if (REQUEST_FIELD(request, fuse_setattr_in, valid) & FATTR_SIZE)
            g_string_append_printf(out, " (size %" PRIu64 ")",
                                   REQUEST_FIELD(request, fuse_setattr_in, size));
        break;
    case FUSE_RENAME:
    case FUSE_RENAME2: /* which begins alike */
        put_path(g_string_append(out, " to"), ids, REQUEST_FIELD(request, fuse_rename_in, newdir),
                 name + strlen(name) + 1);
        break;
    case FUSE_COPY_FILE_RANGE:
        put_path(g_string_append(out, " to"), ids,
                 REQUEST_FIELD(request, fuse_copy_file_range_in, nodeid_out), NULL);
        break;
    default:
        break;
    }
}

char *op_log_describe(const struct ids *ids, const struct fuse_in_header *request)
{
    if (request->opcode >= G_N_ELEMENTS(ops) || !ops[request->opcode].verb)
        return NULL;

    const struct op *op = &ops[request->opcode];
    const char *after_fields = (const char *)(request + 1) + op->name_at;
    GString *out = g_string_new(op->verb);

    put_path(out, ids, request->nodeid, op->has_name ? after_fields : NULL);
    put_details(out, ids, request, after_fields);
    if (request->pid != 0)
        g_string_append_printf(out, " by pid %u", request->pid);
    return g_string_free(out, false);
}

/* A positive errno, or 0. */
static int failure_in(uint32_t opcode, const struct iovec *reply, int count)
{
    int error = -((const struct fuse_out_header *)reply[0].iov_base)->error;

    /* The kernel is told of a missing name by a success. */
    if (opcode == FUSE_LOOKUP && count > 1)
        return ((const struct fuse_entry_out *)reply[1].iov_base)->nodeid == 0 ? ENOENT : 0;
    /* `ls -l` asks every file for attributes that none has. */
    return opcode == FUSE_GETXATTR && (error == ENODATA || error == EOPNOTSUPP) ? 0 : error;
}

void op_log_reply(uint32_t opcode, const char *description, const struct iovec *reply, int count,
                  int64_t duration)
{
    const struct fuse_out_header *header = reply[0].iov_base;
    int error = failure_in(opcode, reply, count);
    double ms = (double)duration / MILLISECOND;

    if (error != 0)
        log_debug("%s: failed in %.1f ms: %s", description, ms, g_strerror(error));
    else if (opcode == FUSE_READ)
        log_debug("%s: %zu bytes in %.1f ms", description, header->len - sizeof *header, ms);
    else if (!ops[opcode].only_if_failed)
        log_debug("%s: done in %.1f ms", description, ms);
}

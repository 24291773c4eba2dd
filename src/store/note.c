#include "store/note.h"

#include <errno.h>
#include <string.h>

#include "base/crc32c.h"
#include "base/random_id.h"
#include "store/append.h"
#include "store/scratch.h"

#define NOTE_KEY "gcsfuse-c-note"

char *note_name(struct store *store, const char *kind, const char *subject)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, subject, -1);

    store_can_scratch(store);
    return g_strdup_printf("%s" STORE_SCRATCH_DIR "/%s_%.32s", store_scratch_home(store), kind,
                           digest);
}

static void replace(struct object **slot, struct object *object)
{
    object_unref(*slot);
    *slot = object;
}

int note_write(struct store *store, const char *name, const char *text, struct object **note)
{
    /* Where equal bytes have equal versions, these make it new. Appending them would take a second
     * step, but there every object has a version of its own. */
    struct random_id nonce = random_id_new();
    size_t length = store_can_append(store) ? 0 : strlen(nonce.text);
    struct chunk chunk = {.data = nonce.text, .fd = -1, .length = length};
    struct store_body body = {&chunk, length > 0, crc32c_extend(0, nonce.text, length)};
    const char *metadata[] = {NOTE_KEY, text, NULL};
    struct store_target target = {.name = name, .replaces = *note, .metadata = metadata};
    struct object *made = NULL;
    int result = store_upload(store, &target, &body, &made);

    if (result == 0)
        replace(note, made);
    return result;
}

int note_read(struct store *store, const char *name, struct object **note)
{
    struct object *found = NULL;
    int result = store_stat(store, name, &found);

    if (result < 0 && result != -ENOENT)
        return result;
    replace(note, found);
    return 0;
}

const char *note_text(const struct object *note)
{
    return pairs_get(note->metadata, NOTE_KEY) ?: "";
}

int64_t note_watch_silence(struct note_watch *watch, const struct object *note, int64_t asked_at)
{
    if (watch->since == 0 || !version_equal(watch->version, note->version))
        *watch = (struct note_watch){note->version, g_get_monotonic_time()};
    return MAX(asked_at - watch->since, 0);
}

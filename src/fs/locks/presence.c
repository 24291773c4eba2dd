#include "fs/locks/presence.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/random_id.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "store/object_pack.h"

#define RENEWALS_PER_LEASE 4
#define ID_DIGITS 14
#define CHECK_INTERVAL (500 * MILLISECOND)
#define MOST_SUSPECTS 1024
#define NOTE_PREFIX "1 "

struct suspect {
    uint64_t mount; /* first, so that it is its own key */
    struct note_watch watch;
    int64_t checked_at;
};

static TASK_FN char *name_of(const struct presence *presence, uint64_t mount)
{
    g_autofree char *subject = g_strdup_printf("%" PRIx64, mount);

    return note_name(presence->store, "mount", subject);
}

static void lose(struct presence *presence)
{
    if (presence->lost)
        return;
    presence->lost = true;
    log_error("This mount could not renew its lease in time, so its shared locks are lost. Nothing "
              "can be changed until their holders have let go.");
    task_group_cancel(&presence->renewal);
    presence->on_news(presence->arg);
}

bool presence_is_lost(struct presence *presence)
{
    if (presence->id && boot_clock() >= presence->trusted_until)
        lose(presence);
    return presence->lost;
}

/* A tenth of the lease is left for clocks that run unevenly. */
static int64_t trusted_part(const struct presence *presence)
{
    return presence->lease / 10 * 9;
}

/* The time counts from before the request. */
static TASK_FN int write_note(struct presence *presence)
{
    g_autofree char *text = g_strdup_printf(NOTE_PREFIX "%" PRId64, presence->lease / MILLISECOND);
    int64_t began = boot_clock();
    int result = note_write(presence->store, presence->name, text, &presence->note);

    if (result == 0 && !presence_is_lost(presence)) {
        presence->trusted_until = began + trusted_part(presence);
        presence->on_news(presence->arg);
    }
    return result;
}

static TASK_FN int keep_renewing(void *arg)
{
    struct presence *presence = arg;

    int64_t interval = presence->lease / RENEWALS_PER_LEASE;
    /* The last renewal may have been another process's. */
    int64_t age = boot_clock() - presence->trusted_until + trusted_part(presence);

    for (int64_t pause = CLAMP(interval - age, 0, interval);
         task_sleep(pause) == 0 && !presence_is_lost(presence); pause = interval) {
        presence->renewing = true;
        if (write_note(presence) == -ESTALE)
            lose(presence);
        presence->renewing = false;
    }
    return 0;
}

/* A renewal may hang for ever, and those who wait for a lock must hear of the loss. */
static TASK_FN int watch_the_time(void *arg)
{
    struct presence *presence = arg;

    while (!presence_is_lost(presence) &&
           task_sleep(MAX(presence->trusted_until - boot_clock(), 1)) == 0)
        continue;
    return 0;
}

static void start_tasks(struct presence *presence)
{
    task_group_spawn(&presence->renewal, keep_renewing, presence);
    task_group_spawn(&presence->watch, watch_the_time, presence);
}

void presence_pack(struct presence *presence, struct pack *pack)
{
    PACK(pack, presence->id);
    PACK(pack, presence->trusted_until);
    PACK(pack, presence->lost);
    pack_owned_text(pack, &presence->name);
    pack_object(pack, &presence->note);
    if (pack_reads(pack) && presence->id)
        start_tasks(presence);
}

static uint64_t new_id(void)
{
    struct random_id random = random_id_new();

    random.text[ID_DIGITS] = '\0';
    return g_ascii_strtoull(random.text, NULL, 16) ?: 1;
}

static TASK_FN int enter(struct presence *presence)
{
    uint64_t id = new_id();

    g_free(presence->name);
    presence->name = name_of(presence, id);

    int result = write_note(presence);

    /* After an outage, most of the lease may have gone by. No ledger has the id yet. */
    while (result == 0 && presence->trusted_until - boot_clock() < presence->lease / 2)
        result = write_note(presence);
    if (result < 0) {
        g_clear_pointer(&presence->note, object_unref);
        return result;
    }
    presence->id = id;
    start_tasks(presence);
    return 0;
}

int presence_enter(struct presence *presence)
{
    task_mutex_lock(&presence->changing);

    int result = presence->id ? 0 : enter(presence);

    task_mutex_unlock(&presence->changing);
    return result;
}

void presence_leave(struct presence *presence)
{
    task_mutex_lock(&presence->changing);
    presence->id = 0;
    presence->lost = false;
    task_group_cancel(&presence->renewal);
    task_group_cancel(&presence->watch);
    task_group_join(&presence->renewal);
    task_group_join(&presence->watch);
    presence->lost = false;
    /* A renewal that was cut short may have been made. */
    if (presence->note && store_delete(presence->store, presence->note) == -ESTALE &&
        note_read(presence->store, presence->name, &presence->note) == 0 && presence->note)
        store_delete(presence->store, presence->note);
    g_clear_pointer(&presence->note, object_unref);
    g_clear_pointer(&presence->name, g_free);
    task_mutex_unlock(&presence->changing);
}

static struct suspect *suspect_of(struct presence *presence, uint64_t mount)
{
    if (!presence->suspects)
        presence->suspects = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);

    struct suspect *suspect = g_hash_table_lookup(presence->suspects, &mount);

    if (suspect)
        return suspect;
    if (g_hash_table_size(presence->suspects) >= MOST_SUSPECTS)
        g_hash_table_remove_all(presence->suspects);
    suspect = g_new0(struct suspect, 1);
    suspect->mount = mount;
    g_hash_table_add(presence->suspects, suspect);
    return suspect;
}

/* A note that this release cannot read never expires. */
static int64_t lease_in(const struct object *note)
{
    int64_t milliseconds;

    if (g_str_has_prefix(note_text(note), NOTE_PREFIX) &&
        g_ascii_string_to_signed(note_text(note) + sizeof NOTE_PREFIX - 1, 10, 1,
                                 YEAR / MILLISECOND, &milliseconds, NULL))
        return milliseconds * MILLISECOND;
    return FOREVER;
}

bool presence_is_dead(struct presence *presence, uint64_t mount)
{
    g_autofree char *name = name_of(presence, mount);
    AUTO(object) note = NULL;
    int64_t now = g_get_monotonic_time();

    if (now - suspect_of(presence, mount)->checked_at < CHECK_INTERVAL ||
        note_read(presence->store, name, &note) < 0)
        return false;
    if (!note)
        return true;

    struct suspect *suspect = suspect_of(presence, mount);

    suspect->checked_at = now;
    if (note_watch_silence(&suspect->watch, note, now) < lease_in(note) ||
        store_delete(presence->store, note) < 0)
        return false;
    log_warning("A mount that shares locks with this one has fallen silent; its locks pass on.");
    return true;
}

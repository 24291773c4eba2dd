/* The input is the newest file of a write-back journal. */
#include "fs/write_back/journal.h"
#include "fuzz.h"

/* The changes that the journal holds, as JSON, or NULL if it is refused. */
static TASK_FN json_t *read_changes(void)
{
    struct journal_config config = {fuzz_directory(), .bucket = "b", .prefix = ""};
    g_autoptr(GPtrArray) left = g_ptr_array_new_with_free_func((GDestroyNotify)change_free);
    g_autoptr(GError) error = NULL;
    struct journal *journal = journal_open(&config, left, &error);

    g_assert_true(!journal == (error != NULL));
    if (!journal)
        return NULL;
    journal_close(journal);

    json_t *changes = json_array();

    for (unsigned i = 0; i < left->len; i++) {
        const struct change *change = left->pdata[i];

        g_assert_null(strchr(change->content.text, '/'));
        g_assert_cmpint(json_array_append_new(changes, change_encode(change)), ==, 0);
    }
    return changes;
}

/* A journal is either left as it was, or the next mount finds the same changes in it. */
static TASK_FN void open_twice(void *input)
{
    g_autofree char *path = g_build_filename(fuzz_directory(), "journal-00000001", NULL);
    size_t size;
    const void *data = g_bytes_get_data(input, &size);

    fuzz_write(path, data, size);

    g_autoptr(json_t) first = read_changes();
    g_autoptr(json_t) second = read_changes();
    g_autofree char *kept = NULL;
    size_t kept_size = 0;

    if (first) {
        g_assert_true(json_equal(first, second));
    } else {
        g_assert_true(g_file_get_contents(path, &kept, &kept_size, NULL));
        g_assert_cmpmem(kept, kept_size, data, size);
    }
    fuzz_remove_files(fuzz_directory());
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) input = g_bytes_new(data, size);

    task_run_main(open_twice, input);
    return 0;
}

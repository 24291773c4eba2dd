#include "fs/predict/file_sets.h"
#include "fs/predict/set_members.h"
#include "suite.h"

#define READ_INTERVAL (5 * MILLISECOND)

/* A mount with no I/O: what is guessed is there at once, and takes room until it is read. */
static struct fs fs;
static GHashTable *fetched;
static GRand *dice;
static int64_t now;
static uint64_t room;

static struct {
    uint64_t reads, bytes_read;
    uint64_t guesses, bytes_guessed;
    uint64_t waits; /* reads of files that had not been guessed */
} counts;

static void set_up(void)
{
    fs = (struct fs){.config.cache_bytes = 32 * MIB};
    fs.root = node_new_root(&fs);
    fetched = g_hash_table_new(NULL, NULL);
    dice = g_rand_new_with_seed(1);
    now = MINUTE;
    room = 100 * GIB;
    memset(&counts, 0, sizeof counts);
}

static void tear_down(void)
{
    ck_assert_uint_le(counts.guesses, SET_GUESSES_PER_READ * counts.reads);
    ck_assert_uint_le(counts.bytes_guessed, SET_GUESSES_PER_READ * counts.bytes_read);
    file_sets_free(fs.file_sets);
    node_free_all(&fs);
    g_hash_table_unref(fetched);
    g_rand_free(dice);
}

static uint64_t room_left(struct fs *unused G_GNUC_UNUSED)
{
    return room;
}

static enum guess_result fetch(struct node *node)
{
    if (node->object->size > room)
        return GUESS_NO_ROOM;
    ck_assert(g_hash_table_add(fetched, node));
    room -= node->object->size;
    counts.guesses++;
    counts.bytes_guessed += node->object->size;
    return GUESS_TAKEN;
}

static void read_file(struct node *node, bool in_order)
{
    static const struct set_outlet outlet = {room_left, fetch};

    if (g_hash_table_remove(fetched, node))
        room += node->object->size;
    else
        counts.waits++;
    counts.reads++;
    counts.bytes_read += node->object->size;
    file_sets_note_open(node);
    file_sets_observe(node, in_order, now += READ_INTERVAL, &outlet);
}

static void read_files(const GPtrArray *files, unsigned first, unsigned count)
{
    for (unsigned i = first; i < first + count; i++)
        read_file(files->pdata[i], false);
}

static struct node *add_file(const char *path, uint64_t size)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    AUTO(object) object = object_new(&(struct object){.name = path, .size = size});
    struct node *dir = fs.root;
    char **name = names;

    for (; name[1]; name++)
        dir = node_child(dir, *name) ?: node_learn(dir, *name, NODE_DIR, NULL, node_clock());
    return node_learn(dir, *name, NODE_FILE, object, node_clock());
}

static void shuffle(GPtrArray *files)
{
    for (unsigned i = 1; i < files->len; i++) {
        int other = g_rand_int_range(dice, 0, (int)i + 1);
        void *file = files->pdata[i];

        files->pdata[i] = files->pdata[other];
        files->pdata[other] = file;
    }
}

/* Shuffled, and of 1 to 40 kB. */
static GPtrArray *add_tree(const char *top, unsigned dirs, unsigned count, const char *suffix)
{
    GPtrArray *files = g_ptr_array_new();

    for (unsigned i = 0; i < count; i++) {
        g_autofree char *path =
            g_strdup_printf("%s/%u/%u/%u%s", top, i % dirs % 7, i % dirs, i, suffix);

        g_ptr_array_add(files, add_file(path, (uint64_t)g_rand_int_range(dice, 1000, 40000)));
    }
    shuffle(files);
    return files;
}

static void replay(const char *path)
{
    g_autoptr(GPtrArray) reads = g_ptr_array_new();
    g_autofree char *text = NULL;

    ck_assert(g_file_get_contents(path, &text, NULL, NULL));

    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);

    for (char **line = lines; *line; line++) {
        if (**line == '#')
            continue;

        g_auto(GStrv) fields = g_strsplit(*line, " ", 3);
        struct node *file = add_file(fields[2], g_ascii_strtoull(fields[1], NULL, 10));

        if (g_str_equal(fields[0], "read"))
            g_ptr_array_add(reads, file);
    }
    read_files(reads, 0, reads->len);
}

static const struct {
    unsigned dirs, files;
    const char *suffix;
} trees[] = {{1, 700, ".JPEG"}, {37, 2500, ".wav"}, {400, 1600, ""}, {900, 900, ".tar.gz"}};

START_TEST(a_shuffle_waits_for_a_tenth_of_its_files)
{
    g_autoptr(GPtrArray) files =
        add_tree("data", trees[_i].dirs, trees[_i].files, trees[_i].suffix);

    read_files(files, 0, files->len);
    ck_assert_uint_le(counts.waits, files->len / 9);
    ck_assert_uint_eq(g_hash_table_size(fetched), 0);
}
END_TEST

START_TEST(one_worker_of_many_gets_next_to_no_guesses)
{
    g_rand_set_seed(dice, (guint32)_i);

    g_autoptr(GPtrArray) files = add_tree("data", 1U << _i, 4096, ".npz");

    read_files(files, 0, files->len / 64);
    ck_assert_uint_eq(counts.guesses, 0);
}
END_TEST

START_TEST(a_reader_that_stops_has_paid_only_since_its_set_was_found)
{
    g_autoptr(GPtrArray) files = add_tree("data", 1, 3200, ".png");

    read_files(files, 0, 199);
    ck_assert_uint_eq(counts.guesses, 0);
    read_files(files, 199, 30);
    ck_assert_uint_gt(counts.guesses, 0);
    ck_assert_uint_le(counts.guesses, 30 * SET_GUESSES_PER_READ);
}
END_TEST

START_TEST(a_recorded_import_gets_bytecode_and_no_source)
{
    GHashTableIter each;
    void *node;

    replay("tests/unit/traces/import.trace");
    ck_assert_uint_gt(counts.reads, 100);
    ck_assert_uint_le(counts.waits, counts.reads / 4);
    g_hash_table_iter_init(&each, fetched);
    while (g_hash_table_iter_next(&each, &node, NULL))
        ck_assert(g_str_has_suffix(((struct node *)node)->name, ".pyc"));
}
END_TEST

START_TEST(a_recorded_compilation_gets_its_headers)
{
    replay("tests/unit/traces/compile.trace");
    ck_assert_uint_gt(counts.reads, 100);
    ck_assert_uint_le(counts.waits, counts.reads / 4);
}
END_TEST

START_TEST(other_kinds_large_files_and_local_ones_are_left)
{
    g_autoptr(GPtrArray) images = add_tree("data", 3, 300, ".jpg");
    g_autoptr(GPtrArray) labels = add_tree("data", 3, 300, ".xml");
    struct node *local = add_file("data/new.jpg", 10);

    node_set_local(local, true);
    add_file("data/large.jpg", SET_LARGEST_FILE + 1);
    add_file("data/empty.jpg", 0);
    read_files(images, 0, images->len);
    ck_assert_uint_gt(counts.guesses, 200);
    ck_assert_uint_eq(g_hash_table_size(fetched), 0);
}
END_TEST

START_TEST(a_set_is_found_beside_a_far_larger_one)
{
    g_autoptr(GPtrArray) training = add_tree("train", 10, 6000, ".jpg");
    g_autoptr(GPtrArray) validation = add_tree("val", 10, 300, ".jpg");

    read_files(validation, 0, validation->len);
    ck_assert_uint_le(counts.waits, 40);
    ck_assert_uint_eq(g_hash_table_size(fetched), 0);
}
END_TEST

START_TEST(small_reads_do_not_pay_for_large_guesses)
{
    g_autoptr(GPtrArray) files = add_tree("data", 1, 20, ".bin");

    for (unsigned i = 0; i < 100; i++) {
        g_autofree char *path = g_strdup_printf("data/0/0/large-%u.bin", i);

        add_file(path, SET_LARGEST_FILE);
    }
    read_files(files, 0, files->len);
    ck_assert_uint_gt(counts.guesses, 0);
    ck_assert_uint_le(counts.bytes_guessed, SET_GUESSES_PER_READ * counts.bytes_read);
}
END_TEST

START_TEST(reads_in_order_start_nothing)
{
    g_autoptr(GPtrArray) files = add_tree("data", 1, 200, ".csv");

    for (unsigned i = 0; i < 100; i++)
        read_file(files->pdata[i], true);
    ck_assert_uint_eq(counts.guesses, 0);
}
END_TEST

START_TEST(names_that_the_program_brought_start_nothing)
{
    g_autoptr(GPtrArray) listed = add_tree("data", 20, 200, ".jpg");
    g_autoptr(GPtrArray) named = add_tree("data", 20, 100, "-named.jpg");

    for (unsigned i = 0; i < named->len; i++)
        ((struct node *)named->pdata[i])->looked_up = true;
    read_files(named, 0, named->len);
    ck_assert_uint_eq(counts.guesses, 0);
}
END_TEST

START_TEST(a_set_beyond_the_room_is_fetched_once_its_rest_fits)
{
    g_autoptr(GPtrArray) files = add_tree("data", 1, 2000, ".flac");

    room = 16 * MIB;
    read_files(files, 0, 1000);
    ck_assert_uint_eq(counts.guesses, 0);
    read_files(files, 1000, 1000);
    ck_assert_uint_gt(counts.guesses, 500);
    ck_assert_uint_eq(g_hash_table_size(fetched), 0);
}
END_TEST

START_TEST(a_set_longer_than_a_plan_is_fetched_to_its_end)
{
    g_autoptr(GPtrArray) files = add_tree("data", 1, 5000, ".npy");

    fs.config.cache_bytes = 0;
    read_files(files, 0, files->len);
    ck_assert_uint_le(counts.waits, files->len / 8);
}
END_TEST

START_TEST(a_second_epoch_is_fetched_like_the_first)
{
    g_autoptr(GPtrArray) files = add_tree("data", 5, 1000, ".jpg");

    read_files(files, 0, files->len);
    counts.waits = 0;
    shuffle(files);
    read_files(files, 0, files->len);
    ck_assert_uint_le(counts.waits, files->len / 5);
}
END_TEST

/* Returns how many guesses a job gets that reads so many of 1,000 files, and then pauses. */
static uint64_t run_job(unsigned number, unsigned reads, int64_t pause)
{
    g_autofree char *top = g_strdup_printf("job-%u", number);
    g_autofree char *suffix = g_strdup_printf(".x%u", number);
    g_autoptr(GPtrArray) files = add_tree(top, 1, 1000, suffix);
    uint64_t before = counts.guesses;

    read_files(files, 0, reads);
    now += pause;
    return counts.guesses - before;
}

START_TEST(unread_guesses_stop_further_ones_until_they_are_forgotten)
{
    ck_assert_uint_gt(run_job(0, 110, 20 * SECOND), 500);
    ck_assert_uint_eq(run_job(1, 110, 2 * MINUTE), 0);
    ck_assert_uint_eq(run_job(2, 110, 60 * MINUTE), 0);
    ck_assert_uint_gt(run_job(3, 110, 0), 500);
}
END_TEST

START_TEST(guesses_that_are_read_restore_trust)
{
    run_job(0, 110, 20 * SECOND);
    ck_assert_uint_gt(run_job(1, 1000, 20 * SECOND), 400);
    ck_assert_uint_gt(run_job(2, 1000, 0), 880);
}
END_TEST

START_TEST(kinds_go_by_extension)
{
    ck_assert_uint_eq(set_kind_of("a.b.JPG"), set_kind_of("c.jpg"));
    ck_assert_uint_ne(set_kind_of("a.py"), set_kind_of("a.pyc"));
    ck_assert_uint_ne(set_kind_of("a.mp3"), set_kind_of("a.mp4"));
    ck_assert_uint_eq(set_kind_of("0.12.7"), set_kind_of("3"));
    ck_assert_uint_ne(set_kind_of(".zarray"), set_kind_of("3"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("file_sets");
    TCase *tcase = tcase_create("guesses");

    tcase_set_timeout(tcase, 60);
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_loop_test(tcase, a_shuffle_waits_for_a_tenth_of_its_files, 0, G_N_ELEMENTS(trees));
    tcase_add_loop_test(tcase, one_worker_of_many_gets_next_to_no_guesses, 0, 10);
    tcase_add_test(tcase, a_reader_that_stops_has_paid_only_since_its_set_was_found);
    tcase_add_test(tcase, a_recorded_import_gets_bytecode_and_no_source);
    tcase_add_test(tcase, a_recorded_compilation_gets_its_headers);
    tcase_add_test(tcase, other_kinds_large_files_and_local_ones_are_left);
    tcase_add_test(tcase, a_set_is_found_beside_a_far_larger_one);
    tcase_add_test(tcase, small_reads_do_not_pay_for_large_guesses);
    tcase_add_test(tcase, reads_in_order_start_nothing);
    tcase_add_test(tcase, names_that_the_program_brought_start_nothing);
    tcase_add_test(tcase, a_set_beyond_the_room_is_fetched_once_its_rest_fits);
    tcase_add_test(tcase, a_set_longer_than_a_plan_is_fetched_to_its_end);
    tcase_add_test(tcase, a_second_epoch_is_fetched_like_the_first);
    tcase_add_test(tcase, unread_guesses_stop_further_ones_until_they_are_forgotten);
    tcase_add_test(tcase, guesses_that_are_read_restore_trust);
    tcase_add_test(tcase, kinds_go_by_extension);
    suite_add_tcase(suite, tcase);
    return suite;
}

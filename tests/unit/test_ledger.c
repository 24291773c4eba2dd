#include "fs/locks/ledger.h"
#include "suite.h"

#define BYTES 24
#define OWNERS 3

static enum lock_mode mode_at(const GArray *set, uint64_t owner, uint64_t byte)
{
    enum lock_mode mode = UNLOCKED;

    for (unsigned i = 0; i < set->len; i++) {
        const struct lock *lock = lock_at(set, i);

        if (lock->owner == owner && lock->start <= byte && byte < lock->end)
            mode = MAX(mode, lock->mode);
    }
    return mode;
}

static void check_summary(const GArray *set, enum lock_mode model[OWNERS][BYTES], unsigned most)
{
    g_autoptr(GArray) summary = lock_set_summarise(set, 7, most);

    ck_assert_uint_le(summary->len, most);
    for (uint64_t byte = 0; byte < BYTES; byte++) {
        enum lock_mode strongest = MAX(model[0][byte], MAX(model[1][byte], model[2][byte]));

        if (most >= BYTES)
            ck_assert_int_eq(mode_at(summary, 7, byte), strongest);
        ck_assert_int_ge(mode_at(summary, 7, byte), strongest);
    }
}

START_TEST(a_set_agrees_with_a_mode_for_each_byte)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(_i);
    g_autoptr(GArray) set = lock_set_new();
    enum lock_mode model[OWNERS][BYTES] = {0};

    for (int step = 0; step < 100; step++) {
        struct lock lock = {LOCK_OF_RANGE, g_rand_int_range(dice, 0, 3),
                            g_rand_int_range(dice, 0, BYTES)};
        bool weakens = false;

        lock.end = g_rand_int_range(dice, (int)lock.start + 1, BYTES + 1);
        lock.owner = g_rand_int_range(dice, 0, OWNERS);
        for (uint64_t byte = lock.start; byte < lock.end; byte++) {
            weakens |= model[lock.owner][byte] > lock.mode;
            model[lock.owner][byte] = lock.mode;
        }
        ck_assert_int_eq(lock_set_apply(set, &lock), weakens);
        for (uint64_t byte = 0; byte < BYTES; byte++)
            ck_assert_int_eq(mode_at(set, lock.owner, byte), model[lock.owner][byte]);
        check_summary(set, model, BYTES);
        check_summary(set, model, 2);
    }
}
END_TEST

START_TEST(version_1_of_a_ledger_reads_and_writes_as_documented)
{
    const char *text = "1 a1 b2 b2:F c3:r:10:20";
    struct ledger ledger = ledger_new();

    ck_assert(ledger_parse(&ledger, text));

    g_autofree char *again = ledger_format(&ledger);

    ck_assert_str_eq(again, text);
    ck_assert_uint_eq(ledger_turn(&ledger), 0xa1);
    ck_assert(ledger_conflict(&ledger, 0xa1, &(struct lock){LOCK_OF_FILE, LOCKED_SHARED, 0, 1}));
    ck_assert(!ledger_conflict(&ledger, 0xb2, &(struct lock){LOCK_OF_FILE, LOCKED_SHARED, 0, 1}));
    ck_assert(
        ledger_conflict(&ledger, 0xa1, &(struct lock){LOCK_OF_RANGE, LOCKED_EXCLUSIVE, 31, 40}));
    ck_assert(
        !ledger_conflict(&ledger, 0xa1, &(struct lock){LOCK_OF_RANGE, LOCKED_EXCLUSIVE, 32, 40}));
    ledger_clear(&ledger);
}
END_TEST

static const char *const unreadable[] = {
    "", "2 a1", "1 0", "1 a1 a1", "1 a1:", "1 a1:X", "1 a1:r:5", "1  a1", "1 a1:r:1:2:3"};

START_TEST(a_ledger_that_cannot_be_read_changes_nothing)
{
    struct ledger ledger = ledger_new();

    ledger_join_queue(&ledger, 9);
    ck_assert(!ledger_parse(&ledger, unreadable[_i]));
    ck_assert_uint_eq(ledger_turn(&ledger), 9);
    ledger_clear(&ledger);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ledger");
    TCase *tcase = tcase_create("ledger");

    tcase_add_loop_test(tcase, a_set_agrees_with_a_mode_for_each_byte, 0, 5);
    tcase_add_test(tcase, version_1_of_a_ledger_reads_and_writes_as_documented);
    tcase_add_loop_test(tcase, a_ledger_that_cannot_be_read_changes_nothing, 0,
                        G_N_ELEMENTS(unreadable));
    suite_add_tcase(suite, tcase);
    return suite;
}

/* Usage: fuzz_NAME SEED RUNS LAST_INPUT FILE...
 * Stands in for libFuzzer: runs the target on each file, and then on RUNS blind mutations of them.
 * After a crash, LAST_INPUT holds the input that caused it. */
#include <stdio.h>
#include <unistd.h>

#include "fuzz.h"

#define MOST_EDITS 4
#define LONGEST_RUN 24
#define HANG_SECONDS 60

static GRand *generator;

static unsigned below(unsigned end)
{
    return end > 0 ? g_rand_int_range(generator, 0, (gint32)end) : 0;
}

static void edit(GString *input, const GString *donor)
{
    size_t at = below(input->len);
    size_t from = below(donor->len);
    size_t run = 1 + below(LONGEST_RUN);

    switch (input->len > 0 ? below(5) : 0) {
    case 0:
        g_string_insert_c(input, at, below(256));
        break;
    case 1:
        input->str[at] ^= 1 << below(8);
        break;
    case 2:
        g_string_erase(input, at, MIN(run, input->len - at));
        break;
    case 3:
        g_string_insert_len(input, at, donor->str + from, MIN(run, donor->len - from));
        break;
    default:
        g_string_overwrite_len(input, at, donor->str + from, MIN(run, donor->len - from));
    }
}

static void run_target(const GString *input, const char *last_input)
{
    /* With no spare byte after it, so that ASan sees a read past the end. */
    g_autofree uint8_t *exact = memcpy(malloc(input->len), input->str, input->len);

    fuzz_write(last_input, exact, input->len);
    alarm(HANG_SECONDS);
    LLVMFuzzerTestOneInput(exact, input->len);
}

static GString *read_seed(const char *path)
{
    g_autofree char *data = NULL;
    size_t size = 0;

    if (!g_file_get_contents(path, &data, &size, NULL))
        g_error("cannot read %s", path);
    return g_string_new_len(data, size);
}

static void free_seed(void *seed)
{
    g_string_free(seed, TRUE);
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        fprintf(stderr, "usage: %s SEED RUNS LAST_INPUT FILE...\n", argv[0]);
        return EXIT_FAILURE;
    }

    g_autoptr(GPtrArray) seeds = g_ptr_array_new_with_free_func(free_seed);

    LLVMFuzzerInitialize(&argc, &argv);
    generator = g_rand_new_with_seed(g_ascii_strtoull(argv[1], NULL, 10));
    for (int i = 4; i < argc; i++) {
        g_ptr_array_add(seeds, read_seed(argv[i]));
        run_target(seeds->pdata[seeds->len - 1], argv[3]);
    }
    for (guint64 runs = g_ascii_strtoull(argv[2], NULL, 10); runs > 0; runs--) {
        const GString *seed = seeds->pdata[below(seeds->len)];
        g_autoptr(GString) input = g_string_new_len(seed->str, seed->len);

        for (unsigned edits = 1 + below(MOST_EDITS); edits > 0; edits--)
            edit(input, seeds->pdata[below(seeds->len)]);
        run_target(input, argv[3]);
    }
    return EXIT_SUCCESS;
}

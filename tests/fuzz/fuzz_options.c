/* The input is a command line, one word a line. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(GStrv) words = fuzz_words(data, size);
    struct options options;

    if (words && *words) {
        fuzz_parse(&options, words);
        options_clear(&options);
    }
    return 0;
}

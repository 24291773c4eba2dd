#include "suite.h"

#include <stdlib.h>

int main(void)
{
    /* Check's own limit of 4 s is too tight for sanitised code on a busy machine. */
    setenv("CK_DEFAULT_TIMEOUT", "30", 0);

    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    int run = srunner_ntests_run(runner);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return run > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

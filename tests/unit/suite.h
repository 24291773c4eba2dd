#pragma once

#include <check.h>

/* Each test_*.c defines this and becomes a program of its own. Every other .c file in this
 * folder is linked into all of them. */
Suite *test_suite(void);

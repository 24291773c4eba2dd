#pragma once

#include <stdio.h>

/* Prints the usage and every flag of the option table. */
void help_print(FILE *out);

/* The help, printed from the option table. Private to cli/. */
#pragma once

#include <stdio.h>

/* One screen: the flags that most people use. */
void help_print(FILE *out);
/* Every flag, each at the start of a line, where the shell completion finds them. */
void help_print_all(FILE *out);

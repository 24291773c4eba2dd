/* A Check fixture that runs each test in an empty directory of its own:
 * tcase_add_checked_fixture(tcase, scratch_enter, scratch_leave). */
#pragma once

void scratch_enter(void);
void scratch_leave(void);

/* Writes a file there, and the folders that lead to it. */
void scratch_write(const char *path, const char *text);

/* The contents of a file; free them with g_free. */
char *scratch_read(const char *path);

#include "scratch.h"

#include <check.h>
#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

static char *scratch;
static char *previous;

void scratch_enter(void)
{
    previous = g_get_current_dir();
    scratch = g_dir_make_tmp("gcsfuse-unit-XXXXXX", NULL);
    ck_assert(scratch && chdir(scratch) == 0);
}

static int remove_entry(const char *path, const struct stat *attributes, int type, struct FTW *walk)
{
    return remove(path);
}

void scratch_leave(void)
{
    ck_assert_int_eq(chdir(previous), 0);
    ck_assert_int_eq(nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT), 0);
    g_clear_pointer(&scratch, g_free);
    g_clear_pointer(&previous, g_free);
}

void scratch_write(const char *path, const char *text)
{
    g_autofree char *folder = g_path_get_dirname(path);

    ck_assert_int_eq(g_mkdir_with_parents(folder, 0700), 0);
    ck_assert(g_file_set_contents(path, text, -1, NULL));
}

char *scratch_read(const char *path)
{
    char *text = NULL;

    ck_assert_msg(g_file_get_contents(path, &text, NULL, NULL), "cannot read %s", path);
    return text;
}

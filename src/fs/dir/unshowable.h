/* Private to fs/: telling the log about names that a listing leaves out. */
#pragma once

#include "fs/listing/entries.h"

/* Warns if the listing has met such a name, once for each directory. */
void warn_of_unshowable(struct fs *fs, const struct listing *listing);

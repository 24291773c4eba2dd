/* The room for listing the bucket: fetching pages (pager.h), turning them into the names that
 * a directory shows (entries.h), and finding a place among those again (trail.h). Both readers and
 * guessers use it. */
#pragma once

#include "fs/listing/entries.h"
#include "fs/listing/page.h"
#include "fs/listing/pager.h"
#include "fs/listing/trail.h"

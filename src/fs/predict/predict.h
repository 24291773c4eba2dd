/* The room for guessing across files: which directories, names and files will be wanted next. A
 * wrong guess costs requests and never changes an answer. Each *_policy.h, and read_order.h, is
 * pure. */
#pragma once

#include "fs/predict/lookup_page.h"
#include "fs/predict/next_files.h"
#include "fs/predict/walk.h"

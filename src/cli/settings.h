/* Applies values to struct options and remembers where each came from. Private to cli/.
 *
 * Sources are read from the strongest to the weakest, since each names the next: a flag names the
 * config file, and either may name the profile. */
#pragma once

#include "cli/flag.h"

/* The most of a bad key or value that an error repeats. */
#define SHOWN_BYTES 200

enum setting_source {
    SOURCE_DEFAULT,
    SOURCE_MACHINE,
    SOURCE_PROFILE,
    SOURCE_CONFIG,
    SOURCE_FLAG,
};

/* Overwrites `options` with the defaults. */
void settings_init(struct options *options);
void settings_clear(struct options *options);

/* Gives `flag` the value `text`, unless a stronger source has set it. `origin` says where the
 * user wrote it, as in "--uid", and begins any error about it. */
bool settings_apply(struct options *options, const struct flag *flag, const char *text,
                    enum setting_source source, const char *origin, GError **error);

/* Once every source is read: fails if something unsupported is on, else fills in `ignored`. Any
 * -o option that stands for a flag is applied, and leaves the list. */
bool settings_review(struct options *options, GError **error);

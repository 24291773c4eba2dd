/* How far OAuth scopes reach in Cloud Storage, whatever the account's roles. Pure. */
#pragma once

enum reach {
    REACH_NOTHING,
    REACH_READ,
    REACH_WRITE, /* all but updating metadata */
    REACH_EVERYTHING
};

/* `scopes` are URLs, and end in NULL. */
enum reach scopes_reach(char *const *scopes);

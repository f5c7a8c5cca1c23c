/* The host's folders that the operator lets sandboxes see. */
#ifndef MW_SERVER_SANDBOX_GRANTS_H
#define MW_SERVER_SANDBOX_GRANTS_H

#include "server/sandbox/options.h"
#include "server/sandbox/words.h"

#include <milkweed/status.h>

typedef struct mw_grant {
    const mw_grant_option *given;
    char *source; /* with no links */
} mw_grant;

/* A zeroed one is empty. */
typedef struct mw_grants {
    mw_grant items[MW_SANDBOX_REPEATS_MAX]; /* in the order of mounting */
    unsigned count;
} mw_grants;

/* Refuses what would undo the sandbox. No tenant may be able to replace the paths in `trusted`,
 * which have no links and end with NULL. The grants must be cleared also after a failure. */
MW_CHECK mw_status mw_grants_read(mw_grants *grants, const mw_sandbox_options *options,
                                  const char *const *trusted, mw_error *err);

/* Adds bubblewrap's options for those of a tenant. */
void mw_grants_add(const mw_grants *grants, const char *tenant, mw_words *command);

void mw_grants_clear(mw_grants *grants);

#endif

/* The record of which tenant has which uid on this machine: a file with a line "TENANT UID" for
 * each. Agents may share it, and a uid is never taken back, since files may still be its own. */
#ifndef MW_SERVER_SANDBOX_UIDS_H
#define MW_SERVER_SANDBOX_UIDS_H

#include "server/sandbox/options.h"

#include <milkweed/status.h>

/* A new tenant gets the first number of the range that is no tenant's, user's or group's. */
MW_CHECK mw_status mw_uids_find(const char *path, mw_uid_range range, const char *tenant,
                                uint32_t *uid, mw_error *err);

/* Makes the file if there is none, and checks it. */
MW_CHECK mw_status mw_uids_check(const char *path, mw_uid_range range, mw_error *err);

#endif

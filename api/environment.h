/* The environment variables that a spawn may give its procs. */
#ifndef MW_API_ENVIRONMENT_H
#define MW_API_ENVIRONMENT_H

#include "api/limits.h"

#include <milkweed/status.h>

/* All of them, each with its NUL. */
#define MW_ENVIRONMENT_MAX (64 * MW_KIB)

/* Each is NAME=VALUE. Values may be secrets, so an error never quotes one. */
MW_CHECK mw_status mw_environment_check(const char *const *variables, size_t count, mw_error *err);

#endif

/* Where a cgroup controller's files are: in a hierarchy of version 1 if it has one, and otherwise
 * in that of version 2. */
#ifndef MW_SERVER_SANDBOX_HIERARCHY_H
#define MW_SERVER_SANDBOX_HIERARCHY_H

#include <limits.h>
#include <milkweed/status.h>
#include <stdbool.h>

typedef struct mw_hierarchy {
    char folder[PATH_MAX];
    bool v2;
} mw_hierarchy;

/* Finds the folder of `cgroup`, or with NULL of the process's own. `process` is its folder in
 * /proc. */
MW_CHECK mw_status mw_hierarchy_find(const char *process, const char *controller,
                                     const char *cgroup, mw_hierarchy *found, mw_error *err);

#endif

/* An agent's cgroups: one at the top, in it one for each tenant, so that tenants get equal shares
 * of the CPUs, and in those one for each mesh. Nothing outside the top one is ever removed. */
#ifndef MW_SERVER_SANDBOX_CGROUPS_H
#define MW_SERVER_SANDBOX_CGROUPS_H

#include "server/sandbox/words.h"

#include <milkweed/status.h>

enum {
    MW_CGROUP_MEMORY,
    MW_CGROUP_CPU,
    MW_CGROUP_PIDS,
    MW_CGROUP_CONTROLLERS
};

/* The controllers may share folders. A zeroed one is no cgroup. */
typedef struct mw_cgroup {
    char *folders[MW_CGROUP_CONTROLLERS];
    bool v2[MW_CGROUP_CONTROLLERS];
    bool of_mesh;
} mw_cgroup;

typedef struct mw_cgroup_limits {
    uint64_t memory, pids;
    double cpus; /* 0 for no limit */
} mw_cgroup_limits;

/* Each of these two takes a zeroed cgroup, which must be removed also after a failure. */

/* Makes `name` beneath `parent`, or with NULL beneath this process's cgroup. If it is there, as an
 * agent that was killed leaves it, all that it holds is killed first. */
MW_CHECK mw_status mw_cgroup_create_top(mw_cgroup *top, const char *parent, const char *name,
                                        mw_error *err);
MW_CHECK mw_status mw_cgroup_create(mw_cgroup *cgroup, const mw_cgroup *top, const char *tenant,
                                    uint64_t mesh, const mw_cgroup_limits *limits, mw_error *err);

/* Adds the options by which a keeper puts its launcher in it. */
void mw_cgroup_add_joins(const mw_cgroup *cgroup, mw_words *command);

/* How many of its processes the kernel has killed for memory. */
uint64_t mw_cgroup_count_memory_kills(const mw_cgroup *cgroup);

/* Kills its processes. Unless they are gone this gives false, and is to be called again. */
bool mw_cgroup_remove(mw_cgroup *cgroup);

/* Calls that for up to ten seconds, and then leaves whatever is left. */
void mw_cgroup_remove_waiting(mw_cgroup *cgroup);

#endif

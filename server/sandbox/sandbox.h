/* The sandboxes of an agent that isolates its tenants. This makes their cgroups, and the command
 * by which a keeper (server/proc/keeper.h) starts a launcher in one. */
#ifndef MW_SERVER_SANDBOX_SANDBOX_H
#define MW_SERVER_SANDBOX_SANDBOX_H

#include "server/sandbox/cgroups.h"
#include "server/sandbox/options.h"

#define MW_SANDBOX_WORKDIR "/tmp/milkweed-work"

typedef struct mw_sandboxes mw_sandboxes;

/* The arguments must outlive the result. `program` is milkweed-proc. */
MW_CHECK mw_status mw_sandboxes_create(mw_sandboxes **out, const mw_sandbox_options *options,
                                       const char *host, const char *program, mw_error *err);
void mw_sandboxes_destroy(mw_sandboxes *self);

typedef struct mw_sandbox_request {
    const char *tenant; /* NULL for a trial, in which no tenant's code will run */
    uint64_t mesh;
    uint32_t procs;
    uint64_t memory; /* for each proc, or 0 */
    bool asks_network;
    bool between_hosts; /* whether the mesh has other hosts */
    const unsigned *gpu_minors;
    size_t gpu_count;
} mw_sandbox_request;

/* A zeroed one is no sandbox. */
typedef struct mw_sandbox {
    mw_cgroup cgroup;
    uint64_t memory;       /* that the procs have between them */
    uint64_t memory_kills; /* that have been put down to a process */
    bool offline;
} mw_sandbox;

/* Adds to a keeper's command all that comes before "launch", and gives it its whole environment.
 * The sandbox's cgroup must be removed, also after a failure. */
MW_CHECK mw_status mw_sandbox_open(mw_sandbox *sandbox, mw_sandboxes *self,
                                   const mw_sandbox_request *request, mw_words *command,
                                   mw_words *environment, mw_error *err);

/* For a process that died of SIGKILL: whether the kernel killed it for memory. */
bool mw_sandbox_claim_memory_kill(mw_sandbox *sandbox);

#endif

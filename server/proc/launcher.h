/* The parent of one mesh's procs on one host. It forks them, reports their exits to the agent, and
 * when the agent's socket closes, for whatever reason, kills them and all that they started. */
#ifndef MW_SERVER_PROC_LAUNCHER_H
#define MW_SERVER_PROC_LAUNCHER_H

#include <stdint.h>

/* Returns an exit status. */
int mw_launcher_run(uint32_t count, char *const *gpus, uint32_t gpu_count);

#endif

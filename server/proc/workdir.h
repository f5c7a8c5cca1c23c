/* A launcher's working directory. A child of the launcher writes to it, so that the agent's rights
 * are never used there, and so that neither of the two waits for a disk. */
#ifndef MW_SERVER_PROC_WORKDIR_H
#define MW_SERVER_PROC_WORKDIR_H

#include "server/channel/launch.h"
#include "server/proc/install.h"

/* A zeroed one is no directory. */
typedef struct mw_workdir {
    char path[PATH_MAX];
    mw_install_files files;
    pid_t installer; /* 0 when there is none */
} mw_workdir;

/* Takes `store`. The agent gets its MW_LAUNCH_SYNCED now or later. */
void mw_workdir_sync(mw_workdir *workdir, const mw_sync_packet *order, int store);

/* For each child that the launcher reaps. */
void mw_workdir_reaped(mw_workdir *workdir, pid_t child, int status);

/* Once every child is gone. */
void mw_workdir_remove(const mw_workdir *workdir);

#endif

/* What a new proc does before it takes actors. */
#ifndef MW_SERVER_PROC_SETUP_H
#define MW_SERVER_PROC_SETUP_H

#include "server/channel/launch.h"

/* The launcher holds it in its memory, and its procs inherit that. */
typedef struct mw_setup {
    mw_setup_packet *packet;
    int module_fd;      /* -1 if there is no hook to look for */
    const char *folder; /* empty if there is no working directory */
} mw_setup;

/* In the launcher's proc number `index` of `count`: enters the folder, sets the variables and runs
 * the hook. */
MW_CHECK mw_status mw_setup_apply(const mw_setup *setup, uint32_t index, uint32_t count,
                                  mw_error *err);

#endif

/* Reading files again when they have changed, with no signal. What is in force stays so until the
 * files are good again. */
#ifndef MW_SERVER_ACCESS_RELOADER_H
#define MW_SERVER_ACCESS_RELOADER_H

#include "server/daemon/loop.h"

#include <stddef.h>

/* Its owner sets the first four fields and zeroes the rest. */
typedef struct mw_reloader {
    const char *(*get_file)(void *context, size_t index); /* NULL after the last */
    mw_status (*load)(void *context, mw_error *err);
    void *context;
    const char *what; /* for the log, as in "the agent's certificates" */

    mw_loop *loop;
    mw_task tick;
    uint64_t loaded, seen, refused; /* stamps of the files */
} mw_reloader;

/* Loads the files for the first time, and from then on watches them. */
MW_CHECK mw_status mw_reloader_start(mw_reloader *self, mw_loop *loop, mw_error *err);
void mw_reloader_stop(mw_reloader *self);

#endif

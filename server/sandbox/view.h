/* What a sandbox sees of its host, grants aside: files, devices and variables. */
#ifndef MW_SERVER_SANDBOX_VIEW_H
#define MW_SERVER_SANDBOX_VIEW_H

#include "server/sandbox/options.h"
#include "server/sandbox/words.h"

#include <milkweed/status.h>

/* These add bubblewrap's options. */
void mw_view_add_mount(mw_words *command, const char *option, const char *source,
                       const char *place);
void mw_view_add_system(mw_words *command, bool network);
/* What CUDA and NCCL need, apart from the GPUs themselves. */
void mw_view_add_driver(mw_words *command, bool between_hosts);
void mw_view_add_gpu(mw_words *command, unsigned minor);

/* Finds N, where the GPU is /dev/nvidiaN. */
MW_CHECK mw_status mw_view_find_gpu(const char *uuid, unsigned *minor, mw_error *err);

/* Adds those of the agent's variables that are no secret, or that the operator passes on. */
void mw_view_add_variables(mw_words *environment, const mw_sandbox_options *options);

#endif

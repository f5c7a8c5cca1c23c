/* Reaching the cluster, for the commands that do. */
#ifndef MW_CLI_CONNECTION_H
#define MW_CLI_CONNECTION_H

#include "client/cli/command.h"

#include <milkweed/mesh.h>

/* Connects, does the job, disconnects and finishes. */
typedef mw_status cli_job(mw_client *client, const void *request, mw_error *err);
int cli_run_connected(const cli_globals *globals, cli_job *job, const void *request);

/* The named mesh, narrowed by `on` unless that is NULL. The caller destroys it. */
MW_CHECK mw_status cli_find(mw_client *client, const char *name, const char *on, mw_mesh **mesh,
                            mw_error *err);

#endif

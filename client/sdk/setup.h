/* The part of a spawn that says how new procs are set up. */
#ifndef MW_CLIENT_SDK_SETUP_H
#define MW_CLIENT_SDK_SETUP_H

#include "client/sdk/sync.h"

#include <milkweed/mesh.h>
#include <milkweed/v1/mesh.pb-c.h>

/* What the request points into, beside the options. */
typedef struct mw_setup_names {
    char module[MW_DIGEST_LENGTH + 1];
    mw_sent_folder folder;
} mw_setup_names;

/* Fills in the request's ProcSpec, and uploads the hook's module and the folder. A request for
 * actors on procs that exist is refused if the options would set those up. */
MW_CHECK mw_status mw_setup_describe_procs(mw_client *client, const mw_spawn_options *options,
                                           Pb__SpawnRequest *request, mw_setup_names *names,
                                           mw_error *err);

#endif

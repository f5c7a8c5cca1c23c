/* What an agent does for a share's procs apart from their actors: their set-up, their working
 * directory, and what they print. */
#ifndef MW_SERVER_AGENT_PROVISION_H
#define MW_SERVER_AGENT_PROVISION_H

#include "server/agent/agent.h"
#include "server/channel/allowance.h"
#include "server/channel/launch.h"

struct mw_share;

/* A zeroed one waits for nothing. */
typedef struct mw_provision {
    bool awaits_supplies, awaits_port;
    mw_setup_packet *setup; /* until the launcher has it */
    uint64_t hook_module, class_module;
    uint16_t master_port; /* if this host chose it */

    char *folder; /* its path, once it has been made */
    bool installing;

    mw_allowance printing;
    uint64_t flush_asked, flush_sent; /* the second is 0 unless the launcher is to answer */
} mw_provision;

/* setup.c */
MW_CHECK mw_status mw_setup_read(struct mw_share *share, const Pb__StartMesh *start, mw_error *err);
/* Lets the launcher start the procs, if nothing is awaited any more. */
void mw_setup_advance(struct mw_share *share);
void mw_setup_fail(struct mw_share *share, const mw_error *cause);
void mw_setup_supplied(struct mw_share *share, const Pb__Supplied *supplied);
void mw_setup_take_port(struct mw_share *share, uint32_t port);
void mw_setup_clear(struct mw_share *share);

/* workdir.c */
void mw_workdir_install(struct mw_share *share, const Pb__Extent *folder);
/* `failure` is NULL for success. Does nothing unless the folder is being installed. */
void mw_workdir_installed(struct mw_share *share, const mw_error *failure);
void mw_workdir_clear(struct mw_share *share);

/* stores.c */
void mw_stores_put(mw_agent *agent, const Pb__Extent *extent, mw_bytes data);
void mw_stores_drop(mw_agent *agent, const Pb__Extent *extent);
void mw_stores_clear(mw_agent *agent);
/* A descriptor that can only read. */
MW_CHECK mw_status mw_stores_open(mw_agent *agent, uint64_t number, int *fd, mw_error *err);
/* Counts a piece of a module or a file, for the service to send another. */
void mw_stores_acknowledge(mw_agent *agent, size_t size);

/* output.c */
void mw_output_take(struct mw_share *share, const mw_text_packet *packet, size_t size);
void mw_output_ask_flush(struct mw_share *share, uint64_t number);
/* The launcher has answered, or has gone. */
void mw_output_flushed(struct mw_share *share);

#endif

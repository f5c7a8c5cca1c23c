/* What the service gives a mesh's hosts besides messages: modules, files and set-up. */
#ifndef MW_SERVER_SERVICE_PROVISION_H
#define MW_SERVER_SERVICE_PROVISION_H

#include "server/routing/router.h"

struct mw_host;
struct mw_mesh_entry;
struct mw_stored_module;
struct mw_tenant;

/* Bytes that each host is sent once: a module, a file's contents or a folder's list. */
typedef struct mw_cargo {
    mw_vector bytes;
    mw_vector hosts; /* the numbers of those that have it */
    bool is_module;
    uint64_t number; /* the module's, or the store's */
    uint64_t offset; /* in the store */
} mw_cargo;

/* Contents start on pages of their own, so that dropping them gives a host its memory back. */
#define MW_STORE_PAGE 4096

typedef struct mw_folder mw_folder;

/* A tenant's. */
typedef struct mw_folders {
    mw_folder *list; /* least recently used first */
    void *contents;  /* a tsearch tree */
    uint64_t count, bytes;
    uint64_t store, store_end; /* no offset is used twice */
} mw_folders;

/* A host's. */
typedef struct mw_dock {
    struct mw_shipment *queue;
    uint64_t in_flight; /* the cost of the pieces that the host has not acknowledged */
    mw_task load;
} mw_dock;

/* A mesh's. It holds them. */
typedef struct mw_supplies {
    struct mw_stored_module *hook_module;
    bool has_workdir;
    mw_folder *folder;     /* its latest version, unless that is from an earlier run */
    struct mw_sync *syncs; /* the first is under way */
} mw_supplies;

/* shipping.c */
/* Sends the host what it lacks of the modules, any of which may be NULL, and of the folder, and
 * then a Supplied. Nothing leaves before the caller has returned. `*queued` is false, and nothing
 * is sent, if there is no folder and the host has the modules. */
MW_CHECK mw_status mw_ship(struct mw_host *host, uint64_t mesh, struct mw_stored_module *modules[2],
                           mw_folder *folder, bool *queued, mw_error *err);
void mw_dock_acknowledge(struct mw_host *host, uint64_t cost);
void mw_dock_clear(struct mw_host *host);
/* Tells the hosts that have it, unless `router` is NULL, and frees it. */
void mw_cargo_clear(mw_cargo *cargo, const mw_router *router);

/* modules.c. Accepts NULL. */
mw_cargo *mw_module_get_cargo(struct mw_stored_module *module);

/* folders.c */
mw_request_handler mw_handle_declare_folder, mw_handle_upload_files;
/* Finds a folder whose files are all there, and holds it. */
MW_CHECK mw_status mw_folder_find_whole(struct mw_tenant *tenant, const char *name,
                                        mw_folder **folder, mw_error *err);
/* A folder stays while it is held. These accept NULL. */
mw_folder *mw_folder_hold(mw_folder *folder);
void mw_folder_release(mw_folder *folder);
/* Its files' contents, of which some are NULL, and last its list. */
size_t mw_folder_cargo_count(const mw_folder *folder);
mw_cargo *mw_folder_get_cargo(mw_folder *folder, size_t index);
void mw_folders_destroy(mw_folders *folders);

/* setup.c */
MW_CHECK mw_status mw_setup_plan(struct mw_mesh_entry *mesh, const Pb__ProcSpec *procs,
                                 mw_error *err);
/* It points into its arguments. `procs` may be NULL. */
Pb__Setup mw_setup_describe(const struct mw_mesh_entry *mesh, const Pb__ProcSpec *procs);
/* Ships what the sites need, and marks those that must wait for it. */
MW_CHECK mw_status mw_setup_supply(struct mw_mesh_entry *mesh, mw_error *err);
void mw_setup_pass_on_port(const struct mw_mesh_entry *mesh, const mw_site *site,
                           Pb__MasterPort *port);

/* sync.c */
mw_request_handler mw_handle_sync;
void mw_sync_count(struct mw_mesh_entry *mesh, uint64_t shipped_bytes);
void mw_sync_answered(struct mw_mesh_entry *mesh, mw_site *site, const Pb__Error *error);
/* Whenever the mesh settles. */
void mw_sync_advance(struct mw_mesh_entry *mesh);
void mw_supplies_clear(struct mw_mesh_entry *mesh, const mw_error *cause);

#endif

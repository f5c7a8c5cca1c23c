/* What each tenant may have, what it has, and what it has had. */
#ifndef MW_SERVER_SERVICE_QUOTAS_H
#define MW_SERVER_SERVICE_QUOTAS_H

#include "server/service/service.h"

struct mw_mesh_entry;
struct mw_tenant;

typedef enum mw_quota {
    /* A mesh is charged these, from its spawn's arrival to its end. */
    MW_QUOTA_GPUS,
    MW_QUOTA_PROCS,
    MW_QUOTA_MEMORY,
    MW_QUOTA_MESHES,

    MW_QUOTA_PROC_MEMORY,
    MW_QUOTA_MODULES,
    MW_QUOTA_FOLDERS,
    MW_QUOTA_RESULTS,
    MW_QUOTA_QUEUED,
    MW_QUOTA_RATE,
    MW_QUOTA_DETACHED,
    MW_QUOTA_SHARE,
    MW_QUOTA_COUNT
} mw_quota;

#define MW_CHARGE_COUNT (MW_QUOTA_MESHES + 1)
#define MW_NO_LIMIT ((uint64_t)INT64_MAX)

typedef struct mw_quota_info {
    const char *name;
    enum {
        MW_UNIT_ONE,
        MW_UNIT_BYTES,
        MW_UNIT_SECONDS
    } unit;
    uint64_t initial, least;
} mw_quota_info;

extern const mw_quota_info mw_quota_table[MW_QUOTA_COUNT];

/* A tenant's own, or those for tenants that have none. Zeroed, none is set. */
typedef struct mw_limits {
    uint64_t values[MW_QUOTA_COUNT];
    bool set[MW_QUOTA_COUNT];
} mw_limits;

/* The name that stands for the second kind. */
#define MW_EVERY_TENANT "*"

/* Of the meshes that have been given hosts. */
typedef struct mw_usage {
    uint64_t gpus, procs;
    uint64_t gpu_ms, proc_ms; /* up to `since` */
    uint64_t since;           /* milliseconds since 1970 */
} mw_usage;

typedef struct mw_account {
    const mw_limits *defaults;
    mw_limits limits;
    uint64_t charged[MW_CHARGE_COUNT];
    mw_usage usage;
} mw_account;

/* quotas.c */
uint64_t mw_quota_get(const struct mw_tenant *tenant, mw_quota quota);
/* Charges what the mesh's shape, device and memory come to. With `check` it may refuse. */
MW_CHECK mw_status mw_quotas_charge(struct mw_mesh_entry *mesh, bool check, mw_error *err);
void mw_quotas_release(struct mw_mesh_entry *mesh);
MW_CHECK mw_status mw_quotas_read(mw_service *service, mw_error *err);

/* usage.c */
/* The mesh has been given its hosts; or has ended, if it ever was. */
void mw_usage_begin(struct mw_mesh_entry *mesh);
void mw_usage_end(struct mw_mesh_entry *mesh);
mw_usage mw_usage_until_now(const mw_usage *usage);
/* After the meshes have been read. */
MW_CHECK mw_status mw_usage_read(mw_service *service, mw_error *err);

#endif

#include "api/limits.h"
#include "api/status.h"
#include "server/service/state.h"

#define GIB (UINT64_C(1024) * MW_MIB)

const mw_quota_info mw_quota_table[MW_QUOTA_COUNT] = {
    [MW_QUOTA_GPUS] = {"gpus", MW_UNIT_ONE, MW_NO_LIMIT, 0},
    [MW_QUOTA_PROCS] = {"procs", MW_UNIT_ONE, MW_NO_LIMIT, 0},
    [MW_QUOTA_MEMORY] = {"memory", MW_UNIT_BYTES, MW_NO_LIMIT, 0},
    [MW_QUOTA_MESHES] = {"meshes", MW_UNIT_ONE, MW_NO_LIMIT, 0},
    [MW_QUOTA_PROC_MEMORY] = {"proc_memory", MW_UNIT_BYTES, 4 * GIB, MW_MIB},
    [MW_QUOTA_MODULES] = {"modules", MW_UNIT_BYTES, GIB, 0},
    [MW_QUOTA_FOLDERS] = {"folders", MW_UNIT_BYTES, GIB, 0},
    [MW_QUOTA_RESULTS] = {"results", MW_UNIT_BYTES, GIB, 0},
    [MW_QUOTA_QUEUED] = {"queued", MW_UNIT_BYTES, MW_NO_LIMIT, MW_MIB},
    [MW_QUOTA_RATE] = {"rate", MW_UNIT_ONE, MW_NO_LIMIT, 1},
    [MW_QUOTA_DETACHED] = {"detached", MW_UNIT_SECONDS, UINT64_C(7) * 24 * 3600, 1},
    [MW_QUOTA_SHARE] = {"share", MW_UNIT_ONE, 1, 1},
};

uint64_t mw_quota_get(const mw_tenant *tenant, mw_quota quota) {
    const mw_account *account = &tenant->account;
    return account->limits.set[quota]      ? account->limits.values[quota]
           : account->defaults->set[quota] ? account->defaults->values[quota]
                                           : mw_quota_table[quota].initial;
}

static mw_status check_room(const mw_tenant *tenant, mw_quota quota, uint64_t wanted,
                            mw_error *err) {
    uint64_t limit = mw_quota_get(tenant, quota);
    uint64_t held = tenant->account.charged[quota];
    if (!wanted || limit == MW_NO_LIMIT || (held <= limit && wanted <= limit - held))
        return MW_OK;
    return MW_FAIL(
        err, MW_OVER_QUOTA,
        "the mesh needs %llu, and the tenant has %llu already, of its quota of %llu %s%s: %s",
        (unsigned long long)wanted, (unsigned long long)held, (unsigned long long)limit,
        quota == MW_QUOTA_MEMORY ? "bytes of " : "", mw_quota_table[quota].name,
        wanted > limit ? "ask for less, or ask an admin for more" : "stop a mesh first");
}

mw_status mw_quotas_charge(mw_mesh_entry *mesh, bool check, mw_error *err) {
    uint64_t procs = mesh->landlord ? 0 : mw_shape_count(&mesh->route.shape);
    uint64_t wanted[MW_CHARGE_COUNT] = {[MW_QUOTA_GPUS] = mesh->device == MW_CUDA ? procs : 0,
                                        [MW_QUOTA_PROCS] = procs,
                                        [MW_QUOTA_MESHES] = 1};
    /* A sandbox has that much beside its procs'. */
    uint64_t each = mesh->memory && mesh->memory < 64 * MW_MIB ? 64 * MW_MIB : mesh->memory;
    /* So that no sum of them overflows. */
    if (__builtin_mul_overflow(procs, each, &wanted[MW_QUOTA_MEMORY]) ||
        wanted[MW_QUOTA_MEMORY] > UINT64_C(1) << 50)
        return MW_FAIL(err, MW_TOO_LARGE, "a mesh may ask for at most 1 PiB of memory");
    for (mw_quota quota = 0; check && quota < MW_CHARGE_COUNT; quota++)
        MW_TRY(check_room(mesh->tenant, quota, wanted[quota], err));
    for (mw_quota quota = 0; quota < MW_CHARGE_COUNT; quota++)
        mesh->tenant->account.charged[quota] += mesh->charge[quota] = wanted[quota];
    return MW_OK;
}

void mw_quotas_release(mw_mesh_entry *mesh) {
    mw_usage_end(mesh);
    for (mw_quota quota = 0; quota < MW_CHARGE_COUNT; quota++)
        mesh->tenant->account.charged[quota] -= mesh->charge[quota];
}

static mw_status read_limit(void *context, sqlite3_stmt *row, mw_error *err) {
    mw_service *service = context;
    mw_tenant *tenant = NULL;
    if (strcmp(mw_row_text(row, 0), MW_EVERY_TENANT) != 0)
        MW_TRY(mw_tenant_open(service, mw_row_text(row, 0), &tenant, err));
    mw_limits *limits = tenant ? &tenant->account.limits : &service->limits;
    for (mw_quota quota = 0; quota < MW_QUOTA_COUNT; quota++) {
        if (strcmp(mw_quota_table[quota].name, mw_row_text(row, 1)) != 0)
            continue;
        limits->values[quota] = mw_row_number(row, 2);
        limits->set[quota] = true;
        if (limits->values[quota] >= mw_quota_table[quota].least &&
            limits->values[quota] <= MW_NO_LIMIT)
            return MW_OK;
    }
    return MW_FAIL(err, MW_IO_ERROR, "the quota \"%.80s\" makes no sense", mw_row_text(row, 1));
}

mw_status mw_quotas_read(mw_service *service, mw_error *err) {
    return mw_database_read(service->database, read_limit, service, err,
                            "SELECT tenant, key, value FROM quotas, json_each(limits)", "");
}

#include "api/status.h"
#include "server/service/state.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

mw_status mw_service_create(mw_service **out, mw_loop *loop, mw_error *err) {
    mw_service *service = *out = calloc(1, sizeof *service);
    if (!service)
        return MW_FAIL_MEMORY(err);
    service->loop = loop;
    for (size_t kind = 0; kind < MW_METHOD_COUNT; kind++)
        if (mw_methods[kind].permission)
            service->permissions[kind] = mw_permission_find(mw_methods[kind].permission);
    return MW_OK;
}

/* Random, so that an id says nothing about other tenants and is not given again after a restart;
 * and short enough for a JSON number. */
mw_status mw_service_new_id(uint64_t *id, mw_error *err) {
    if (getrandom(id, sizeof *id, 0) != sizeof *id)
        return MW_FAIL_ERRNO(err, "cannot get random bytes");
    *id = *id >> 15 | 1;
    return MW_OK;
}

static int compare_tenants(const void *a, const void *b) {
    return strcmp(a, b);
}

static mw_tenant *open_tenant(mw_service *service, const char *name) {
    mw_tenant **found = tfind(name, &service->tenants, compare_tenants);
    if (found)
        return *found;
    mw_tenant *tenant = calloc(1, sizeof *tenant);
    if (!tenant)
        return NULL;
    snprintf(tenant->name, sizeof tenant->name, "%s", name);
    if (tsearch(tenant, &service->tenants, compare_tenants))
        return tenant;
    free(tenant);
    return NULL;
}

static const mw_method *find_method(const char *path) {
    for (size_t kind = 0; kind < MW_METHOD_COUNT; kind++)
        if (mw_methods[kind].path && strcmp(mw_methods[kind].path, path) == 0)
            return &mw_methods[kind];
    return NULL;
}

mw_status mw_service_accept(void *context, mw_stream *stream, const char *path,
                            const mw_identity *identity, mw_error *err) {
    mw_service *service = context;
    const mw_method *method = find_method(path);
    if (!method && strcmp(path, "/milkweed.v1.Mesh/Link") != 0)
        return mw_host_accept(service, stream, path, identity, err);
    mw_tenant *tenant = open_tenant(service, identity->tenant);
    mw_caller *caller = tenant ? mw_caller_create(service, stream, identity, tenant) : NULL;
    if (!caller)
        return MW_FAIL_MEMORY(err);
    if (method)
        mw_plain_open(caller, method);
    else if (mw_link_open(caller, err) != MW_OK)
        mw_caller_close(caller, err);
    return MW_OK;
}

static void destroy_tenant(void *node) {
    mw_tenant *tenant = node;
    mw_sender_destroy(tenant->plain);
    mw_names_clear(tenant);
    mw_modules_destroy(tenant);
    free(tenant);
}

void mw_service_destroy(mw_service *service) {
    if (!service)
        return;
    mw_error cause;
    mw_error_set(&cause, MW_UNAVAILABLE, "the service is shutting down");
    while (service->callers)
        mw_caller_close(service->callers, &cause);
    while (service->hosts)
        mw_host_destroy(service->hosts, cause.message);
    /* Newest first, so that guests go before their landlords. */
    while (service->meshes)
        mw_mesh_destroy(ELMT_FROM_HH(service->meshes->hh.tbl, service->meshes->hh.tbl->tail));
    tdestroy(service->tenants, destroy_tenant);
    free(service);
}

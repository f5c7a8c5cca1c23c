/* The lists of meshes, endpoints and hosts, as values. */
#include "api/convert.h"
#include "api/value.h"
#include "client/sdk/mesh.h"
#include "client/sdk/session.h"

#include <stdlib.h>

typedef mw_status describer(const void *item, mw_value **value, mw_error *err);

/* `array` holds `count` pointers. */
static mw_status describe_all(const void *array, size_t count, describer *describe, mw_value **list,
                              mw_error *err) {
    mw_items items = {0};
    mw_status status = MW_OK;
    for (size_t i = 0; status == MW_OK && i < count; i++) {
        mw_value *item;
        status = describe(((const void *const *)array)[i], &item, err);
        if (status == MW_OK)
            status = mw_items_add(&items, item, err);
    }
    return mw_items_finish(&items, status, MW_LIST, list, err);
}

static mw_status describe_name(const void *name, mw_value **value, mw_error *err) {
    return mw_value_create(value, err, "s", name);
}

static mw_status describe_endpoint(const void *item, mw_value **value, mw_error *err) {
    const Pb__Endpoint *endpoint = item;
    return mw_value_create(value, err, "{name: s, argument: s, help: s}", endpoint->name,
                           endpoint->argument, endpoint->help);
}

mw_status mw_mesh_describe(const mw_mesh *mesh, mw_value **endpoints, mw_error *err) {
    if (!mesh)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the mesh is NULL");
    const mw_class_info *class = &mesh->whole->class;
    return describe_all(class->endpoints, class->endpoint_count, describe_endpoint, endpoints, err);
}

static const char *state_name(Pb__MeshState state) {
    static const char *const names[] = {"unknown", "starting", "running", "stopping", "queued"};
    return names[(unsigned)state < sizeof names / sizeof *names ? state : 0];
}

static mw_status describe_mesh(const void *item, mw_value **value, mw_error *err) {
    const Pb__MeshInfo *info = item;
    mw_shape shape;
    char text[MW_SHAPE_TEXT_MAX];
    mw_value *endpoints = NULL;
    mw_value *hosts = NULL;
    MW_TRY(mw_shape_from_pb(info->shape, info->n_shape, &shape, err));
    MW_TRY(describe_all(info->endpoints, info->n_endpoints, describe_endpoint, &endpoints, err));
    mw_status status = describe_all(info->hosts, info->n_hosts, describe_name, &hosts, err);
    if (status == MW_OK)
        status = mw_value_create(
            value, err,
            "{id: I, name: s, tenant: s, shape: s, size: I, device: s, class: s, endpoints: v, "
            "state: s, failed: I, detached: t, hosts: v, seconds_left: I, position: I, reason: s}",
            (int64_t)info->id, info->name, info->tenant, mw_shape_format(&shape, text),
            (int64_t)mw_shape_count(&shape),
            mw_device_from_pb(info->device) == MW_CUDA ? "cuda" : "cpu", info->class_name,
            endpoints, state_name(info->state), (int64_t)info->failed, info->detached, hosts,
            (int64_t)info->seconds_left, (int64_t)info->position, info->reason);
    mw_value_destroy(endpoints);
    mw_value_destroy(hosts);
    return status;
}

static mw_status describe_host(const void *item, mw_value **value, mw_error *err) {
    const Pb__HostInfo *info = item;
    mw_value *faults;
    MW_TRY(describe_all(info->faults, info->n_faults, describe_name, &faults, err));
    mw_status status = mw_value_create(
        value, err, "{name: s, cpus: I, gpus: I, free_gpus: I, isolates: t, faults: v}", info->name,
        (int64_t)info->cpus, (int64_t)info->gpus, (int64_t)info->free_gpus, info->isolates, faults);
    mw_value_destroy(faults);
    return status;
}

static mw_status read_list(mw_future *future, const Pb__Response *response, mw_bytes data,
                           mw_error *err) {
    (void)data;
    if (response->kind_case == PB__RESPONSE__KIND_LIST_MESHES)
        return describe_all(response->list_meshes->meshes, response->list_meshes->n_meshes,
                            describe_mesh, &future->value, err);
    MW_TRY(mw_response_expect(response, PB__RESPONSE__KIND_LIST_HOSTS, err));
    return describe_all(response->list_hosts->hosts, response->list_hosts->n_hosts, describe_host,
                        &future->value, err);
}

mw_future *mw_list_meshes(mw_client *client) {
    Pb__ListMeshesRequest list = PB__LIST_MESHES_REQUEST__INIT;
    return mw_session_request(client, PB__REQUEST__KIND_LIST_MESHES, &list, read_list);
}

static int compare_positions(const void *a, const void *b) {
    uint32_t left = (*(Pb__MeshInfo *const *)a)->position;
    uint32_t right = (*(Pb__MeshInfo *const *)b)->position;
    return (left > right) - (left < right);
}

static mw_status read_queue(mw_future *future, const Pb__Response *response, mw_bytes data,
                            mw_error *err) {
    (void)data;
    MW_TRY(mw_response_expect(response, PB__RESPONSE__KIND_LIST_MESHES, err));
    Pb__MeshInfo **meshes = response->list_meshes->meshes;
    size_t count = 0;
    for (size_t i = 0; i < response->list_meshes->n_meshes; i++)
        if (meshes[i]->state == PB__MESH_STATE__MESH_STATE_QUEUED)
            meshes[count++] = meshes[i];
    if (count)
        qsort(meshes, count, sizeof *meshes, compare_positions);
    return describe_all(meshes, count, describe_mesh, &future->value, err);
}

mw_future *mw_list_queue(mw_client *client) {
    Pb__ListMeshesRequest list = PB__LIST_MESHES_REQUEST__INIT;
    return mw_session_request(client, PB__REQUEST__KIND_LIST_MESHES, &list, read_queue);
}

mw_future *mw_list_hosts(mw_client *client) {
    Pb__ListHostsRequest list = PB__LIST_HOSTS_REQUEST__INIT;
    return mw_session_request(client, PB__REQUEST__KIND_LIST_HOSTS, &list, read_list);
}

/* Host meshes. One is a list of names that only its client knows, with a member for each. */
#include "api/status.h"
#include "client/sdk/mesh.h"

#include <stdio.h>
#include <stdlib.h>

static const mw_mesh_host *host_of(const mw_mesh *mesh, uint32_t rank) {
    const mw_mesh *whole = mesh->whole;
    uint32_t base = mw_mesh_base_rank(mesh, rank);
    size_t low = 0;
    for (size_t high = whole->host_count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(whole->hosts[middle].first <= base ? &low : &high) = middle;
    }
    return &whole->hosts[low];
}

const char *mw_mesh_get_host_name(const mw_mesh *mesh, uint32_t rank) {
    return mesh && mesh->whole->host_count && rank < mw_shape_count(&mesh->shape)
               ? host_of(mesh, rank)->name
               : NULL;
}

mw_status mw_hosts_create_labelled(mw_client *client, const char *const *names, size_t count,
                                   const char *label, mw_mesh **hosts, mw_error *err) {
    Pb__Dimension dimension = PB__DIMENSION__INIT;
    dimension.label = (char *)label;
    dimension.size = (uint32_t)count;
    Pb__MeshInfo info = PB__MESH_INFO__INIT;
    info.name = "hosts";
    info.shape = &(Pb__Dimension *){&dimension};
    info.n_shape = label != NULL;
    info.hosts = (char **)names;
    info.n_hosts = count;
    *hosts = NULL;
    if (!client || !names || !count || count > MW_RANKS_MAX)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "a host mesh needs a client and some hosts");
    for (size_t i = 0; i < count; i++)
        MW_TRY(mw_name_check("host", names[i], err));
    return mw_mesh_create(client, &info, hosts, err);
}

mw_status mw_hosts_create(mw_client *client, const char *const *names, size_t count,
                          mw_mesh **hosts, mw_error *err) {
    return mw_hosts_create_labelled(client, names, count, "host", hosts, err);
}

static const char *choose_label(const mw_shape *shape, size_t hosts) {
    for (size_t dim = 0; dim < mw_shape_dims(shape); dim++) {
        const char *label = mw_shape_label(shape, dim);
        if ((strcmp(label, "host") == 0 || strcmp(label, "hosts") == 0) &&
            mw_shape_size(shape, dim) == hosts)
            return label;
    }
    return hosts > 1 ? "host" : NULL;
}

mw_status mw_mesh_hosts(const mw_mesh *mesh, mw_mesh **hosts, mw_error *err) {
    *hosts = NULL;
    if (!mesh)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the mesh is NULL");
    const mw_mesh *whole = mesh->whole;
    if (!whole->id) {
        *hosts = mw_mesh_copy(mesh);
        return MW_OK;
    }
    const char **names = calloc(whole->host_count + 1, sizeof *names + sizeof(bool));
    if (!names)
        return MW_FAIL_MEMORY(err);
    bool *seen = (bool *)(names + whole->host_count);
    size_t count = 0;
    for (uint32_t rank = 0; count < whole->host_count && rank < mw_shape_count(&mesh->shape);
         rank++) {
        const mw_mesh_host *host = host_of(mesh, rank);
        if (!seen[host - whole->hosts])
            names[count++] = host->name;
        seen[host - whole->hosts] = true;
    }
    mw_status status = mw_hosts_create_labelled(whole->client, names, count,
                                                choose_label(&mesh->shape, count), hosts, err);
    free(names);
    return status;
}

static mw_status place(const mw_mesh *hosts, mw_beside *room, Pb__ProcSpec *procs, mw_error *err) {
    mw_shape shape = hosts->shape;
    mw_shape own;
    mw_shape_renumber(&shape);
    MW_TRY(mw_shape_parse(&own, procs->shape, err));
    for (size_t dim = 0; dim < mw_shape_dims(&own); dim++)
        if (mw_shape_append(&shape, own.labels[dim], own.region.sizes[dim], err) != MW_OK)
            return MW_FAIL(err, err->code, "beside a mesh, the shape is each host's: %s",
                           err->message);
    procs->shape = mw_shape_format(&shape, room->shape);
    procs->n_hosts = mw_shape_count(&hosts->shape);
    if (!(procs->hosts = room->names = calloc(procs->n_hosts, sizeof(char *))))
        return MW_FAIL_MEMORY(err);
    for (uint32_t rank = 0; rank < procs->n_hosts; rank++)
        room->names[rank] = (char *)mw_mesh_get_host_name(hosts, rank);
    return MW_OK;
}

mw_status mw_beside_fill(mw_beside *room, const mw_mesh *mesh, Pb__ProcSpec *procs, mw_error *err) {
    MW_TRY(mw_mesh_hosts(mesh, &room->hosts, err));
    return place(room->hosts, room, procs, err);
}

void mw_beside_clear(mw_beside *room) {
    mw_mesh_destroy(room->hosts);
    free(room->names);
}

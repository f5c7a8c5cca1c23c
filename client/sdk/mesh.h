/* Mesh handles from the inside. They are immutable, so they need no lock. */
#ifndef MW_CLIENT_SDK_MESH_H
#define MW_CLIENT_SDK_MESH_H

#include "api/class_info.h"
#include "api/describe.h"
#include "client/sdk/future.h"

#include <milkweed/mesh.h>

struct mw_mesh {
    atomic_size_t references;
    mw_shape shape;
    mw_mesh *whole; /* itself, unless it is a slice or another view */

    /* The rest is set in the whole mesh alone. */
    mw_client *client;
    uint64_t id;
    uint32_t incarnation;
    mw_device device;
    char title[MW_TITLE_MAX];
    mw_class_info class;
};

MW_CHECK mw_status mw_mesh_create(mw_client *client, const Pb__MeshInfo *info, mw_mesh **mesh,
                                  mw_error *err);

MW_CHECK mw_status mw_mesh_create_view(const mw_mesh *mesh, const mw_shape *shape, mw_mesh **view,
                                       mw_error *err);

/* A Target for the handle's members. It points into the handle and into itself. */
typedef struct mw_pb_target {
    Pb__Target target;
    Pb__Region region;
} mw_pb_target;

Pb__Target *mw_mesh_to_target(const mw_mesh *mesh, mw_pb_target *room);

/* What a function that returns a future gives for a NULL mesh. */
mw_future *mw_mesh_missing(void);

#endif

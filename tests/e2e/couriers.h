/* For tests that use the class of couriers.c. */
#ifndef MW_TESTS_E2E_COURIERS_H
#define MW_TESTS_E2E_COURIERS_H

#include "tests/e2e/cluster.h"

#define COURIERS MW_BUILD_DIR "/tests/couriers.so"

static inline mw_mesh *spawn_couriers(mw_client *client, const char *shape, const mw_value *init) {
    mw_mesh *mesh;
    mw_spawn_options options = {.size = sizeof options, .module = COURIERS, .init = init};
    SUCCEEDS(mw_await_mesh(mw_spawn(client, shape, "courier", &options), &mesh, &err));
    return mesh;
}

/* Awaits a future whose value is a mesh, or has one under `key`, and opens that. */
static inline mw_mesh *await_reference(mw_client *client, mw_future *future, const char *key) {
    mw_value *value;
    mw_mesh *mesh;
    SUCCEEDS(mw_await_value(future, &value, &err));
    SUCCEEDS(
        mw_await_mesh(mw_mesh_open(client, key ? mw_value_get(value, key) : value), &mesh, &err));
    mw_value_destroy(value);
    return mesh;
}

/* Two couriers, each on a host of its own: the mesh, and a slice for each. */
typedef struct pair {
    mw_mesh *both, *first, *second;
} pair;

static inline pair spawn_pair(mw_client *client) {
    mw_mesh *both = spawn_couriers(client, "host=2", NULL);
    return (pair){both, slice_of(both, "host=0"), slice_of(both, "host=1")};
}

static inline void dismiss_pair(pair couriers) {
    mw_mesh_destroy(couriers.first);
    mw_mesh_destroy(couriers.second);
    dismiss(couriers.both);
}

#endif

/* Meshes of the class in tests/e2e/worker.c. */
#ifndef MW_TESTS_E2E_WORKERS_H
#define MW_TESTS_E2E_WORKERS_H

#include "tests/e2e/cluster.h"

#define WORKER(version) MW_BUILD_DIR "/tests/worker" #version ".so"

static inline mw_future *start_workers(mw_client *client, const char *shape,
                                       mw_spawn_options options) {
    options.size = sizeof options;
    options.module = options.module ? options.module : WORKER(1);
    return mw_spawn(client, shape, "worker", &options);
}

static inline mw_mesh *spawn_workers(mw_client *client, const char *shape,
                                     mw_spawn_options options) {
    mw_mesh *mesh;
    SUCCEEDS(mw_await_mesh(start_workers(client, shape, options), &mesh, &err));
    return mesh;
}

/* What a shell command prints at the members, one after another. It lasts until the next call. */
static inline const char *run_shell(const mw_mesh *workers, const char *command) {
    static char all[16384];
    mw_value_mesh *replies;
    char *end = all;
    SUCCEEDS(mw_await_values(mw_call(workers, "shell", "s", command), &replies, &err));
    for (uint32_t rank = 0; rank < mw_shape_count(mw_mesh_get_shape(workers)); rank++) {
        const mw_value *reply;
        const char *printed;
        SUCCEEDS(mw_value_mesh_get(replies, rank, &reply, &err));
        SUCCEEDS(mw_value_read(reply, &err, "s", &printed));
        end = stpcpy(end, printed);
    }
    mw_value_mesh_destroy(replies);
    return all;
}

#endif

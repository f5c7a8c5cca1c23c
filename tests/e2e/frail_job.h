/* Jobs on the engines of frail_engine.c. */
#ifndef MW_TESTS_E2E_FRAIL_JOB_H
#define MW_TESTS_E2E_FRAIL_JOB_H

#include "tests/e2e/tensor_job.h"

#include <fcntl.h>
#include <milkweed/invoke.h>
#include <stdio.h>
#include <unistd.h>

#define FRAIL_ENGINE MW_BUILD_DIR "/tests/frail_engine.so"

/* By default the time-out is longer than a test may take, so that nothing passes by it. */
static inline job start_frail(void **state, const char *shape, double timeout, uint32_t restarts) {
    mw_value *init = NULL;
    SUCCEEDS(mw_value_create(&init, &err, "{collective_timeout: f}", timeout ? timeout : 600));
    job j = start_with(state, shape,
                       &(mw_spawn_options){sizeof(mw_spawn_options), .module = FRAIL_ENGINE,
                                           .init = init, .restarts = restarts});
    mw_value_destroy(init);
    SUCCEEDS(mw_engines_load(j.engines, FRAIL_ENGINE, &err));
    return j;
}

static inline pid_t process_of(job j, uint32_t rank) {
    mw_mesh *probes = NULL;
    SUCCEEDS(mw_await_mesh(mw_spawn_actors(j.actors, "probe", NULL), &probes, &err));
    pid_t process = pid_of(probes, rank);
    dismiss(probes);
    return process;
}

/* Keeps a rank's stream in a function until `release` has been called with that name. */
static inline void detain(void **state, mw_scope *s, int rank, mw_tensor *x, const char *name) {
    char path[PATH_MAX];
    mw_invoke(s, "linger", MW_TENSORS(1, x), .mutated = 1,
              MW_ARGUMENT("[i, s]", rank, cluster_path(*state, name, path)));
}

static inline void release(void **state, const char *name) {
    char path[PATH_MAX];
    assert_int_equal(close(creat(cluster_path(*state, name, path), 0600)), 0);
}

/* Asks one member, and no other, to finish its work. */
static inline mw_status sync_member(job j, const char *point, mw_error *err) {
    mw_mesh *member = slice_of(j.actors, point);
    mw_status status = mw_await(mw_call(member, "sync", "i", 1), err);
    mw_mesh_destroy(member);
    return status;
}

#endif

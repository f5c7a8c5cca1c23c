/* A mesh of engines on a test's cluster, with its controller and a scope. */
#ifndef MW_TESTS_E2E_TENSOR_JOB_H
#define MW_TESTS_E2E_TENSOR_JOB_H

#include "tests/e2e/cluster.h"
#include "tests/shards.h"

typedef struct job {
    mw_mesh *actors;
    mw_engines *engines;
    mw_scope *scope;
} job;

static inline job start_with(void **state, const char *shape, const mw_spawn_options *options) {
    mw_client *client = ((cluster *)*state)->client;
    job j = {0};
    SUCCEEDS(mw_await_mesh(mw_spawn(client, shape, "engine", options), &j.actors, &err));
    SUCCEEDS(mw_engines_create(j.actors, &j.engines, &err));
    j.scope = mw_scope_create(j.engines);
    return j;
}

static inline job start(void **state, const char *shape) {
    return start_with(state, shape, NULL);
}

/* For engines that may have errors which the test has left unfetched. */
static inline void dismiss_engines(mw_mesh *actors) {
    mw_error err;
    if (mw_await(mw_stop(actors, 0), &err) != MW_OK && !strstr(err.message, "never fetched"))
        FAIL_TEST("%s", err.message);
    mw_mesh_destroy(actors);
}

static inline void finish(job j) {
    mw_scope_destroy(j.scope);
    mw_engines_destroy(j.engines);
    dismiss_engines(j.actors);
}

/* For the caller to destroy. */
static inline mw_scope *create_scope_on(job j, const char *slice, uint32_t stream) {
    mw_engines *view = NULL;
    SUCCEEDS(mw_engines_slice(j.engines, slice, &view, &err));
    mw_scope *scope = mw_scope_create_on(view, stream);
    mw_engines_destroy(view);
    return scope;
}

static inline mw_tensor *deal_to_four(mw_scope *s, const int64_t values[4]) {
    return deal(s, values, 4);
}

#endif

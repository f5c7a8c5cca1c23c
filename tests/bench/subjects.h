/* For benchmarks that use the class of subjects.c. */
#ifndef MW_TESTS_BENCH_SUBJECTS_H
#define MW_TESTS_BENCH_SUBJECTS_H

#include "tests/e2e/cluster.h"

static inline mw_mesh *spawn_subject_on(const cluster *self, const char *host) {
    mw_mesh *hosts;
    mw_mesh *mesh;
    SUCCEEDS(mw_hosts_create(self->client, &host, 1, &hosts, &err));
    mw_spawn_options options = {
        .size = sizeof options, .module = MW_BUILD_DIR "/tests/subjects.so", .beside = hosts};
    SUCCEEDS(mw_await_mesh(mw_spawn(self->client, "", "subject", &options), &mesh, &err));
    mw_mesh_destroy(hosts);
    return mesh;
}

static inline int compare_reals(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts the samples. */
static inline double quantile(double *samples, size_t count, double fraction) {
    qsort(samples, count, sizeof *samples, compare_reals);
    return samples[(size_t)((double)(count - 1) * fraction + 0.5)];
}

#endif

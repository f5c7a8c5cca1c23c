#include "metrics.h"

#include "../module_path.h"

#include <string.h>

static mw_status spawn_scorers(const mw_mesh *procs, const dataset *test, mw_mesh **scorers,
                               mw_error *err) {
    char module[PATH_MAX];
    mw_array labels = dataset_column(test, test->labels);
    mw_value *init;
    MW_TRY(mw_value_create(&init, err, "T", &labels));
    mw_spawn_options options = {
        .size = sizeof options, .module = module_path("scorer", module), .init = init};
    mw_status status = mw_await_mesh(mw_spawn_actors(procs, "scorer", &options), scorers, err);
    mw_value_destroy(init);
    return status;
}

static mw_status add_matrices(const mw_value *total, const mw_value *reply, void *context,
                              mw_value **result, mw_error *err) {
    (void)context;
    return mw_value_reduce(MW_REDUCE_SUM, total, reply, result, err);
}

mw_status metrics_create(const mw_mesh *procs, const dataset *test, mw_accumulator **metrics,
                         mw_error *err) {
    mw_mesh *scorers;
    mw_value *identity = NULL;
    const confusion nothing = {0};
    mw_array zeros = confusion_array(&nothing);
    MW_TRY(spawn_scorers(procs, test, &scorers, err));
    mw_status status = mw_value_create(&identity, err, "T", &zeros);
    if (status == MW_OK)
        status =
            mw_accumulator_create(scorers, "score", identity, add_matrices, NULL, metrics, err);
    mw_value_destroy(identity);
    mw_mesh_destroy(scorers);
    return status;
}

mw_status metrics_gather(const mw_accumulator *metrics, const mw_array *predictions,
                         confusion *total, mw_error *err) {
    mw_value *sum;
    mw_array counts;
    MW_TRY(mw_await_value(mw_accumulate(metrics, "T", predictions), &sum, err));
    /* The sum has the identity's dtype and sizes, or it would have failed. */
    mw_status status = mw_value_read(sum, err, "T", &counts);
    if (status == MW_OK)
        memcpy(total->counts, counts.data, sizeof total->counts);
    mw_value_destroy(sum);
    return status;
}

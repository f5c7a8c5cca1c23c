/* Accumulators: an endpoint whose replies are folded, in rank order, by the caller's function. */
#ifndef MILKWEED_ACCUMULATOR_H
#define MILKWEED_ACCUMULATOR_H

#include <milkweed/mesh.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mw_accumulator mw_accumulator;

/* Sets `*result` to a new value, which is the next `total`. It runs as a continuation does. */
typedef mw_status mw_combiner(const mw_value *total, const mw_value *reply, void *context,
                              mw_value **result, mw_error *err);

/* Keeps its own references to `actors` and `identity`. `context` must outlive every fold. */
MW_API MW_CHECK mw_status mw_accumulator_create(const mw_mesh *actors, const char *endpoint,
                                                const mw_value *identity, mw_combiner *combiner,
                                                void *context, mw_accumulator **accumulator,
                                                mw_error *err);

/* Calls the endpoint as mw_call does. The future's value is the fold of the replies, starting from
 * the identity each time. It fails if a member did. */
MW_API MW_CHECK mw_future *mw_accumulate(const mw_accumulator *accumulator, const char *format,
                                         ...);

/* Folds that have begun go on. */
MW_API void mw_accumulator_destroy(mw_accumulator *accumulator);

#ifdef __cplusplus
}
#endif
#endif

/* Kernels' loops run on dense arrays of the type that they compute in. An operand of another dtype,
 * or with a stride, is staged: converted into such an array before, or out of one after. */
#ifndef MW_GPU_CPU_STAGE_H
#define MW_GPU_CPU_STAGE_H

#include "gpu/kernels/plan.h"

/* `count` elements of an operand, from `at` on. */
typedef struct mw_run {
    size_t operand;
    int64_t at;
    int64_t stride;
    int64_t count;
} mw_run;

static inline void *mw_run_start(const mw_elements *e, mw_run run) {
    return (char *)e->data[run.operand] + run.at * mw_width_of(e->dtypes[run.operand]);
}

/* Whether a loop can use the run where it lies. */
static inline bool mw_run_is_ready(const mw_elements *e, mw_run run) {
    return e->dtypes[run.operand] == e->computed && run.stride == 1;
}

void mw_run_load(const mw_elements *e, mw_run run, void *to);
void mw_run_store(const mw_elements *e, mw_run run, const void *from);

#endif

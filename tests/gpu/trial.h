/* Random uses of any row of the table, drawn from what the row says about itself. */
#ifndef MW_TESTS_GPU_TRIAL_H
#define MW_TESTS_GPU_TRIAL_H

#include "api/ops/op.h"
#include "rig.h"

#define TRIAL_RESULTS_MAX 16

/* Arguments that the row accepts. Not movable. */
typedef struct trial {
    mw_op_args args;
    mw_symbol symbols[MW_OP_INPUTS_MAX];
    mw_symbol *inputs[MW_OP_INPUTS_MAX];
    void *data[MW_OP_INPUTS_MAX]; /* each tensor's elements */
    int64_t ints[10 + MW_ARRAY_DIMS_MAX];
    double floats[5];

    /* Whether the sides round different sums, so that an infinity on one may be a NaN on the other.
     */
    bool regrouped;
} trial;

void trial_seed(uint64_t seed, uint64_t stream);

/* From `low` to `high`, both included. */
int64_t draw_integer(int64_t low, int64_t high);

/* Mostly of that dtype; with `specials`, reals include NaN and the infinities. False if the row
 * has refused many draws. */
bool trial_draw(trial *t, const mw_op *op, mw_dtype dtype, bool specials);
void trial_clear(trial *t);

/* Fails unless two arrays of the same dtype and sizes agree, as far as the trial's dtypes can. */
void trial_compare(const trial *t, const mw_array *got, const mw_array *expected, size_t outcome);

#endif

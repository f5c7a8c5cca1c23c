/* What the engine's other files need for sharded tensors. */
#ifndef MW_GPU_ENGINE_SHARDED_H
#define MW_GPU_ENGINE_SHARDED_H

#include "gpu/engine/job.h"

/* What the controller knows a tensor as. */
static inline mw_symbol *mw_variable_whole(mw_variable *var) {
    return var->whole ? var->whole : &var->symbol;
}

/* Makes a tensor the piece of `whole`, unless that is NULL or a per-rank tensor. */
MW_CHECK mw_status mw_variable_set_whole(mw_variable *var, const mw_symbol *whole, mw_error *err);

/* mw_job_allocate and mw_job_copy, for tensors that may be sharded. */
MW_CHECK mw_status mw_job_allocate_like(mw_job *job, const mw_symbol *like, const mw_submesh *mesh,
                                        bool poisoned, mw_variable **var, mw_error *err);
MW_CHECK mw_status mw_job_clone(mw_job *job, mw_variable **var, mw_error *err);

/* Poisons a storage that stands for a view, if it no longer shows what the view would. */
void mw_engine_check_fresh(mw_engine *engine, const mw_origin *origin, mw_storage *storage);

/* Gives the arguments with each sharded tensor's whole in place of its piece, in the two arrays.
 * False if there is no such tensor. Any `out` has all of its places. */
bool mw_job_find_wholes(mw_job *job, const mw_op_args *args, mw_symbol **inputs,
                        mw_symbol **targets, mw_op_args *whole);

/* Applies such arguments, which have passed mw_op_check. The results are pieces. */
MW_CHECK mw_status mw_job_apply_sharded(mw_job *job, const Pb__Instruction *instruction,
                                        const mw_op_args *whole, mw_error *err);

#endif

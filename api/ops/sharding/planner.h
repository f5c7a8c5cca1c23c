/* Choosing among a rule's divisions, and remembering the choice. It is a pure function of the
 * arguments and the mesh's sizes, so the SDK and every engine come to the same plan. */
#ifndef MW_API_OPS_SHARDING_PLANNER_H
#define MW_API_OPS_SHARDING_PLANNER_H

#include "api/ops/sharding/rule.h"

typedef struct mw_sharding_plan {
    mw_placements inputs[MW_OP_INPUTS_MAX]; /* the last stands for any further ones */
    mw_placements result;
    mw_local_form *local_form;
    mw_decomposition *instead;
} mw_sharding_plan;

enum {
    MW_PLANS_KEPT = 2048
};

/* A zeroed one is empty. One thread at a time uses it. */
typedef struct mw_planner {
    struct mw_kept_plan *kept[MW_PLANS_KEPT];
    uint64_t misses;
} mw_planner;

/* Finds the plan that moves the fewest bytes, counting those that would then bring the result to
 * `wanted`, which may be NULL. */
MW_CHECK mw_status mw_planner_choose(mw_planner *planner, const mw_op_args *args,
                                     const mw_layout *result, const mw_placements *wanted,
                                     mw_sharding_plan *plan, mw_error *err);
void mw_planner_clear(mw_planner *planner);

#endif

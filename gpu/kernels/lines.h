/* The kernels whose formulas are in line_formulas.h. */
#ifndef MW_GPU_KERNELS_LINES_H
#define MW_GPU_KERNELS_LINES_H

#include "gpu/kernels/plan.h"

/* The class of a line of logits, or -1 if it has none. */
MW_SHARED int64_t mw_line_target(const mw_lines *plan, mw_place start) {
    int64_t target = ((const int64_t *)plan->elements.data[2])[start.of[2]];
    bool counts =
        target != plan->ignored && mw_check_index(plan->elements.fault, target, plan->inner.count);
    return counts ? target : -1;
}

/* The operation, its formula, its planner, and the masks of the operands that it GETs and SETs. */
/* clang-format off */
#define MW_LINE_KERNELS(X) \
    X(softmax, softmax, mw_plan_along_dim, 0x2, 0x1) \
    X(_safe_softmax, safe_softmax, mw_plan_along_dim, 0x2, 0x1) \
    X(log_softmax, log_softmax, mw_plan_along_dim, 0x2, 0x1) \
    X(_softmax_backward, softmax_backward, mw_plan_along_dim, 0x6, 0x1) \
    X(_log_softmax_backward, log_softmax_backward, mw_plan_along_dim, 0x6, 0x1) \
    X(_cross_entropy, cross_entropy, mw_plan_cross_entropy, 0x2, 0x0) \
    X(_cross_entropy_backward, cross_entropy_backward, mw_plan_cross_entropy, 0x2, 0x1) \
    X(layer_norm, layer_norm, mw_plan_norm, 0xe, 0x1) \
    X(rms_norm, rms_norm, mw_plan_norm, 0x6, 0x1) \
    X(_layer_norm_backward, layer_norm_backward, mw_plan_norm_backward, 0x1c, 0x3) \
    X(_rms_norm_backward, rms_norm_backward, mw_plan_norm_backward, 0x1c, 0x3)
/* clang-format on */

#endif

/* What each operation does along one line of an mw_lines. A team shares a line: each of its members
 * works out a part, and the backend merges the parts. */
#ifndef MW_GPU_KERNELS_LINES_H
#define MW_GPU_KERNELS_LINES_H

#include "gpu/kernels/elements.h"

/* One member's share of a line: the elements first, first + step, and so on. */
typedef struct mw_line_share {
    const mw_lines *plan;
    mw_place start;
    int64_t first;
    int64_t step;
} mw_line_share;

MW_SHARED mw_line_share mw_share_of_line(const mw_lines *plan, int64_t line, int64_t member,
                                         int64_t team) {
    mw_line_share share = {plan, mw_walk_place(&plan->outer, line), member, team};
    return share;
}

MW_SHARED mw_place mw_share_place(const mw_line_share *share, int64_t index) {
    return mw_place_step(share->start, mw_walk_place(&share->plan->inner, index), 1);
}

MW_SHARED float mw_share_input(const mw_line_share *share, int64_t index) {
    return ((const float *)share->plan->elements.data[1])[mw_share_place(share, index).of[1]];
}

MW_SHARED double mw_share_sum(const mw_line_share *share) {
    double sum = 0;
    for (int64_t i = share->first; i < share->plan->inner.count; i += share->step)
        sum += mw_share_input(share, i);
    return sum;
}

MW_SHARED double mw_sum_merge(double a, double b) {
    return a + b;
}

MW_SHARED void mw_sum_finish(const mw_lines *plan, int64_t place, double sum, bool mean) {
    ((float *)plan->elements.data[0])[place] =
        (float)(mean ? sum / (double)plan->inner.count : sum);
}

typedef struct mw_peak {
    float value;
    int64_t index;
} mw_peak;

/* As in PyTorch, a NaN is the greatest, and the first of equals wins. */
MW_SHARED mw_peak mw_peak_merge(mw_peak a, mw_peak b) {
    bool equal = a.value == b.value || (isnan(a.value) && isnan(b.value));
    if (equal)
        return a.index < b.index ? a : b;
    return a.value > b.value || isnan(a.value) ? a : b;
}

MW_SHARED mw_peak mw_share_peak(const mw_line_share *share) {
    mw_peak peak = {-INFINITY, INT64_MAX};
    for (int64_t i = share->first; i < share->plan->inner.count; i += share->step) {
        mw_peak next = {mw_share_input(share, i), i};
        peak = mw_peak_merge(peak, next);
    }
    return peak;
}

MW_SHARED void mw_argmax_finish(const mw_line_share *share, mw_peak peak) {
    ((int64_t *)share->plan->elements.data[0])[share->start.of[0]] = peak.index;
}

MW_SHARED double mw_share_sum_exp(const mw_line_share *share, float peak) {
    double sum = 0;
    for (int64_t i = share->first; i < share->plan->inner.count; i += share->step)
        sum += expf(mw_share_input(share, i) - peak);
    return sum;
}

/* log_softmax is (x - peak) - log_sum: in two steps, so that large logits keep their precision. */
typedef struct mw_softmax {
    float peak;
    float log_sum;
} mw_softmax;

MW_SHARED mw_softmax mw_softmax_of(float peak, double sum_exp) {
    mw_softmax softmax = {peak, logf((float)sum_exp)};
    return softmax;
}

/* What the operations that start from a line's softmax go on to do. */
typedef void mw_softmax_function(const mw_line_share *share, mw_softmax softmax);

MW_SHARED void mw_log_softmax_finish(const mw_line_share *share, mw_softmax softmax) {
    const mw_elements *e = &share->plan->elements;
    for (int64_t i = share->first; i < share->plan->inner.count; i += share->step) {
        mw_place at = mw_share_place(share, i);
        MW_AT(float, 0) = (MW_AT(float, 1) - softmax.peak) - softmax.log_sum;
    }
}

/* The row's class, or -1 if it has none. */
MW_SHARED int64_t mw_share_target(const mw_line_share *share) {
    const mw_elements *e = &share->plan->elements;
    mw_place at = share->start;
    int64_t target = MW_AT(int64_t, 2);
    if (target == MW_IGNORED_TARGET || !mw_check_index(e->fault, target, share->plan->inner.count))
        return -1;
    return target;
}

MW_SHARED void mw_cross_entropy_finish(const mw_line_share *share, mw_softmax softmax) {
    const mw_elements *e = &share->plan->elements;
    mw_place at = share->start;
    if (share->first != 0)
        return;
    int64_t target = mw_share_target(share);
    MW_AT(float, 0) =
        target < 0 ? 0 : softmax.log_sum - (mw_share_input(share, target) - softmax.peak);
}

MW_SHARED void mw_cross_entropy_backward_finish(const mw_line_share *share, mw_softmax softmax) {
    const mw_elements *e = &share->plan->elements;
    int64_t target = mw_share_target(share);
    for (int64_t i = share->first; i < share->plan->inner.count; i += share->step) {
        mw_place at = mw_share_place(share, i);
        float chance = expf((MW_AT(float, 1) - softmax.peak) - softmax.log_sum);
        MW_AT(float, 0) = target < 0 ? 0 : (i == target ? chance - 1 : chance) * MW_AT(float, 3);
    }
}

#endif

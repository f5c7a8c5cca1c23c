/* Reductions, as tallies that can be merged: so a backend may divide a line as it likes. */
#ifndef MW_GPU_KERNELS_TALLY_H
#define MW_GPU_KERNELS_TALLY_H

#include "gpu/kernels/plan.h"

typedef enum mw_tally_kind {
    MW_TALLY_REALS,    /* their sum, in float64 */
    MW_TALLY_INTEGERS, /* their sum, which wraps */
    MW_TALLY_GREATEST,
    MW_TALLY_LEAST,
} mw_tally_kind;

typedef struct mw_tally {
    union {
        double real;
        uint64_t bits; /* an integer, or an extreme's key: the greater key wins */
    };
    int64_t index; /* an extreme's */
} mw_tally;

/* What becomes of a line's tally. */
typedef enum mw_tally_use {
    MW_USE_SUM,
    MW_USE_MEAN,
    MW_USE_ELEMENT,
    MW_USE_INDEX,
} mw_tally_use;

/* The operation, the kind of its tally where its input is real, and the use. */
#define MW_REDUCTION_KERNELS(X)                                                                    \
    X(sum, MW_TALLY_REALS, MW_USE_SUM)                                                             \
    X(mean, MW_TALLY_REALS, MW_USE_MEAN)                                                           \
    X(amax, MW_TALLY_GREATEST, MW_USE_ELEMENT)                                                     \
    X(amin, MW_TALLY_LEAST, MW_USE_ELEMENT)                                                        \
    X(argmax, MW_TALLY_GREATEST, MW_USE_INDEX)                                                     \
    X(argmin, MW_TALLY_LEAST, MW_USE_INDEX)

MW_SHARED mw_tally_kind mw_tally_kind_for(const mw_lines *plan, mw_tally_kind kind) {
    bool integers = kind == MW_TALLY_REALS && !mw_is_floating(plan->elements.dtypes[1]);
    return integers ? MW_TALLY_INTEGERS : kind;
}

/* The tally of no elements. */
MW_SHARED mw_tally mw_tally_start(void) {
    mw_tally tally;
    tally.bits = 0;
    tally.index = INT64_MAX;
    return tally;
}

/* Keys order every dtype's values as unsigned integers. A NaN has the greatest, unless `least` is
 * for sorting: there it comes last. */
MW_SHARED uint64_t mw_order_key(const void *data, mw_dtype dtype, int64_t at, bool least,
                                bool sorting) {
    const uint64_t sign = UINT64_C(1) << 63;
    uint64_t key;
    if (mw_is_floating(dtype)) {
        double value = mw_load_f64(data, dtype, at) + 0.0; /* -0 becomes 0 */
        if (isnan(value))
            return least && sorting ? 0 : UINT64_MAX;
        memcpy(&key, &value, sizeof key);
        key = key & sign ? ~key : key | sign;
    } else {
        key = (uint64_t)mw_load_i64(data, dtype, at) ^ sign;
    }
    return least ? ~key : key;
}

MW_SHARED int64_t mw_line_input_at(const mw_lines *plan, mw_place start, int64_t index) {
    return start.of[1] + mw_walk_place(&plan->inner, index).of[1];
}

/* The tally of one element of a line. */
MW_SHARED mw_tally mw_tally_of(const mw_lines *plan, mw_tally_kind kind, mw_place start,
                               int64_t index) {
    const void *data = plan->elements.data[1];
    mw_dtype dtype = plan->elements.dtypes[1];
    int64_t at = mw_line_input_at(plan, start, index);
    mw_tally tally;
    tally.index = index;
    if (kind == MW_TALLY_REALS)
        tally.real = mw_load_f64(data, dtype, at);
    else if (kind == MW_TALLY_INTEGERS)
        tally.bits = (uint64_t)mw_load_i64(data, dtype, at);
    else
        tally.bits = mw_order_key(data, dtype, at, kind == MW_TALLY_LEAST, plan->sorting);
    return tally;
}

/* The first of equals wins. */
MW_SHARED bool mw_tally_beats(mw_tally a, mw_tally b) {
    return a.bits > b.bits || (a.bits == b.bits && a.index < b.index);
}

MW_SHARED mw_tally mw_tally_merge(mw_tally_kind kind, mw_tally a, mw_tally b) {
    if (kind == MW_TALLY_REALS)
        a.real += b.real;
    else if (kind == MW_TALLY_INTEGERS)
        a.bits += b.bits;
    else if (mw_tally_beats(b, a))
        a = b;
    return a;
}

/* The tally of the elements first, first + step, and so on. */
MW_SHARED mw_tally mw_tally_share(const mw_lines *plan, mw_tally_kind kind, mw_place start,
                                  int64_t first, int64_t step) {
    mw_tally tally = mw_tally_start();
    for (int64_t index = first; index < plan->inner.count; index += step)
        tally = mw_tally_merge(kind, tally, mw_tally_of(plan, kind, start, index));
    return tally;
}

/* The same for an extreme, among the elements that `taken` beats. */
MW_SHARED mw_tally mw_tally_runner_up(const mw_lines *plan, mw_tally_kind kind, mw_place start,
                                      int64_t first, int64_t step, mw_tally taken) {
    mw_tally best = mw_tally_start();
    for (int64_t index = first; index < plan->inner.count; index += step) {
        mw_tally next = mw_tally_of(plan, kind, start, index);
        best = mw_tally_beats(taken, next) ? mw_tally_merge(kind, best, next) : best;
    }
    return best;
}

MW_SHARED void mw_tally_store_sum(const mw_lines *plan, int64_t at, mw_tally tally) {
    if (plan->elements.dtypes[0] == MW_INT64)
        ((uint64_t *)plan->elements.data[0])[at] = tally.bits;
    else
        mw_store_f64(plan->elements.data[0], plan->elements.dtypes[0], at, tally.real);
}

MW_SHARED void mw_tally_finish(const mw_lines *plan, mw_tally_use use, mw_place start,
                               mw_tally tally) {
    if (use == MW_USE_MEAN)
        tally.real /= (double)plan->inner.count;
    if (use == MW_USE_INDEX)
        ((int64_t *)plan->elements.data[0])[start.of[0]] = tally.index;
    else if (use == MW_USE_ELEMENT)
        mw_move_element(&plan->elements, start.of[0], mw_line_input_at(plan, start, tally.index));
    else
        mw_tally_store_sum(plan, start.of[0], tally);
}

/* Where the result of cumsum or topk has its element `index` of a line. */
MW_SHARED int64_t mw_line_result_at(const mw_lines *plan, mw_place start, int64_t index) {
    return start.of[0] + index * plan->inner.strides[0].of[0];
}

#endif

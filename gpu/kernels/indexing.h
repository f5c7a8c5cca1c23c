/* What gather, scatter_add and the products of integers do at one place. */
#ifndef MW_GPU_KERNELS_INDEXING_H
#define MW_GPU_KERNELS_INDEXING_H

#include "gpu/kernels/plan.h"

/* The index in operand 2, or -1 if it is out of range. */
MW_SHARED int64_t mw_index_at(const mw_elements *e, mw_place at) {
    int64_t index = e->dtypes[2] == MW_INT64 ? ((const int64_t *)e->data[2])[at.of[2]]
                                             : ((const int32_t *)e->data[2])[at.of[2]];
    return mw_check_index(e->fault, index, e->indexed_size) ? index : -1;
}

MW_SHARED void mw_gather_element(const mw_elements *e, mw_place at) {
    int64_t index = mw_index_at(e, at);
    if (index >= 0)
        mw_move_element(e, at.of[0], at.of[1] + index * e->indexed_stride);
}

/* Adds an element of src, which is operand 3, to one of the result. */
MW_SHARED void mw_add_element(const mw_elements *e, mw_dtype dtype, int64_t to, int64_t from) {
    if (dtype == MW_FLOAT64) {
        ((double *)e->data[0])[to] += ((const double *)e->data[3])[from];
    } else if (mw_is_floating(dtype)) {
        float sum = mw_load_f32(e->data[0], dtype, to) + mw_load_f32(e->data[3], dtype, from);
        mw_store_f32(e->data[0], dtype, to, sum);
    } else {
        uint64_t sum = (uint64_t)mw_load_i64(e->data[0], dtype, to) +
                       (uint64_t)mw_load_i64(e->data[3], dtype, from);
        mw_store_i64(e->data[0], dtype, to, (int64_t)sum);
    }
}

/* Different lines never add to the same element. Nor do the parts of one, which take the indices
 * that are `part` modulo `parts`, a power of two. So there are no races, and the order is fixed. */
MW_SHARED void mw_scatter_line(const mw_lines *plan, int64_t line, int64_t part, int64_t parts) {
    const mw_elements *e = &plan->elements;
    mw_place start = mw_walk_place(&plan->outer, line);
    for (int64_t i = 0; i < plan->inner.count; i++) {
        mw_place at = mw_place_step(start, plan->inner.strides[0], i);
        int64_t index = mw_index_at(e, at);
        if (index >= 0 && (index & (parts - 1)) == part)
            mw_add_element(e, e->dtypes[0], at.of[0] + index * e->indexed_stride, at.of[3]);
    }
}

/* BLAS has no integers. `index` counts the elements of all the batch's results. */
MW_SHARED void mw_integer_product_element(const mw_product *plan, int64_t index) {
    const mw_elements *e = &plan->elements;
    int64_t column = index % plan->n;
    int64_t row = index / plan->n % plan->m;
    mw_place at = mw_walk_place(&plan->batch, index / plan->n / plan->m);
    uint64_t sum = plan->biased ? (uint64_t)mw_load_i64(e->data[0], e->dtypes[0], index) : 0;
    for (int64_t i = 0; i < plan->k; i++) {
        int64_t left = at.of[1] + mw_factor_at(plan->left, row, i);
        int64_t right = at.of[2] + mw_factor_at(plan->right, i, column);
        sum += (uint64_t)mw_load_i64(e->data[1], e->dtypes[0], left) *
               (uint64_t)mw_load_i64(e->data[2], e->dtypes[0], right);
    }
    mw_store_i64(e->data[0], e->dtypes[0], index, (int64_t)sum);
}

#endif

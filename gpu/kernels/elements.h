/* What each element-wise operation does at one place of an mw_map. */
#ifndef MW_GPU_KERNELS_ELEMENTS_H
#define MW_GPU_KERNELS_ELEMENTS_H

#include "gpu/kernels/philox.h"

#include <math.h>

typedef void mw_element_function(const mw_elements *e, mw_place at);

/* An operand's element, in a function that has `e` and `at`. */
#define MW_AT(type, operand) (((type *)e->data[operand])[at.of[operand]])

MW_SHARED void mw_add_element(const mw_elements *e, mw_place at) {
    MW_AT(float, 0) = MW_AT(float, 1) + MW_AT(float, 2);
}

MW_SHARED void mw_sub_element(const mw_elements *e, mw_place at) {
    MW_AT(float, 0) = MW_AT(float, 1) - MW_AT(float, 2);
}

MW_SHARED void mw_mul_element(const mw_elements *e, mw_place at) {
    MW_AT(float, 0) = MW_AT(float, 1) * MW_AT(float, 2);
}

MW_SHARED void mw_div_element(const mw_elements *e, mw_place at) {
    MW_AT(float, 0) = MW_AT(float, 1) / MW_AT(float, 2);
}

MW_SHARED void mw_add_in_place_element(const mw_elements *e, mw_place at) {
    MW_AT(float, 0) += MW_AT(float, 1);
}

MW_SHARED void mw_exp_element(const mw_elements *e, mw_place at) {
    MW_AT(float, 0) = expf(MW_AT(float, 1));
}

MW_SHARED void mw_log_element(const mw_elements *e, mw_place at) {
    MW_AT(float, 0) = logf(MW_AT(float, 1));
}

/* Both of these let a NaN through. */
MW_SHARED void mw_relu_element(const mw_elements *e, mw_place at) {
    float self = MW_AT(float, 1);
    MW_AT(float, 0) = self < 0 ? 0 : self;
}

MW_SHARED void mw_threshold_backward_element(const mw_elements *e, mw_place at) {
    float grad = MW_AT(float, 1);
    MW_AT(float, 0) = MW_AT(float, 2) <= (float)e->scalars[0] ? 0 : grad;
}

MW_SHARED void mw_sgd_step_element(const mw_elements *e, mw_place at) {
    float velocity = (float)e->scalars[1] * MW_AT(float, 1) + MW_AT(float, 2);
    MW_AT(float, 1) = velocity;
    MW_AT(float, 0) -= (float)e->scalars[0] * velocity;
}

MW_SHARED void mw_eq_element(const mw_elements *e, mw_place at) {
    if (e->from == MW_FLOAT32)
        MW_AT(uint8_t, 0) = MW_AT(float, 1) == MW_AT(float, 2);
    else if (e->from == MW_INT64)
        MW_AT(uint8_t, 0) = MW_AT(int64_t, 1) == MW_AT(int64_t, 2);
    else
        MW_AT(uint8_t, 0) = MW_AT(uint8_t, 1) == MW_AT(uint8_t, 2);
}

MW_SHARED void mw_store_integer(const mw_elements *e, mw_place at, int64_t value) {
    if (e->to == MW_FLOAT32)
        MW_AT(float, 0) = (float)value;
    else if (e->to == MW_INT64)
        MW_AT(int64_t, 0) = value;
    else
        MW_AT(uint8_t, 0) = e->to == MW_BOOL8 ? value != 0 : (uint8_t)value;
}

/* C leaves a real that no integer holds undefined, and devices differ: here it saturates. */
MW_SHARED int64_t mw_truncate(double value) {
    if (value >= 0x1p63)
        return INT64_MAX;
    if (value < -0x1p63)
        return INT64_MIN;
    return isnan(value) ? 0 : (int64_t)value;
}

MW_SHARED void mw_store_real(const mw_elements *e, mw_place at, double value) {
    if (e->to == MW_FLOAT32)
        MW_AT(float, 0) = (float)value;
    else
        mw_store_integer(e, at, e->to == MW_BOOL8 ? value != 0 : mw_truncate(value));
}

MW_SHARED void mw_full_element(const mw_elements *e, mw_place at) {
    mw_store_real(e, at, e->scalars[0]);
}

MW_SHARED void mw_convert_element(const mw_elements *e, mw_place at) {
    if (e->from == MW_FLOAT32 && e->to == MW_FLOAT32)
        MW_AT(float, 0) = MW_AT(float, 1);
    else if (e->from == MW_FLOAT32)
        mw_store_real(e, at, MW_AT(float, 1));
    else if (e->from == MW_INT64)
        mw_store_integer(e, at, MW_AT(int64_t, 1));
    else
        mw_store_integer(e, at, MW_AT(uint8_t, 1));
}

/* Threads that race here all write something true. */
MW_SHARED bool mw_check_index(mw_index_fault *fault, int64_t index, int64_t size) {
    if (index >= 0 && index < size)
        return true;
    fault->raised = 1;
    fault->index = index;
    fault->size = size;
    return false;
}

/* Moves the place in operand 1 to where the index in operand 2 points. */
MW_SHARED bool mw_follow_index(const mw_elements *e, mw_place *at) {
    int64_t index = ((const int64_t *)e->data[2])[at->of[2]];
    if (!mw_check_index(e->fault, index, e->indexed_size))
        return false;
    at->of[1] += index * e->indexed_stride;
    return true;
}

MW_SHARED void mw_index_select_element(const mw_elements *e, mw_place at) {
    if (mw_follow_index(e, &at))
        mw_convert_element(e, at);
}

/* A random result is dense, so its offset is its index. Rounding can reach `high`, which is left
 * out. */
MW_SHARED void mw_uniform_element(const mw_elements *e, mw_place at) {
    double low = e->scalars[0];
    double high = e->scalars[1];
    double unit = (int32_t)(mw_draw_bits(&e->draw, at.of[0]).a >> 8) * 0x1p-24;
    float value = (float)(low + unit * (high - low));
    MW_AT(float, 0) = value < (float)high ? value : (float)low;
}

/* Box and Muller's method, in float64 so that maths libraries' differences round away. */
MW_SHARED void mw_normal_element(const mw_elements *e, mw_place at) {
    mw_philox_words bits = mw_draw_bits(&e->draw, at.of[0]);
    double radius = sqrt(-2 * log((bits.a + 1.0) * 0x1p-32));
    double angle = bits.b * (2 * M_PI * 0x1p-32);
    MW_AT(float, 0) = (float)(e->scalars[0] + e->scalars[1] * radius * cos(angle));
}

#endif

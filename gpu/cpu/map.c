/* Element-wise kernels. */
#include "gpu/cpu/cpu.h"
#include "gpu/kernels/elements.h"
#include "gpu/vectorised.h"

#include <string.h>

MW_INLINED void map_row(const mw_elements *e, mw_element_function *element, mw_place start,
                        mw_place stride, int64_t size) {
    MW_INDEPENDENT
    for (int64_t i = 0; i < size; i++)
        element(e, mw_place_step(start, stride, i));
}

MW_INLINED bool is_stride(mw_place stride, int64_t second, int64_t third) {
    return stride.of[0] == 1 && stride.of[1] == second && stride.of[2] == third;
}

/* The usual strides are spelled out, because the compiler vectorises only those that it knows. The
 * elements come by value so that it knows that no store changes them. */
MW_INLINED void map(mw_elements e, const mw_walk *walk, mw_element_function *element) {
    int64_t size = walk->sizes[walk->dims - 1];
    mw_place stride = walk->strides[walk->dims - 1];
    for (int64_t index = 0; index < walk->count; index += size) {
        mw_place start = mw_walk_place(walk, index);
        if (is_stride(stride, 1, 1))
            map_row(&e, element, start, (mw_place){{1, 1, 1}}, size);
        else if (is_stride(stride, 1, 0))
            map_row(&e, element, start, (mw_place){{1, 1, 0}}, size);
        else if (is_stride(stride, 0, 1))
            map_row(&e, element, start, (mw_place){{1, 0, 1}}, size);
        else if (is_stride(stride, 0, 0))
            map_row(&e, element, start, (mw_place){{1, 0, 0}}, size);
        else
            map_row(&e, element, start, stride, size);
    }
}

#define KERNEL(name, element)                                                                      \
    MW_VECTORISED static mw_status name(const mw_launch *launch, mw_error *err) {                  \
        (void)err;                                                                                 \
        mw_map plan;                                                                               \
        mw_plan_map(launch, &plan);                                                                \
        map(plan.elements, &plan.walk, element);                                                   \
        return MW_OK;                                                                              \
    }

/* The usual conversions, without mw_convert_element's choices, which keep a loop scalar. */
MW_INLINED void copy_float(const mw_elements *e, mw_place at) {
    MW_AT(float, 0) = MW_AT(float, 1);
}

MW_INLINED void widen_byte(const mw_elements *e, mw_place at) {
    MW_AT(float, 0) = MW_AT(uint8_t, 1);
}

MW_INLINED void fill_float(const mw_elements *e, mw_place at) {
    MW_AT(float, 0) = (float)e->scalars[0];
}

KERNEL(add, mw_add_element)
KERNEL(add_in_place, mw_add_in_place_element)
KERNEL(subtract, mw_sub_element)
KERNEL(multiply, mw_mul_element)
KERNEL(divide, mw_div_element)
KERNEL(equal, mw_eq_element)
KERNEL(relu, mw_relu_element)
KERNEL(threshold_backward, mw_threshold_backward_element)
KERNEL(sgd_step, mw_sgd_step_element)
KERNEL(uniform, mw_uniform_element)
KERNEL(normal, mw_normal_element)
KERNEL(strided_exp, mw_exp_element)
KERNEL(strided_log, mw_log_element)
KERNEL(fill, mw_full_element)
KERNEL(convert, mw_convert_element)
KERNEL(fill_floats, fill_float)
KERNEL(copy_floats, copy_float)
KERNEL(widen_bytes, widen_byte)

mw_status mw_cpu_full(const mw_launch *launch, mw_error *err) {
    const mw_operand *result = &launch->operands[0];
    if (result->layout->dtype == MW_FLOAT32)
        return fill_floats(launch, err);
    if (launch->floats[0] != 0)
        return fill(launch, err);
    memset(result->data, 0, mw_layout_bytes(result->layout));
    return MW_OK;
}

mw_status mw_cpu_convert(const mw_launch *launch, mw_error *err) {
    mw_dtype from = launch->operands[1].layout->dtype;
    if (launch->operands[0].layout->dtype != MW_FLOAT32 || from == MW_INT64)
        return convert(launch, err);
    return (from == MW_FLOAT32 ? copy_floats : widen_bytes)(launch, err);
}

static mw_status transcend(const mw_launch *launch, void (*dense)(float *, const float *, int64_t),
                           mw_kernel_function *strided, mw_error *err) {
    const mw_operand *self = &launch->operands[1];
    if (!mw_layout_is_dense(self->layout))
        return strided(launch, err);
    dense(launch->operands[0].data, self->data, mw_layout_count(self->layout));
    return MW_OK;
}

static mw_status exponential(const mw_launch *launch, mw_error *err) {
    return transcend(launch, mw_cpu_exp, strided_exp, err);
}

static mw_status logarithm(const mw_launch *launch, mw_error *err) {
    return transcend(launch, mw_cpu_log, strided_log, err);
}

static mw_status index_select(const mw_launch *launch, mw_error *err) {
    (void)err;
    mw_map plan;
    mw_plan_index_select(launch, &plan);
    const mw_elements *e = &plan.elements;
    int64_t size = plan.walk.sizes[plan.walk.dims - 1];
    int64_t width = (int64_t)mw_dtype_size(e->to);
    mw_place stride = plan.walk.strides[plan.walk.dims - 1];
    for (int64_t index = 0; index < plan.walk.count; index += size) {
        mw_place at = mw_walk_place(&plan.walk, index);
        if (!is_stride(stride, 1, 0))
            map_row(e, mw_index_select_element, at, stride, size);
        else if (mw_follow_index(e, &at))
            memcpy((char *)e->data[0] + at.of[0] * width, (char *)e->data[1] + at.of[1] * width,
                   (size_t)(size * width));
    }
    return MW_OK;
}

const mw_kernel mw_cpu_map_kernels[] = {
    {"add", add},
    {"add_", add_in_place},
    {"clone", mw_cpu_convert},
    {"copy_", mw_cpu_convert},
    {"div", divide},
    {"eq", equal},
    {"exp", exponential},
    {"full", mw_cpu_full},
    {"index_select", index_select},
    {"log", logarithm},
    {"mul", multiply},
    {"normal", normal},
    {"relu", relu},
    {"sgd_step_", sgd_step},
    {"sub", subtract},
    {"threshold_backward", threshold_backward},
    {"to", mw_cpu_convert},
    {"uniform", uniform},
    {0},
};

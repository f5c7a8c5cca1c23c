#include "gpu/kernels/frame.h"

void mw_frame_init(mw_frame *frame, const mw_launch *launch, size_t shape, bool from_first) {
    frame->shape = mw_operand_layout(launch, shape);
    uint32_t dims = frame->shape->dims;
    for (uint32_t dim = 0; dim < dims || dim == 0; dim++)
        frame->strides[dim] = (mw_place){{0}};
    for (size_t i = 0; i < launch->operand_count; i++) {
        const mw_layout *layout = mw_operand_layout(launch, i);
        uint32_t first = from_first ? 0 : dims - layout->dims;
        for (uint32_t dim = 0; dim < layout->dims; dim++)
            frame->strides[first + dim].of[i] = layout->sizes[dim] == 1 ? 0 : layout->strides[dim];
    }
}

static bool continues(mw_place outer, mw_place inner, int64_t inner_size) {
    for (size_t i = 0; i < MW_PLAN_OPERANDS; i++)
        if (outer.of[i] != inner.of[i] * inner_size)
            return false;
    return true;
}

void mw_walk_init(mw_walk *walk, const mw_frame *frame, uint32_t dims) {
    walk->count = walk->sizes[0] = 1;
    walk->strides[0] = (mw_place){{0}};
    uint32_t used = 0;
    for (uint32_t dim = 0; dim < frame->shape->dims; dim++) {
        int64_t size = frame->shape->sizes[dim];
        if (!(dims >> dim & 1) || size == 1)
            continue;
        if (used && continues(walk->strides[used - 1], frame->strides[dim], size))
            walk->sizes[used - 1] *= size;
        else
            walk->sizes[used++] = size;
        walk->strides[used - 1] = frame->strides[dim];
        walk->count *= size;
    }
    walk->dims = used ? used : 1;
}

mw_constant mw_constant_of(const mw_symbol *number) {
    int64_t integer = number->number.integer;
    if (number->layout.dtype == MW_FLOAT64)
        return mw_real_constant(number->number.real);
    return (mw_constant){(float)integer, (double)integer, integer};
}

static mw_constant round_to(mw_constant number, mw_dtype dtype) {
    _Alignas(int64_t) unsigned char held[sizeof(int64_t)] = {0};
    if (mw_is_floating(dtype))
        mw_store_f32(held, dtype, 0, number.f32);
    else
        mw_store_i64(held, dtype, 0, number.i64);
    return (mw_constant){mw_load_f32(held, dtype, 0), mw_load_f64(held, dtype, 0),
                         mw_load_i64(held, dtype, 0)};
}

void mw_elements_init(mw_elements *elements, const mw_launch *launch) {
    mw_dtype dtype = launch->dtype;
    *elements = (mw_elements){.fault = launch->fault, .computed = MW_INT64};
    if (mw_is_floating(dtype))
        elements->computed = dtype == MW_FLOAT64 ? MW_FLOAT64 : MW_FLOAT32;
    for (size_t i = 0; i < launch->operand_count; i++) {
        const mw_symbol *symbol = launch->operands[i].symbol;
        elements->data[i] = launch->operands[i].data;
        elements->dtypes[i] = symbol->layout.dtype;
        if (!symbol->is_number)
            continue;
        elements->numbers[i] = mw_constant_of(symbol);
        if (mw_needs_rounding(&symbol->layout, dtype, elements->dtypes[0]))
            elements->numbers[i] = round_to(elements->numbers[i], dtype);
    }
}

mw_status mw_launch_copy(const mw_launch *launch, mw_kernel_function *copy, mw_operand to,
                         mw_operand from, mw_error *err) {
    mw_launch part = {.device = launch->device,
                      .stream = launch->stream,
                      .operands = (mw_operand[]){to, from},
                      .operand_count = 2};
    return mw_layout_count(&to.symbol->layout) ? copy(&part, err) : MW_OK;
}

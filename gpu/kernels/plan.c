#include "gpu/kernels/plan.h"

/* Every operand's strides along the dimensions of one of them. */
typedef struct frame {
    const mw_layout *shape;
    mw_place strides[MW_ARRAY_DIMS_MAX];
} frame;

/* Lines an operand's dimensions up with the frame's, from dimension `first` on. */
static void align(frame *in, size_t operand, const mw_layout *layout, uint32_t first) {
    for (uint32_t dim = 0; dim < layout->dims; dim++)
        in->strides[first + dim].of[operand] = layout->sizes[dim] == 1 ? 0 : layout->strides[dim];
}

static void broadcast(frame *in, const mw_launch *launch) {
    *in = (frame){.shape = launch->operands[0].layout};
    for (size_t i = 0; i < launch->operand_count; i++) {
        const mw_layout *layout = launch->operands[i].layout;
        align(in, i, layout, in->shape->dims - layout->dims);
    }
}

static bool continues(mw_place outer, mw_place inner, int64_t inner_size) {
    for (size_t i = 0; i < MW_PLAN_OPERANDS; i++)
        if (outer.of[i] != inner.of[i] * inner_size)
            return false;
    return true;
}

/* Walks the frame's dimensions that have a bit in `dims`. */
static void init_walk(mw_walk *walk, const frame *in, uint32_t dims) {
    walk->count = walk->sizes[0] = 1;
    walk->strides[0] = (mw_place){{0}};
    uint32_t used = 0;
    for (uint32_t dim = 0; dim < in->shape->dims; dim++) {
        int64_t size = in->shape->sizes[dim];
        if (!(dims >> dim & 1) || size == 1)
            continue;
        if (used && continues(walk->strides[used - 1], in->strides[dim], size))
            walk->sizes[used - 1] *= size;
        else
            walk->sizes[used++] = size;
        walk->strides[used - 1] = in->strides[dim];
        walk->count *= size;
    }
    walk->dims = used ? used : 1;
}

static void init_elements(mw_elements *elements, const mw_launch *launch) {
    *elements = (mw_elements){
        .to = launch->operands[0].layout->dtype,
        .from = launch->operands[launch->operand_count > 1].layout->dtype,
        .draw = launch->draw,
        .fault = launch->fault,
    };
    for (size_t i = 0; i < launch->operand_count; i++)
        elements->data[i] = launch->operands[i].data;
    for (size_t i = 0; i < launch->float_count; i++)
        elements->scalars[i] = launch->floats[i];
}

/* The row has checked the number. */
static uint32_t dim_of(const mw_layout *layout, int64_t given) {
    if (given >= 0)
        return (uint32_t)given;
    return layout->dims ? (uint32_t)(given + layout->dims) : 0;
}

void mw_plan_map(const mw_launch *launch, mw_map *plan) {
    frame in;
    broadcast(&in, launch);
    init_elements(&plan->elements, launch);
    init_walk(&plan->walk, &in, UINT32_MAX);
}

void mw_plan_index_select(const mw_launch *launch, mw_map *plan) {
    const mw_layout *self = launch->operands[1].layout;
    uint32_t dim = dim_of(self, launch->ints[0]);
    frame in = {.shape = launch->operands[0].layout};
    align(&in, 0, in.shape, 0);
    align(&in, 1, self, 0);
    align(&in, 2, launch->operands[2].layout, dim);
    in.strides[dim].of[1] = 0;
    init_elements(&plan->elements, launch);
    plan->elements.indexed_size = self->sizes[dim];
    plan->elements.indexed_stride = self->strides[dim];
    init_walk(&plan->walk, &in, UINT32_MAX);
}

static void init_lines(mw_lines *plan, const mw_launch *launch, const frame *in, uint32_t inner) {
    init_elements(&plan->elements, launch);
    init_walk(&plan->outer, in, ~inner);
    init_walk(&plan->inner, in, inner);
}

void mw_plan_reduction(const mw_launch *launch, mw_lines *plan) {
    frame in = {.shape = launch->operands[1].layout};
    uint32_t reduced = launch->int_count == 1 ? UINT32_MAX : 0;
    for (size_t i = 1; i < launch->int_count; i++)
        reduced |= 1U << dim_of(in.shape, launch->ints[i]);
    align(&in, 1, in.shape, 0);
    int64_t stride = 1;
    for (uint32_t dim = in.shape->dims; dim-- > 0;) {
        if (reduced >> dim & 1)
            continue;
        in.strides[dim].of[0] = stride;
        stride *= in.shape->sizes[dim];
    }
    init_lines(plan, launch, &in, reduced);
}

void mw_plan_along_dim(const mw_launch *launch, mw_lines *plan) {
    frame in;
    broadcast(&in, launch);
    init_lines(plan, launch, &in, 1U << dim_of(in.shape, launch->ints[0]));
}

void mw_plan_cross_entropy(const mw_launch *launch, mw_lines *plan) {
    frame in = {.shape = launch->operands[1].layout};
    for (size_t i = 0; i < launch->operand_count; i++)
        align(&in, i, launch->operands[i].layout, 0);
    init_lines(plan, launch, &in, 1U << 1);
}

static mw_factor factor_of(const mw_operand *operand, bool transpose) {
    const mw_layout *layout = operand->layout;
    bool by_rows = layout->strides[1] == 1 && layout->strides[0] >= layout->sizes[1];
    return (mw_factor){operand->data, by_rows == transpose, (int)layout->strides[by_rows ? 0 : 1]};
}

mw_status mw_plan_product(const mw_launch *launch, bool linear, mw_kernel_function *copy,
                          mw_kernel_function *full, mw_product *plan, mw_error *err) {
    const mw_operand *operands = launch->operands;
    bool biased = launch->operand_count == 4;
    *plan = (mw_product){
        .m = (int)operands[0].layout->sizes[0],
        .n = (int)operands[0].layout->sizes[1],
        .k = (int)operands[1].layout->sizes[1],
        .left = factor_of(&operands[1], false),
        .right = factor_of(&operands[2], linear),
        .result = operands[0].data,
        .beta = biased ? 1 : 0,
    };
    if (!biased && plan->k)
        return MW_OK;
    mw_launch start = {.device = launch->device,
                       .operands = {operands[0]},
                       .operand_count = 1,
                       .floats = &(const double){0},
                       .float_count = 1};
    if (!biased)
        return full(&start, err);
    start.operands[start.operand_count++] = operands[3];
    return copy(&start, err);
}

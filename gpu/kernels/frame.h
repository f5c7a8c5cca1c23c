/* What the planners share: lining operands up, and merging their dimensions into walks. */
#ifndef MW_GPU_KERNELS_FRAME_H
#define MW_GPU_KERNELS_FRAME_H

#include "gpu/kernels/plan.h"

/* Every operand's strides along the dimensions of one of them. */
typedef struct mw_frame {
    const mw_layout *shape;
    mw_place strides[MW_ARRAY_DIMS_MAX];
} mw_frame;

static inline const mw_layout *mw_operand_layout(const mw_launch *launch, size_t operand) {
    return &launch->operands[operand].symbol->layout;
}

/* Takes the dimensions of operand `shape`, and lines all operands up with its last or its first. */
void mw_frame_init(mw_frame *frame, const mw_launch *launch, size_t shape, bool from_first);

/* Walks the frame's dimensions that have a bit in `dims`. */
void mw_walk_init(mw_walk *walk, const mw_frame *frame, uint32_t dims);

void mw_elements_init(mw_elements *elements, const mw_launch *launch);
mw_constant mw_constant_of(const mw_symbol *number);

static inline mw_constant mw_real_constant(double value) {
    return (mw_constant){(float)value, value, mw_truncate(value)};
}

/* Has `copy` fill one operand from another. */
MW_CHECK mw_status mw_launch_copy(const mw_launch *launch, mw_kernel_function *copy, mw_operand to,
                                  mw_operand from, mw_error *err);

#endif

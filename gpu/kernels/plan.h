/* A launch, boiled down to what a kernel's loops need. Plans are made on the host, hold no host
 * pointers, and are passed to a device by value. */
#ifndef MW_GPU_KERNELS_PLAN_H
#define MW_GPU_KERNELS_PLAN_H

#include "gpu/backend.h"

/* Index and element arithmetic that every backend runs, so that the CPU's tests cover it. */
#ifdef __CUDACC__
#define MW_SHARED static inline __host__ __device__
#else
#define MW_SHARED static inline
#endif

#define MW_PLAN_OPERANDS 4

/* An offset, in elements, for each operand. */
typedef struct mw_place {
    int64_t of[MW_PLAN_OPERANDS];
} mw_place;

/* Places in row-major order. Dimensions are merged where they can be, and there is at least one. */
typedef struct mw_walk {
    int64_t count;
    uint32_t dims;
    int64_t sizes[MW_ARRAY_DIMS_MAX];
    mw_place strides[MW_ARRAY_DIMS_MAX];
} mw_walk;

MW_SHARED mw_place mw_place_step(mw_place from, mw_place stride, int64_t steps) {
    mw_place to = {{from.of[0] + steps * stride.of[0], from.of[1] + steps * stride.of[1],
                    from.of[2] + steps * stride.of[2], from.of[3] + steps * stride.of[3]}};
    return to;
}

MW_SHARED mw_place mw_walk_place(const mw_walk *walk, int64_t index) {
    mw_place place = {{0, 0, 0, 0}};
    for (uint32_t dim = walk->dims - 1; dim > 0; dim--) {
        place = mw_place_step(place, walk->strides[dim], index % walk->sizes[dim]);
        index /= walk->sizes[dim];
    }
    return mw_place_step(place, walk->strides[0], index);
}

/* What is the same for all elements. Operands are in the launch's order. */
typedef struct mw_elements {
    void *data[MW_PLAN_OPERANDS];
    mw_dtype to;   /* of operand 0 */
    mw_dtype from; /* of operand 1 */
    double scalars[2];
    mw_draw draw;
    mw_index_fault *fault;
    int64_t indexed_size; /* of the dimension that index_select picks from */
    int64_t indexed_stride;
} mw_elements;

/* One step for each element of operand 0, to which the others are broadcast. */
typedef struct mw_map {
    mw_elements elements;
    mw_walk walk;
} mw_map;

void mw_plan_map(const mw_launch *launch, mw_map *plan);
void mw_plan_index_select(const mw_launch *launch, mw_map *plan);

/* The elements of operand 1 in lines: `outer` walks their starts and `inner` along one. */
typedef struct mw_lines {
    mw_elements elements;
    mw_walk outer;
    mw_walk inner;
} mw_lines;

/* For the attributes (keepdim, dims...), the attribute (dim), and the rows of logits. */
void mw_plan_reduction(const mw_launch *launch, mw_lines *plan);
void mw_plan_along_dim(const mw_launch *launch, mw_lines *plan);
void mw_plan_cross_entropy(const mw_launch *launch, mw_lines *plan);

/* A factor as it lies: row-major, and to be transposed or not. */
typedef struct mw_factor {
    const float *data;
    bool transposed;
    int pitch;
} mw_factor;

/* result[m,n] = left[m,k] x right[k,n] + beta x result. Nothing is left to do if k is 0. */
typedef struct mw_product {
    int m, n, k;
    mw_factor left, right;
    float *result;
    float beta;
} mw_product;

/* Plans matmul, or with `linear` that operation, and starts the result with the backend's kernels
 * for copy_ and full where it needs a start. */
MW_CHECK mw_status mw_plan_product(const mw_launch *launch, bool linear, mw_kernel_function *copy,
                                   mw_kernel_function *full, mw_product *plan, mw_error *err);

#endif

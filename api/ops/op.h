/* The operation table. The SDK uses it to refuse a mistake at the call, and the engine again
 * because it trusts no client. A new operation is a row in table.c and a kernel in each backend. */
#ifndef MW_API_OPS_OP_H
#define MW_API_OPS_OP_H

#include "api/ops/layout.h"
#include "api/vector.h"

#include <milkweed/shape.h>

#define MW_OP_INPUTS_MAX 4

/* The number by which a tensor is fetched carries its controller's epoch above its id. */
#define MW_TENSOR_ID_BITS 48
#define MW_TENSOR_ID_MAX ((UINT64_C(1) << MW_TENSOR_ID_BITS) - 1)

static inline uint64_t mw_tensor_number(uint64_t epoch, uint64_t id) {
    return (epoch << MW_TENSOR_ID_BITS | id) & INT64_MAX;
}

/* The target that cross_entropy skips: PyTorch's default `ignore_index`. */
#define MW_IGNORED_TARGET (-100)

/* How the engine runs an operation. Only the first kind has kernels. */
typedef enum mw_op_kind {
    MW_OP_KERNEL = 0,
    MW_OP_VIEW, /* the result shares the first input's storage */
    MW_OP_PUT,
    MW_OP_SEED,
    MW_OP_COLLECTIVE,
} mw_op_kind;

/* One use of an operation. */
typedef struct mw_op_args {
    const mw_layout *inputs[MW_OP_INPUTS_MAX];
    size_t input_count;
    const int64_t *ints;
    size_t int_count;
    const double *floats;
    size_t float_count;
    mw_bytes data;
} mw_op_args;

/* Checks arguments whose counts are right, and gives the result's layout if there is a result. */
typedef mw_status mw_inference(const mw_op_args *args, mw_layout *result, mw_error *err);

typedef struct mw_op {
    const char *name;

    /* The names of the arguments, in order. */
    const char *inputs[MW_OP_INPUTS_MAX];
    const char *ints[4];
    const char *floats[2];
    const char *list; /* of any number of integers that follow `ints` */

    mw_inference *infer;
    mw_op_kind kind;
    uint8_t results;

    /* These have a bit for each input. */
    uint8_t optional;
    uint8_t mutated;
    uint8_t float32;  /* must have that dtype */
    uint8_t matrices; /* is copied first, unless BLAS can take it as it lies */

    bool random;  /* takes a draw from the generator */
    bool indexes; /* can meet an index that is out of range */
} mw_op;

/* Sorted by name. */
extern const mw_op mw_ops[];
extern const size_t mw_op_count;

MW_CHECK mw_status mw_op_find(const char *name, const mw_op **op, mw_error *err);

/* Checks `args`, which may come from outside, and infers the result. `input_count` may be
 * more than `inputs` holds. An error's message describes the operands. */
MW_CHECK mw_status mw_op_infer(const mw_op *op, const mw_op_args *args, mw_layout *result,
                               mw_error *err);

/* Reads the mesh dimensions of a collective, as in "host,gpu", into a bit for each. NULL or "" is
 * all of them. */
MW_CHECK mw_status mw_op_read_over(const mw_shape *shape, const char *over, uint32_t *dims,
                                   mw_error *err);

#endif

/* The shorthand in which the table's rows are written, for them and their sharding rules alone. Its
 * macros expect a builder `b`, a decomposition's `args` and a gradient rule's `back`. */
#ifndef MW_API_OPS_ROWS_ROWS_H
#define MW_API_OPS_ROWS_ROWS_H

#include "api/ops/sharding/rule.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Each ends with a row of zeros. */
extern const mw_op mw_arithmetic_ops[], mw_collective_ops[], mw_control_ops[], mw_factory_ops[],
    mw_indexing_ops[], mw_network_ops[], mw_placing_ops[], mw_product_ops[], mw_reduction_ops[],
    mw_shape_ops[], mw_unary_ops[], mw_view_ops[], mw_window_ops[];

/* Masks of inputs. */
enum {
    FIRST = 1 << 0,
    SECOND = 1 << 1,
    THIRD = 1 << 2,
    FOURTH = 1 << 3,
    FIFTH = 1 << 4,
    SIXTH = 1 << 5,
    EVERY = 2 * MW_OP_REST - 1,
    OUTPUT = MW_OP_RESULT,
};

#define EMIT(name, ...) mw_emit(b, (name), &(mw_op_args){__VA_ARGS__})
#define OP(name, ...) EMIT(name, IN(__VA_ARGS__))
#define REFUSE(...) mw_emit_refusal(b, __VA_ARGS__)

/* Returns from a rule if a call that was passed `b->err` fails. */
#define CHECK(expression)                                                                          \
    do {                                                                                           \
        mw_status checked = (expression);                                                          \
        if (checked != MW_OK)                                                                      \
            return mw_emit_failure(b, checked);                                                    \
    } while (0)

#define COUNT(...) NINTH(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define NINTH(a1, a2, a3, a4, a5, a6, a7, a8, a9, ...) a9
#define IN(...) .inputs = (mw_symbol *[]){__VA_ARGS__}, .input_count = COUNT(__VA_ARGS__)
#define INTS(...) .ints = (int64_t[]){__VA_ARGS__}, .int_count = COUNT(__VA_ARGS__)
#define FLOATS(...) .floats = (double[]){__VA_ARGS__}, .float_count = COUNT(__VA_ARGS__)
#define SIZES(layout) .ints = (layout)->sizes, .int_count = (layout)->dims
#define SAME_INTS(args) .ints = (args)->ints, .int_count = (args)->int_count

#define NUMBER(type, field, value)                                                                 \
    (&(mw_symbol){.layout.dtype = (type), .is_number = true, .number.field = (value)})
#define REAL(value) NUMBER(MW_FLOAT64, real, value)
#define INTEGER(value) NUMBER(MW_INT64, integer, value)
#define BOOLEAN(value) NUMBER(MW_BOOL8, integer, value)

#define SIZE(symbol, dim) mw_layout_size(&(symbol)->layout, (dim))
#define DTYPE(symbol) ((symbol)->layout.dtype)
#define DIMS(symbol) ((symbol)->layout.dims)

/* A decomposition, and a gradient rule, that are one expression. */
#define DECOMPOSITION(name, ...)                                                                   \
    static mw_symbol *name(mw_builder *b, const mw_op_args *args) {                                \
        return __VA_ARGS__;                                                                        \
    }
#define GRADIENT(name, ...)                                                                        \
    static mw_symbol *name(mw_builder *b, mw_backward *back, size_t input) {                       \
        (void)b;                                                                                   \
        (void)input;                                                                               \
        return __VA_ARGS__;                                                                        \
    }

#define ARG(i) (args->inputs[i])
#define SAVED(i) (back->args->inputs[i])
#define GRAD (back->grad)
#define RESULT (back->result)

/* What several families share. */

/* The inputs broadcast together, in the operation's dtype; the first input's sizes and dtype. */
mw_inference mw_infer_pointwise, mw_infer_like_first;
mw_gradient_rule mw_pass_gradient, mw_zero_gradient;

/* The sizes that view or reshape is given, with any -1 worked out, as a dense layout. */
mw_inference mw_infer_new_sizes;

mw_inference mw_infer_view;

/* Gives a bit for each of a reduction's `dims`, which are the row's list. */
MW_CHECK mw_status mw_read_reduced_dims(const mw_op_args *args, uint32_t *dims, mw_error *err);

/* Sets the strides with which `self` has the sizes of `view`. False if there are none. */
bool mw_find_view(const mw_layout *self, mw_layout *view);

/* Whether a dtype can take a number without overflowing. */
MW_CHECK mw_status mw_check_fits(const mw_symbol *number, mw_dtype dtype, mw_error *err);

/* Whether ranks can combine elements of a dtype in that way. */
MW_CHECK mw_status mw_check_reduction(int64_t reduction, mw_dtype dtype, mw_error *err);

/* 16-bit floats are widened for a decomposition that would round many times. */
static inline mw_symbol *mw_emit_widened(mw_builder *b, mw_symbol *x) {
    return mw_dtype_in(DTYPE(x), MW_HALVES) ? mw_emit_to(b, x, MW_FLOAT32) : x;
}

#endif

/* The tensor operations, as macros so that each knows its source line. Names and meanings are
 * PyTorch's; docs/tensors.md has the dtypes. Each evaluates its arguments once. */
#ifndef MILKWEED_OPERATIONS_H
#define MILKWEED_OPERATIONS_H

#include <milkweed/tensor.h>

/* Any operation by name: mw_apply(scope, "log_softmax", MW_INPUTS(1, x), MW_INTS(-1)) */
#define mw_apply(scope, op, ...)                                                                   \
    mw_scope_apply(scope, &(mw_operation){.size = sizeof(mw_operation),                            \
                                          .name = (op),                                            \
                                          .file = __FILE__,                                        \
                                          .line = __LINE__,                                        \
                                          __VA_ARGS__})
#define MW_INPUTS(count, ...) .inputs = (mw_tensor *[count]){__VA_ARGS__}, .input_count = (count)
#define MW_INTS(...)                                                                               \
    .ints = (int64_t[]){__VA_ARGS__},                                                              \
    .int_count = sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)
#define MW_FLOATS(count, ...) .floats = (double[count]){__VA_ARGS__}, .float_count = (count)

/* From host memory: the same array on every member, or array[rank] on each. */
#define mw_put(scope, array) mw_scope_put(scope, array, false, __FILE__, __LINE__)
#define mw_put_shards(scope, array) mw_scope_put(scope, array, true, __FILE__, __LINE__)

/* Factories, whose last arguments are the sizes. Random ones are float32, differ between ranks and
 * repeat for the same seed. */
#define mw_full(scope, dtype, value, ...)                                                          \
    mw_apply(scope, "full", MW_INTS(dtype, __VA_ARGS__), MW_FLOATS(1, value))
#define mw_zeros(scope, dtype, ...) mw_full(scope, dtype, 0, __VA_ARGS__)
#define mw_scalar(scope, value) mw_apply(scope, "full", MW_INTS(MW_FLOAT32), MW_FLOATS(1, value))
#define mw_uniform(scope, low, high, ...)                                                          \
    mw_apply(scope, "uniform", MW_INTS(MW_FLOAT32, __VA_ARGS__), MW_FLOATS(2, low, high))
#define mw_normal(scope, mean, std, ...)                                                           \
    mw_apply(scope, "normal", MW_INTS(MW_FLOAT32, __VA_ARGS__), MW_FLOATS(2, mean, std))
#define mw_manual_seed(scope, seed) mw_apply(scope, "manual_seed", MW_INTS(seed))

/* Views, which share their input's storage. */
#define mw_alias(scope, self) mw_apply(scope, "alias", MW_INPUTS(1, self))
#define mw_view(scope, self, ...) mw_apply(scope, "view", MW_INPUTS(1, self), MW_INTS(__VA_ARGS__))
#define mw_transpose(scope, self, dim0, dim1)                                                      \
    mw_apply(scope, "transpose", MW_INPUTS(1, self), MW_INTS(dim0, dim1))
#define mw_t(scope, self) mw_transpose(scope, self, 0, 1)
#define mw_slice(scope, self, dim, start, end, step)                                               \
    mw_apply(scope, "slice", MW_INPUTS(1, self), MW_INTS(dim, start, end, step))

/* Copies. */
#define mw_clone(scope, self) mw_apply(scope, "clone", MW_INPUTS(1, self))
#define mw_to(scope, self, dtype) mw_apply(scope, "to", MW_INPUTS(1, self), MW_INTS(dtype))
#define mw_index_select(scope, self, dim, index)                                                   \
    mw_apply(scope, "index_select", MW_INPUTS(2, self, index), MW_INTS(dim))

/* Element by element, with broadcasting. */
#define mw_add(scope, self, other) mw_apply(scope, "add", MW_INPUTS(2, self, other))
#define mw_sub(scope, self, other) mw_apply(scope, "sub", MW_INPUTS(2, self, other))
#define mw_mul(scope, self, other) mw_apply(scope, "mul", MW_INPUTS(2, self, other))
#define mw_div(scope, self, other) mw_apply(scope, "div", MW_INPUTS(2, self, other))
#define mw_eq(scope, self, other) mw_apply(scope, "eq", MW_INPUTS(2, self, other))
#define mw_exp(scope, self) mw_apply(scope, "exp", MW_INPUTS(1, self))
#define mw_log(scope, self) mw_apply(scope, "log", MW_INPUTS(1, self))
#define mw_relu(scope, self) mw_apply(scope, "relu", MW_INPUTS(1, self))
#define mw_relu_backward(scope, grad, self)                                                        \
    mw_apply(scope, "threshold_backward", MW_INPUTS(2, grad, self), MW_FLOATS(1, 0))

/* In place. A step is: velocity = momentum x velocity + grad; param -= lr x velocity. */
#define mw_copy_(scope, self, src) mw_apply(scope, "copy_", MW_INPUTS(2, self, src))
#define mw_add_(scope, self, other) mw_apply(scope, "add_", MW_INPUTS(2, self, other))
#define mw_sgd_step_(scope, param, velocity, grad, lr, momentum)                                   \
    mw_apply(scope, "sgd_step_", MW_INPUTS(3, param, velocity, grad), MW_FLOATS(2, lr, momentum))

/* Reductions, as in mw_sum(scope, self, dims...). The dimensions go; with none, all do. The empty
 * last argument is there because C11 wants one for every `...`. */
#define mw_sum(scope, ...) MW_APPLY_ALONG(scope, "sum", __VA_ARGS__, )
#define mw_mean(scope, ...) MW_APPLY_ALONG(scope, "mean", __VA_ARGS__, )
#define MW_APPLY_ALONG(scope, op, self, ...)                                                       \
    mw_apply(scope, op, MW_INPUTS(1, self), MW_INTS(0, __VA_ARGS__))
#define mw_argmax(scope, self, dim) mw_apply(scope, "argmax", MW_INPUTS(1, self), MW_INTS(0, dim))

/* The bias may be NULL. */
#define mw_matmul(scope, self, other) mw_apply(scope, "matmul", MW_INPUTS(2, self, other))
#define mw_linear(scope, input, weight, bias)                                                      \
    mw_apply(scope, "linear", MW_INPUTS(3, input, weight, bias))

/* cross_entropy gives each row's loss, which is 0 where the target is -100. Its backward gives the
 * logits' gradient from the losses'. */
#define mw_log_softmax(scope, self, dim)                                                           \
    mw_apply(scope, "log_softmax", MW_INPUTS(1, self), MW_INTS(dim))
#define mw_cross_entropy(scope, logits, target)                                                    \
    mw_apply(scope, "cross_entropy", MW_INPUTS(2, logits, target))
#define mw_cross_entropy_backward(scope, logits, target, grad)                                     \
    mw_apply(scope, "cross_entropy_backward", MW_INPUTS(3, logits, target, grad))

/* Combines the shards of the members that differ only in the mesh dimensions `labels`, as in
 * "host,gpu". NULL is all of them. */
#define mw_all_reduce(scope, self, reduction, labels)                                              \
    mw_apply(scope, "all_reduce", MW_INPUTS(1, self), MW_INTS(reduction), .over = (labels))

#endif

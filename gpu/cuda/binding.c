/* From a call's tensors and numbers to a kernel's parameters. A mismatch would be a fault of the
 * GPU or silent nonsense, so each is checked against the kernel's own type. */
#include "gpu/cuda/compiler.h"

#include <inttypes.h>

enum {
    DEFAULT_THREADS = 256
};

/* The kernel is the last input, and is not among these. */
static size_t count_tensors(const mw_invocation *call) {
    return call->input_count - 1 + call->result_count;
}

static mw_invocation_operand *tensor_at(const mw_invocation *call, size_t i) {
    return &call->operands[i + 1 < call->input_count ? i : i + 1];
}

static mw_status bind_tensor(mw_invocation *call, size_t i, mw_kernel_parameter parameter,
                             const void **address, mw_error *err) {
    mw_invocation_operand *tensor = tensor_at(call, i);
    bool result = i + 1 >= call->input_count;
    if (tensor->object || (parameter.dtype && parameter.dtype != tensor->shard.dtype))
        return MW_FAIL(err, MW_WRONG_DTYPE, "points to %s, and is given %s",
                       parameter.dtype ? mw_dtype_name(parameter.dtype) : "elements",
                       tensor->object ? "an object" : mw_dtype_name(tensor->shard.dtype));
    if (!tensor->dense)
        return MW_FAIL(err, MW_WRONG_SHAPE, "is given a tensor that is not contiguous");
    if (result && parameter.constant)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "points to const, and is given a result");
    if (!result && i >= call->mutated_count && !parameter.constant)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "does not point to const, and its input is not declared mutated");
    tensor->given = true;
    *address = tensor->shard.data;
    return MW_OK;
}

static mw_status bind_number(const mw_value *number, mw_kernel_parameter parameter,
                             mw_kernel_launch *launch, size_t i, mw_error *err) {
    if (parameter.dtype == MW_FLOAT32 || parameter.dtype == MW_FLOAT64) {
        double real;
        MW_TRY(mw_value_read(number, err, "f", &real));
        if (parameter.dtype == MW_FLOAT32)
            launch->values[i].f32 = (float)real;
        else
            launch->values[i].f64 = real;
        return MW_OK;
    }
    int64_t integer;
    if (parameter.dtype == MW_BOOL8) {
        bool truth;
        MW_TRY(mw_value_read(number, err, "t", &truth));
        launch->values[i].u8 = truth;
        return MW_OK;
    }
    MW_TRY(mw_value_read(number, err, "I", &integer));
    int64_t most = parameter.dtype == MW_INT64   ? INT64_MAX
                   : parameter.dtype == MW_UINT8 ? UINT8_MAX
                   : parameter.is_unsigned       ? UINT32_MAX
                                                 : INT32_MAX;
    if (integer > most || integer < (parameter.is_unsigned ? 0 : -most - 1))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "cannot hold %" PRId64, integer);
    if (parameter.dtype == MW_INT64)
        launch->values[i].i64 = integer;
    else if (parameter.dtype == MW_INT32)
        launch->values[i].u32 = (uint32_t)integer;
    else
        launch->values[i].u8 = (uint8_t)integer;
    return MW_OK;
}

static mw_status bind_all(mw_kernel_launch *launch, const mw_compiled *compiled,
                          mw_invocation *call, const mw_value *numbers, mw_error *err) {
    bool list = mw_value_kind(numbers) == MW_LIST;
    size_t number_count = list ? mw_value_count(numbers) : mw_value_kind(numbers) != MW_NULL;
    size_t pointers = 0;
    for (size_t i = 0; i < compiled->parameter_count; i++)
        pointers += compiled->parameters[i].pointer;
    if (pointers != count_tensors(call) || compiled->parameter_count - pointers != number_count)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "the kernel takes %zu tensors and %zu numbers, not %zu and %zu", pointers,
                       compiled->parameter_count - pointers, count_tensors(call), number_count);
    for (size_t i = 0, tensor = 0; i < compiled->parameter_count; i++) {
        mw_kernel_parameter parameter = compiled->parameters[i];
        mw_status status =
            parameter.pointer
                ? bind_tensor(call, tensor++, parameter, &launch->values[i].address, err)
                : bind_number(list ? mw_value_get_item(numbers, i - tensor) : numbers, parameter,
                              launch, i, err);
        if (status != MW_OK)
            return MW_FAIL(err, status, "parameter %zu %s%s", i,
                           parameter.pointer ? "" : "is refused: ", err->message);
        launch->pointers[i] = &launch->values[i];
    }
    return MW_OK;
}

static mw_status read_sizes(const mw_value *list, uint32_t sizes[3], bool *given, mw_error *err) {
    *given = false;
    if (mw_value_kind(list) != MW_NULL &&
        (mw_value_kind(list) != MW_LIST || mw_value_count(list) > 3))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "a grid or a block is a list of up to 3 sizes");
    for (size_t i = 0; i < 3; i++) {
        int size = 0;
        if (i < mw_value_count(list))
            MW_TRY(mw_value_read(mw_value_get_item(list, i), err, "i", &size));
        if (size < 0)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "a grid or a block has a negative size");
        *given |= size > 0;
        sizes[i] = size ? (uint32_t)size : 1;
    }
    return MW_OK;
}

static mw_status cover_elements(mw_kernel_launch *launch, const mw_invocation *call,
                                mw_error *err) {
    size_t bytes;
    if (!count_tensors(call))
        return MW_OK;
    const mw_array *first = &tensor_at(call, call->result_count ? call->input_count - 1 : 0)->shard;
    MW_TRY(mw_array_bytes(first, &bytes, err));
    size_t blocks = (bytes / mw_dtype_size(first->dtype) + launch->block[0] - 1) / launch->block[0];
    if (blocks > INT32_MAX)
        return MW_FAIL(err, MW_TOO_LARGE, "a thread an element would take %zu blocks", blocks);
    launch->grid[0] = (uint32_t)blocks;
    return MW_OK;
}

mw_status mw_kernel_launch_init(mw_kernel_launch *launch, const mw_compiled *compiled,
                                mw_invocation *call, mw_error *err) {
    const mw_value *grid = NULL;
    const mw_value *block = NULL;
    const mw_value *numbers = NULL;
    bool given;
    launch->shared_bytes = 0;
    if (mw_value_kind(call->argument) != MW_NULL)
        MW_TRY(mw_invocation_read(call, err, "{grid?: v, block?: v, shared_bytes?: i, numbers?: v}",
                                  &grid, &block, &launch->shared_bytes, &numbers));
    if (launch->shared_bytes < 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "shared_bytes is negative");
    MW_TRY(bind_all(launch, compiled, call, numbers, err));
    MW_TRY(read_sizes(block, launch->block, &given, err));
    launch->block[0] = given ? launch->block[0] : DEFAULT_THREADS;
    MW_TRY(read_sizes(grid, launch->grid, &given, err));
    return given ? MW_OK : cover_elements(launch, call, err);
}

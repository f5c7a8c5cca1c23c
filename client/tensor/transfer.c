/* Data on its way to and from the engines. */
#include "api/convert.h"
#include "api/float16.h"
#include "api/limits.h"
#include "client/tensor/scope.h"

#include <string.h>

/* With its instruction, a piece of this size still travels whole. */
#define PIECE_SIZE (MW_INLINE_MAX - MW_KIB)

static mw_status check_array(const mw_array *array, bool dealt, uint32_t members, mw_error *err) {
    size_t bytes;
    MW_TRY(mw_array_bytes(array, &bytes, err));
    if (bytes && !array->data)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the array has no data");
    if (dealt && (!array->dims || array->sizes[0] != members))
        return MW_FAIL(err, MW_WRONG_SHAPE,
                       "the array's first size must be %u, the number of members", members);
    return MW_OK;
}

static mw_tensor *create_zeros(mw_scope *scope, mw_operation full, const mw_array *array,
                               size_t first_dim) {
    int64_t ints[1 + MW_ARRAY_DIMS_MAX] = {array->dtype};
    memcpy(ints + 1, array->sizes + first_dim, (array->dims - first_dim) * sizeof *ints);
    full.name = "full";
    full.ints = ints;
    full.int_count = 1 + array->dims - first_dim;
    full.inputs = &(const mw_input){.dtype = MW_INT64};
    full.input_count = 1;
    return mw_scope_apply_on(scope, &full, NULL);
}

/* The shards take turns, so that one member's credit does not hold up the rest. */
static mw_tensor *fill(mw_scope *scope, mw_operation put, mw_tensor *tensor, const uint8_t *data,
                       uint32_t shards) {
    size_t size = mw_layout_bytes(&tensor->symbol.layout);
    int64_t start;
    put.tensors = &tensor;
    put.tensor_count = 1;
    put.ints = &start;
    put.int_count = 1;
    for (size_t done = 0; done < size; done += PIECE_SIZE) {
        start = (int64_t)(done / mw_dtype_size(tensor->symbol.layout.dtype));
        put.data_size = size - done < PIECE_SIZE ? size - done : PIECE_SIZE;
        for (uint32_t rank = 0; rank < shards; rank++) {
            char point[MW_SHAPE_TEXT_MAX];
            const char *on =
                shards > 1 ? mw_shape_format_point(&scope->engines->shape, rank, point) : NULL;
            put.data = data + rank * size + done;
            mw_tensor *outcome = mw_scope_apply_on(scope, &put, on);
            if (outcome != tensor)
                return outcome;
        }
    }
    return tensor;
}

mw_tensor *mw_scope_put(mw_scope *scope, const mw_array *array, bool dealt, const char *file,
                        uint32_t line) {
    if (!scope)
        return &mw_tensor_without_memory;
    mw_operation put = {.name = "put", .file = file, .line = line};
    uint32_t members = mw_shape_count(&scope->engines->shape);
    mw_error err;
    if (check_array(array, dealt, members, &err) != MW_OK)
        return mw_scope_refuse(scope, &put, &err);
    mw_tensor *tensor = create_zeros(scope, put, array, dealt);
    if (tensor->failed)
        return tensor;
    return fill(scope, put, tensor, array->data, dealt ? members : 1);
}

/* It flushes, because a view's instruction may still be queued. */
mw_status mw_tensor_get_number(const mw_tensor *tensor, uint64_t *number, mw_error *err) {
    MW_TRY(mw_tensor_describe(tensor, NULL, err));
    mw_engines *engines = tensor->engines;
    mw_engines_lock(engines);
    uint64_t id = tensor->id;
    mw_error cause;
    mw_status status = mw_scope_check_use(&(mw_scope){0}, tensor, engines, tensor->stream, false,
                                          "the tensor", &cause);
    if (status == MW_OK)
        status = mw_controller_flush(engines->controller, &cause);
    mw_engines_unlock(engines);
    if (status != MW_OK)
        return MW_FAIL(err, status, "%s", cause.message);
    *number = mw_tensor_number(engines->controller->epoch, id);
    return MW_OK;
}

/* Other ranks have the error too, or others of their own from the same line. */
static void tell_heard(const mw_tensor *tensor, const mw_error *error) {
    Pb__Error wire = mw_error_to_pb(error->code, error->message, NULL);
    Pb__Instruction instruction = PB__INSTRUCTION__INIT;
    instruction.control_case = PB__INSTRUCTION__CONTROL_HEARD;
    instruction.error = &wire;
    mw_engines_lock(tensor->engines);
    instruction.heard = tensor->id;
    mw_status ignored =
        mw_engines_send(&tensor->engines->controller->whole, NULL, &instruction, NULL);
    (void)ignored;
    mw_engines_unlock(tensor->engines);
}

mw_status mw_tensor_fetch(const mw_tensor *tensor, const char *at, mw_value **shard,
                          mw_error *err) {
    uint64_t number = 0;
    mw_shape slice;
    mw_error cause;
    MW_TRY(mw_tensor_get_number(tensor, &number, err));
    MW_TRY(mw_shape_slice(&tensor->engines->shape, at ? at : "", &slice, err));
    const mw_controller *controller = tensor->engines->controller;
    mw_status status =
        controller->outlet->fetch(controller->context, slice.region.offset, number, shard, &cause);
    if (status == MW_OK)
        return MW_OK;
    tell_heard(tensor, &cause);
    return MW_FAIL(err, status, "%s", cause.message);
}

static double first_element(const mw_array *array) {
    switch (array->dtype) {
    case MW_FLOAT32:
        return *(const float *)array->data;
    case MW_FLOAT64:
        return *(const double *)array->data;
    case MW_FLOAT16:
        return mw_float16_widen(*(const uint16_t *)array->data);
    case MW_BFLOAT16:
        return mw_bfloat16_widen(*(const uint16_t *)array->data);
    case MW_INT32:
        return *(const int32_t *)array->data;
    case MW_INT64:
        return (double)*(const int64_t *)array->data;
    default:
        return *(const uint8_t *)array->data;
    }
}

static mw_status read_item(const mw_value *shard, double *item, mw_error *err) {
    mw_array array;
    size_t bytes;
    MW_TRY(mw_value_read(shard, err, "T", &array));
    MW_TRY(mw_array_bytes(&array, &bytes, err));
    if (bytes != mw_dtype_size(array.dtype))
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "the engine's shard is not the one expected");
    *item = first_element(&array);
    return MW_OK;
}

mw_status mw_tensor_item(const mw_tensor *tensor, const char *at, double *item, mw_error *err) {
    char text[MW_LAYOUT_TEXT_MAX];
    mw_value *shard;
    MW_TRY(mw_tensor_describe(tensor, NULL, err));
    if (mw_layout_count(&tensor->symbol.layout) != 1)
        return MW_FAIL(err, MW_WRONG_SHAPE, "an item is one element, and the tensor is %s",
                       mw_layout_format(&tensor->symbol.layout, text));
    MW_TRY(mw_tensor_fetch(tensor, at, &shard, err));
    mw_status status = read_item(shard, item, err);
    mw_value_destroy(shard);
    return status;
}

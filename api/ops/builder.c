#include "api/ops/rows/rows.h"

#include <stdarg.h>
#include <stdio.h>

static const mw_symbol stand_in = {.layout.dtype = MW_FLOAT32};

mw_symbol *mw_emit_failure(mw_builder *b, mw_status status) {
    if (b->status == MW_OK)
        b->status = status;
    /* What is said after the first refusal is about stand-ins. */
    b->err = NULL;
    return (mw_symbol *)&stand_in;
}

mw_symbol *mw_emit_refusal(mw_builder *b, mw_status code, const char *format, ...) {
    char text[sizeof b->err->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return mw_emit_failure(b, MW_FAIL(b->err, code, "%s", text));
}

static mw_status emit_named(mw_builder *b, const char *name, mw_op_args *args) {
    bool in_place;
    MW_TRY(b->status);
    MW_TRY(mw_op_find(name, &args->op, &in_place, b->err));
    args->mesh = b->mesh;
    args->targets = in_place ? args->inputs : NULL;
    return b->emit(b, args, b->err);
}

mw_symbol *mw_emit(mw_builder *b, const char *name, mw_op_args *args) {
    mw_symbol *only = NULL;
    mw_op_args use = *args;
    if (!use.results) {
        use.results = &only;
        use.result_count = 1;
    }
    mw_status status = emit_named(b, name, &use);
    for (size_t i = 0; status != MW_OK && i < use.result_count; i++)
        use.results[i] = mw_emit_failure(b, status);
    return use.results[0];
}

mw_symbol *mw_emit_to(mw_builder *b, mw_symbol *x, mw_dtype dtype) {
    if (x->is_number)
        return EMIT("full", IN(x), INTS(dtype));
    return x->layout.dtype == dtype ? x : EMIT("_to_copy", IN(x), INTS(dtype));
}

mw_symbol *mw_emit_reshape(mw_builder *b, mw_symbol *x, const mw_layout *like) {
    return mw_layouts_have_same_sizes(&x->layout, like) ? x : EMIT("reshape", IN(x), SIZES(like));
}

mw_symbol *mw_emit_full(mw_builder *b, const mw_layout *like, int64_t value) {
    int64_t ints[1 + MW_ARRAY_DIMS_MAX] = {like->dtype};
    memcpy(ints + 1, like->sizes, like->dims * sizeof *ints);
    return EMIT("full", IN(INTEGER(value)), .ints = ints, .int_count = 1 + like->dims);
}

mw_symbol *mw_emit_repeated(mw_builder *b, const mw_layout *like, int64_t value) {
    return EMIT("expand", IN(mw_emit_to(b, INTEGER(value), like->dtype)), SIZES(like));
}

mw_status mw_op_decompose(mw_builder *b, const mw_op_args *args) {
    mw_symbol *first = args->op->decompose(b, args);
    for (size_t i = 0; i < args->input_count; i++)
        if (first == args->inputs[i])
            first = OP("alias", first);
    if (args->result_count)
        args->results[0] = first;
    return b->status;
}

/* Undoes broadcasting. */
static mw_symbol *sum_to_sizes(mw_builder *b, mw_symbol *grad, const mw_layout *like) {
    int64_t ints[1 + MW_ARRAY_DIMS_MAX] = {true};
    size_t count = 1;
    for (int64_t dim = -(int64_t)grad->layout.dims; dim < 0; dim++)
        if (mw_layout_size(like, dim) == 1 && SIZE(grad, dim) != 1)
            ints[count++] = dim;
    if (count > 1)
        grad = EMIT("sum", IN(grad), .ints = ints, .int_count = count);
    return mw_emit_reshape(b, grad, like);
}

mw_symbol *mw_op_differentiate(mw_builder *b, mw_backward *back, size_t input) {
    const mw_op *op = back->args->op;
    const mw_layout *like = &back->args->inputs[input]->layout;
    if (!op->gradient)
        return REFUSE(MW_UNSUPPORTED, "%s has no gradient", op->name);
    return mw_emit_to(b, sum_to_sizes(b, op->gradient(b, back, input), like), like->dtype);
}

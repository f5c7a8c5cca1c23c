/* What is checked in the same way for every row. */
#include "api/ops/builder.h"
#include "api/shape.h"

#include <stdio.h>
#include <string.h>

static const char *input_name(const mw_op *op, size_t input) {
    return input < op->input_count ? op->inputs[input] : op->tensors ? "a tensor" : "an extra one";
}

static mw_status check_counts(const mw_op_args *args, mw_error *err) {
    const mw_op *op = args->op;
    if (args->input_count < op->input_count ||
        (args->input_count > op->input_count && !op->tensors))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it takes %d tensors, not %zu", op->input_count,
                       args->input_count);
    if (args->int_count < op->int_count || (args->int_count > op->int_count && !op->list))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it takes %s%d integers, not %zu",
                       op->list ? "at least " : "", op->int_count, args->int_count);
    if (args->float_count != op->float_count)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it takes %d reals, not %zu", op->float_count,
                       args->float_count);
    if (args->data.size && !op->takes_data)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it takes no data");
    return MW_OK;
}

static mw_status check_written(const mw_symbol *written, const char *name, mw_error *err) {
    if (!written || written->is_number)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s is written to, so it must be a tensor", name);
    if (mw_layout_repeats(&written->layout))
        return MW_FAIL(err, MW_WRONG_SHAPE,
                       "%s is written to, but several of its elements share a place: clone it",
                       name);
    return MW_OK;
}

static mw_status check_input(const mw_op *op, size_t i, const mw_symbol *input, mw_error *err) {
    if (!input && !mw_op_mask_has(op->optional, i))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s is missing", input_name(op, i));
    if (input && input->is_number && !mw_op_mask_has(op->numbers, i))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s must be a tensor, not a number",
                       input_name(op, i));
    if (input && mw_op_mask_has(op->mutated, i))
        return check_written(input, input_name(op, i), err);
    return MW_OK;
}

mw_status mw_op_check(const mw_op_args *args, mw_error *err) {
    const mw_op *op = args->op;
    MW_TRY(check_counts(args, err));
    for (size_t i = 0; i < args->input_count; i++)
        MW_TRY(check_input(op, i, args->inputs[i], err));
    if (op->dtypes && !mw_dtype_in(mw_op_dtype(args), op->dtypes))
        return MW_FAIL(err, MW_WRONG_DTYPE, "it takes %s tensors, not %s",
                       mw_dtypes_name(op->dtypes), mw_dtype_name(mw_op_dtype(args)));
    if (args->targets &&
        (op->kind == MW_OP_ENGINE || op->placing || !op->results || op->count_results))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it has no form that takes `out`");
    if (op->count_results && op->count_results(args) > MW_OP_TENSORS_MAX)
        return MW_FAIL(err, MW_TOO_LARGE, "an operation has at most %d results", MW_OP_TENSORS_MAX);
    return MW_OK;
}

/* A composite's first real is the chance of dropping an element. */
bool mw_op_draws(const mw_op_args *args) {
    return args->op->random &&
           (!args->op->decompose || (args->float_count && args->floats[0] != 0));
}

size_t mw_op_count_results(const mw_op_args *args) {
    return args->op->count_results ? args->op->count_results(args) : args->op->results;
}

/* Tensors with dimensions count before those with none, and those before numbers. */
mw_dtype mw_op_dtype(const mw_op_args *args) {
    const mw_op *op = args->op;
    mw_dtype tiers[3] = {0};
    if (!op->promoted)
        return args->input_count && args->inputs[0] ? args->inputs[0]->layout.dtype : MW_FLOAT32;
    for (size_t i = 0; i < args->input_count; i++) {
        const mw_symbol *input = args->inputs[i];
        if (!input || !mw_op_mask_has(op->promoted, i))
            continue;
        mw_dtype *tier = &tiers[input->is_number ? 2 : input->layout.dims ? 0 : 1];
        bool real = input->is_number && input->layout.dtype == MW_FLOAT64;
        *tier = mw_dtype_promote(*tier, real ? MW_FLOAT32 : input->layout.dtype);
    }
    mw_dtype dtype = mw_dtype_promote_minor(tiers[0], mw_dtype_promote_minor(tiers[1], tiers[2]));
    return op->to_floating && !mw_dtype_in(dtype, MW_FLOATING) ? MW_FLOAT32 : dtype;
}

static mw_status check_target(const mw_symbol *target, const char *name, const mw_layout *result,
                              mw_error *err) {
    char texts[2][MW_LAYOUT_TEXT_MAX];
    MW_TRY(check_written(target, name, err));
    bool fits = mw_layouts_have_same_sizes(&target->layout, result);
    if (fits && mw_dtype_can_cast(result->dtype, target->layout.dtype))
        return MW_OK;
    return MW_FAIL(err, fits ? MW_WRONG_DTYPE : MW_WRONG_SHAPE,
                   "the result is %s, which cannot be written to %s",
                   mw_layout_format(result, texts[0]), mw_layout_format(&target->layout, texts[1]));
}

mw_status mw_op_infer(const mw_op_args *args, mw_layout *results, mw_error *err) {
    const mw_op *op = args->op;
    if (args->gives_views)
        *args->gives_views = op->kind == MW_OP_VIEW;
    if (op->decompose)
        MW_TRY(mw_op_trace(args, results, err));
    else if (op->infer)
        MW_TRY(op->infer(args, results, err));
    const char *name = args->targets == args->inputs ? op->inputs[0] : "out";
    for (size_t i = 0; args->targets && i < args->result_count; i++)
        MW_TRY(check_target(args->targets[i], name, &results[i], err));
    return MW_OK;
}

char *mw_symbol_format(const mw_symbol *symbol, const mw_shape *mesh,
                       char text[MW_OPERAND_TEXT_MAX]) {
    char placements[MW_PLACEMENTS_TEXT_MAX];
    if (symbol->is_number)
        snprintf(text, MW_OPERAND_TEXT_MAX, "%g", mw_symbol_real(symbol));
    else
        mw_layout_format(&symbol->layout, text);
    if (symbol->is_sharded)
        snprintf(text + strlen(text), MW_PLACEMENTS_TEXT_MAX + 2, "{%s}",
                 mw_placements_format(symbol->placements, mesh, placements));
    return text;
}

void mw_op_describe_operands(const mw_op_args *args, mw_error *err) {
    enum {
        MOST = 8
    };
    const char *separator = "; ";
    for (size_t i = 0; err && i < args->input_count && i < MOST; i++) {
        char text[MW_OPERAND_TEXT_MAX];
        if (!args->inputs[i])
            continue;
        mw_error_set(err, err->code, "%s%s%s is %s", err->message, separator,
                     input_name(args->op, i), mw_symbol_format(args->inputs[i], args->mesh, text));
        separator = ", ";
    }
}

mw_status mw_op_read_over(const mw_shape *shape, const char *over, uint32_t *dims, mw_error *err) {
    bool all = !over || !*over;
    *dims = all ? (1U << mw_shape_dims(shape)) - 1 : 0;
    for (const char *next = all ? NULL : over; next;) {
        char label[MW_LABEL_MAX + 2]; /* a longer one keeps enough to be refused */
        size_t length = strcspn(next, ",");
        size_t dim;
        snprintf(label, sizeof label, "%.*s", (int)(length < sizeof label ? length : sizeof label),
                 next);
        MW_TRY(mw_shape_find(shape, label, &dim, err));
        if (*dims >> dim & 1)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "the label \"%s\" is given twice", label);
        *dims |= 1U << dim;
        next = next[length] ? next + length + 1 : NULL;
    }
    return MW_OK;
}

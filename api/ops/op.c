#include "api/ops/op.h"

#include "api/shape.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_NAMES(names) count_names((names), sizeof(names) / sizeof *(names))

static size_t count_names(const char *const *names, size_t room) {
    size_t count = 0;
    while (count < room && names[count])
        count++;
    return count;
}

static int compare_name(const void *name, const void *op) {
    return strcmp(name, ((const mw_op *)op)->name);
}

mw_status mw_op_find(const char *name, const mw_op **op, mw_error *err) {
    *op = bsearch(name, mw_ops, mw_op_count, sizeof *mw_ops, compare_name);
    return *op ? MW_OK : MW_FAIL(err, MW_NOT_FOUND, "there is no such operation");
}

static mw_status check_counts(const mw_op *op, const mw_op_args *args, mw_error *err) {
    size_t inputs = COUNT_NAMES(op->inputs);
    size_t ints = COUNT_NAMES(op->ints);
    size_t floats = COUNT_NAMES(op->floats);
    if (args->input_count > inputs ||
        (args->input_count < inputs && !(op->optional >> args->input_count & 1)))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it takes %zu tensors, not %zu", inputs,
                       args->input_count);
    if (args->int_count < ints || (args->int_count > ints && !op->list))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it takes %s%zu integers, not %zu",
                       op->list ? "at least " : "", ints, args->int_count);
    if (args->float_count != floats)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it takes %zu reals, not %zu", floats,
                       args->float_count);
    if (args->data.size && op->kind != MW_OP_PUT)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it takes no data");
    return MW_OK;
}

static mw_status check_dtypes(const mw_op *op, const mw_op_args *args, mw_error *err) {
    for (size_t i = 0; i < args->input_count; i++)
        if (op->float32 >> i & 1 && args->inputs[i]->dtype != MW_FLOAT32)
            return MW_FAIL(err, MW_WRONG_DTYPE, "%s must be float32", op->inputs[i]);
    return MW_OK;
}

static void describe_operands(const mw_op *op, const mw_op_args *args, mw_error *err) {
    for (size_t i = 0; err && i < args->input_count; i++) {
        char text[MW_LAYOUT_TEXT_MAX];
        mw_error_set(err, err->code, "%s%s%s is %s", err->message, i ? ", " : "; ", op->inputs[i],
                     mw_layout_format(args->inputs[i], text));
    }
}

mw_status mw_op_infer(const mw_op *op, const mw_op_args *args, mw_layout *result, mw_error *err) {
    MW_TRY(check_counts(op, args, err));
    mw_status status = check_dtypes(op, args, err);
    if (status == MW_OK && op->infer)
        status = op->infer(args, result, err);
    if (status != MW_OK)
        describe_operands(op, args, err);
    return status;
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

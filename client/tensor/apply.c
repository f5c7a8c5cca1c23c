/* From a call to an instruction: what the table refuses never leaves the client. */
#include "api/decode.h"
#include "api/name.h"
#include "api/ops/op.h"
#include "api/status.h"
#include "client/tensor/scope.h"

#include <string.h>

/* An engine could not decode a name that is not UTF-8, and would lose the instruction. */
static const char *file_name(const mw_operation *operation) {
    const char *path = operation->file ? operation->file : "";
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    return mw_utf8_valid(name, strlen(name)) ? name : "?";
}

static void blame(const mw_operation *operation, mw_error *cause) {
    const char *file = file_name(operation);
    mw_error_set(cause, cause->code, "%.64s: %s", operation->name, cause->message);
    if (*file)
        mw_error_set(cause, cause->code, "%.100s:%u: %s", file, operation->line, cause->message);
}

mw_tensor *mw_scope_refuse(mw_scope *scope, const mw_operation *operation, mw_error *cause) {
    blame(operation, cause);
    pthread_mutex_lock(&scope->engines->lock);
    mw_tensor *tensor = mw_scope_add_error(scope, cause);
    pthread_mutex_unlock(&scope->engines->lock);
    return tensor;
}

static size_t usable_inputs(const mw_operation *operation) {
    return operation->input_count < MW_OP_INPUTS_MAX ? operation->input_count : MW_OP_INPUTS_MAX;
}

static mw_status check(const mw_engines *engines, const mw_op *op, const mw_operation *operation,
                       mw_layout *result, mw_error *err) {
    mw_op_args args = {.input_count = operation->input_count,
                       .ints = operation->ints,
                       .int_count = operation->int_count,
                       .floats = operation->floats,
                       .float_count = operation->float_count,
                       .data = {operation->data, operation->data_size}};
    for (size_t i = 0; i < usable_inputs(operation); i++) {
        const mw_tensor *input = operation->inputs[i];
        const char *name = op->inputs[i] ? op->inputs[i] : "an input";
        if (!input)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s is NULL", name);
        if (input->engines != engines)
            return MW_FAIL(err, MW_WRONG_MESH, "%s is not on the scope's engines", name);
        if (!input->id)
            return MW_FAIL(err, MW_TENSOR_DROPPED, "%s has been dropped", name);
        args.inputs[i] = &input->layout;
    }
    uint32_t dims;
    if (op->kind == MW_OP_COLLECTIVE)
        MW_TRY(mw_op_read_over(engines->shape, operation->over, &dims, err));
    return mw_op_infer(op, &args, result, err);
}

static mw_status issue(mw_engines *engines, const mw_op *op, const mw_operation *operation,
                       uint64_t result, const char *on, mw_error *err) {
    uint64_t inputs[MW_OP_INPUTS_MAX];
    for (size_t i = 0; i < operation->input_count; i++)
        inputs[i] = operation->inputs[i]->id;
    Pb__Instruction instruction = PB__INSTRUCTION__INIT;
    instruction.op = (char *)op->name;
    instruction.n_inputs = operation->input_count;
    instruction.inputs = inputs;
    instruction.n_results = op->results;
    instruction.results = &result;
    instruction.n_ints = operation->int_count;
    instruction.ints = (int64_t *)operation->ints;
    instruction.n_floats = operation->float_count;
    instruction.floats = (double *)operation->floats;
    instruction.data = mw_binary((mw_bytes){operation->data, operation->data_size});
    instruction.over = op->kind == MW_OP_COLLECTIVE ? (char *)operation->over : NULL;
    instruction.file = (char *)file_name(operation);
    instruction.line = operation->line;
    if (op->kind != MW_OP_VIEW)
        return mw_engines_send(engines, on, &instruction, err);
    /* A view starts no work, so it need not be a message of its own. */
    mw_engines_queue(engines, &instruction);
    return MW_OK;
}

static mw_status perform(mw_scope *scope, const mw_op *op, const mw_operation *operation,
                         const char *on, mw_tensor **result, mw_error *err) {
    mw_engines *engines = scope->engines;
    mw_layout layout = {0};
    MW_TRY(check(engines, op, operation, &layout, err));
    if (!(*result = op->mutated ? operation->inputs[0] : mw_scope_add(scope)))
        return MW_FAIL_MEMORY(err);
    if (op->results) {
        (*result)->id = ++engines->last_id;
        (*result)->layout = layout;
    }
    return issue(engines, op, operation, (*result)->id, on, err);
}

/* Other handles may see the storage too, so the error is left with the engines. */
static void poison_mutated(mw_engines *engines, const mw_op *op, const mw_operation *operation,
                           mw_error *error) {
    uint64_t ids[MW_OP_INPUTS_MAX];
    Pb__Error wire_error = PB__ERROR__INIT;
    Pb__Instruction instruction = PB__INSTRUCTION__INIT;
    wire_error.code = (Pb__Code)error->code;
    wire_error.message = error->message;
    instruction.error = &wire_error;
    instruction.inputs = ids;
    for (size_t i = 0; i < usable_inputs(operation); i++) {
        const mw_tensor *input = operation->inputs[i];
        if (op->mutated >> i & 1 && input && input->engines == engines && input->id)
            ids[instruction.n_inputs++] = input->id;
    }
    if (instruction.n_inputs)
        mw_engines_queue(engines, &instruction);
}

static mw_status check_inputs(const mw_operation *operation, mw_error *err) {
    for (size_t i = 0; i < usable_inputs(operation); i++)
        if (operation->inputs[i])
            MW_TRY(mw_tensor_describe(operation->inputs[i], NULL, err));
    return MW_OK;
}

/* Optional inputs come last, and NULL leaves one out. */
static mw_operation without_omitted(const mw_op *op, mw_operation operation) {
    size_t count = operation.input_count;
    while (count && count <= MW_OP_INPUTS_MAX && op->optional >> (count - 1) & 1 &&
           !operation.inputs[count - 1])
        count--;
    operation.input_count = count;
    return operation;
}

mw_tensor *mw_scope_apply_on(mw_scope *scope, const mw_operation *operation, const char *on) {
    const mw_op *op;
    mw_error err;
    if (mw_op_find(operation->name, &op, &err) != MW_OK)
        return mw_scope_refuse(scope, operation, &err);
    mw_operation given = without_omitted(op, *operation);
    mw_tensor *result = NULL;
    pthread_mutex_lock(&scope->engines->lock);
    mw_status status = check_inputs(&given, &err);
    if (status == MW_OK && (status = perform(scope, op, &given, on, &result, &err)) != MW_OK)
        blame(&given, &err);
    if (status != MW_OK) {
        poison_mutated(scope->engines, op, &given, &err);
        result = mw_scope_add_error(scope, &err);
    }
    pthread_mutex_unlock(&scope->engines->lock);
    return result;
}

mw_tensor *mw_scope_apply(mw_scope *scope, const mw_operation *operation) {
    if (!scope)
        return &mw_tensor_without_memory;
    if (operation->size >= sizeof *operation && operation->name)
        return mw_scope_apply_on(scope, operation, NULL);
    mw_error err = {MW_INVALID_ARGUMENT, "an mw_operation needs its size and a name"};
    return mw_scope_refuse(scope, &(mw_operation){.name = "mw_scope_apply"}, &err);
}

#include "api/status.h"
#include "client/tensor/recording.h"

#include <stdlib.h>
#include <string.h>

static const mw_error no_memory = {MW_NO_MEMORY, "out of memory"};

mw_tensor mw_tensor_without_memory = {.failed = true};

mw_scope *mw_scope_create_on(mw_engines *engines, uint32_t stream) {
    mw_scope *scope = engines ? malloc(sizeof *scope) : NULL;
    if (scope)
        *scope = (mw_scope){mw_engines_retain(engines), .stream = stream, .owner = scope};
    return scope;
}

mw_scope *mw_scope_create(mw_engines *engines) {
    return mw_scope_create_on(engines, 0);
}

mw_scope *mw_scope_create_like(const mw_scope *like) {
    mw_scope *scope = like ? mw_scope_create_on(like->engines, like->stream) : NULL;
    if (!scope)
        return NULL;
    if ((scope->recording = like->recording))
        atomic_fetch_add(&scope->recording->references, 1);
    mw_engines_lock(like->engines);
    scope->no_grad = like->owner->no_grad;
    scope->modes = like->owner->modes;
    mw_engines_unlock(like->engines);
    return scope;
}

mw_engines *mw_scope_get_engines(const mw_scope *scope) {
    return scope ? scope->engines : NULL;
}

void mw_tensor_forget(mw_tensor *tensor) {
    if (tensor->id && !tensor->recording)
        mw_engines_drop(tensor->engines, tensor->id, tensor->ends_loan);
    if (tensor->ends_loan)
        mw_loan_end(&tensor->kin->lending, tensor->loan);
    mw_loan_release(tensor->loan);
    if (tensor->kin && !--tensor->kin->references)
        free(tensor->kin);
    tensor->id = 0;
    tensor->kin = NULL;
    tensor->loan = NULL;
    tensor->ends_loan = false;
}

bool mw_tensor_relate(mw_tensor *view, mw_tensor *base) {
    if (!base->kin && (base->kin = calloc(1, sizeof *base->kin)))
        base->kin->references = 1;
    if (!(view->kin = base->kin))
        return false;
    view->kin->references++;
    view->loan = mw_loan_retain(base->loan);
    return true;
}

void mw_scope_destroy(mw_scope *scope) {
    if (!scope || scope->placed)
        return;
    for (mw_placed_scope *next; scope->parts; scope->parts = next) {
        next = scope->parts->next;
        free(scope->parts);
    }
    mw_engines_lock(scope->engines);
    while (scope->tensors) {
        mw_tensor *tensor = scope->tensors;
        scope->tensors = tensor->next;
        mw_tensor_forget(tensor);
        free(tensor);
    }
    mw_engines_unlock(scope->engines);
    mw_recording_destroy(scope->recording);
    mw_engines_destroy(scope->engines);
    free(scope);
}

static mw_status give_error(const mw_error *error, mw_error *err) {
    if (error && err)
        *err = *error;
    return error ? error->code : MW_OK;
}

mw_status mw_scope_check(const mw_scope *scope, mw_error *err) {
    if (!scope)
        return MW_FAIL_MEMORY(err);
    mw_engines_lock(scope->engines);
    mw_status status = give_error(scope->owner->first_error, err);
    mw_engines_unlock(scope->engines);
    return status;
}

static mw_tensor *add(mw_scope *scope, const mw_error *error) {
    scope = scope->owner;
    mw_tensor *tensor = malloc(sizeof *tensor + (error ? sizeof *error : 0));
    if (tensor) {
        *tensor = (mw_tensor){.engines = scope->engines,
                              .next = scope->tensors,
                              .stream = scope->stream,
                              .recording = scope->recording ? scope->recording->number : 0,
                              .failed = error};
        scope->tensors = tensor;
    }
    if (tensor && error)
        tensor->error[0] = *error;
    if (!scope->first_error && (!tensor || error))
        scope->first_error = tensor ? tensor->error : &no_memory;
    if (scope->first_error && scope->recording && scope->recording->failure.code == MW_OK)
        scope->recording->failure = *scope->first_error;
    return tensor;
}

mw_tensor *mw_scope_add(mw_scope *scope) {
    return add(scope, NULL);
}

mw_tensor *mw_scope_add_result(mw_scope *scope, const mw_layout *layout) {
    mw_tensor *tensor = add(scope, NULL);
    if (tensor) {
        tensor->id = ++scope->engines->controller->last_id;
        tensor->symbol.layout = *layout;
    }
    return tensor;
}

mw_tensor *mw_scope_add_like(mw_scope *scope, const mw_symbol *like) {
    mw_tensor *tensor = mw_scope_add_result(scope, &like->layout);
    if (tensor) {
        tensor->symbol.is_sharded = like->is_sharded;
        tensor->symbol.was_moved = like->was_moved;
        tensor->symbol.placements = like->placements;
    }
    return tensor;
}

mw_tensor *mw_scope_add_error(mw_scope *scope, const mw_error *error) {
    mw_tensor *tensor = add(scope, error);
    return tensor ? tensor : &mw_tensor_without_memory;
}

mw_status mw_tensor_describe(const mw_tensor *tensor, mw_array *shard, mw_error *err) {
    if (!tensor)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the tensor is NULL");
    if (tensor->failed)
        return give_error(tensor->engines ? tensor->error : &no_memory, err);
    if (shard) {
        *shard =
            (mw_array){.dtype = tensor->symbol.layout.dtype, .dims = tensor->symbol.layout.dims};
        memcpy(shard->sizes, tensor->symbol.layout.sizes, sizeof shard->sizes);
    }
    return MW_OK;
}

void mw_tensor_drop(mw_tensor *tensor) {
    if (!tensor || tensor->failed)
        return;
    mw_engines_lock(tensor->engines);
    mw_tensor_forget(tensor);
    mw_engines_unlock(tensor->engines);
}

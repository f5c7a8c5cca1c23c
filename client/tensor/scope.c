#include "client/tensor/scope.h"

#include "api/status.h"

#include <stdlib.h>
#include <string.h>

static const mw_error no_memory = {MW_NO_MEMORY, "out of memory"};

mw_tensor mw_tensor_without_memory = {.failed = true};

mw_scope *mw_scope_create(mw_engines *engines) {
    mw_scope *scope = engines ? malloc(sizeof *scope) : NULL;
    if (scope) {
        *scope = (mw_scope){.engines = engines};
        atomic_fetch_add(&engines->references, 1);
    }
    return scope;
}

static void drop(mw_tensor *tensor) {
    if (tensor->id)
        mw_engines_drop(tensor->engines, tensor->id);
    tensor->id = 0;
}

void mw_scope_destroy(mw_scope *scope) {
    if (!scope)
        return;
    pthread_mutex_lock(&scope->engines->lock);
    while (scope->tensors) {
        mw_tensor *tensor = scope->tensors;
        scope->tensors = tensor->next;
        drop(tensor);
        free(tensor);
    }
    pthread_mutex_unlock(&scope->engines->lock);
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
    pthread_mutex_lock(&scope->engines->lock);
    mw_status status = give_error(scope->first_error, err);
    pthread_mutex_unlock(&scope->engines->lock);
    return status;
}

static mw_tensor *add(mw_scope *scope, const mw_error *error) {
    mw_tensor *tensor = malloc(sizeof *tensor + (error ? sizeof *error : 0));
    if (tensor) {
        *tensor = (mw_tensor){.engines = scope->engines, .next = scope->tensors, .failed = error};
        scope->tensors = tensor;
    }
    if (tensor && error)
        tensor->error[0] = *error;
    if (!scope->first_error && (!tensor || error))
        scope->first_error = tensor ? tensor->error : &no_memory;
    return tensor;
}

mw_tensor *mw_scope_add(mw_scope *scope) {
    return add(scope, NULL);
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
    pthread_mutex_lock(&tensor->engines->lock);
    drop(tensor);
    pthread_mutex_unlock(&tensor->engines->lock);
}

/* Scopes and the handles that they own. The controller's lock guards what changes in both. */
#ifndef MW_CLIENT_TENSOR_SCOPE_H
#define MW_CLIENT_TENSOR_SCOPE_H

#include "api/ops/op.h"
#include "client/tensor/engines.h"

struct mw_tensor {
    mw_symbol symbol;
    mw_engines *engines;
    mw_tensor *next; /* in its scope */
    uint64_t id;     /* 0 if the engines have no such tensor, or no longer */
    bool failed;
    mw_error error[]; /* one, if it has failed */
};

struct mw_scope {
    mw_engines *engines;
    mw_tensor *tensors;
    const mw_error *first_error;
    bool no_grad;
};

/* The handle that there was no memory for. It has failed, and is in no scope. NULL would not do,
 * because it would pass for an input that was left out. */
extern mw_tensor mw_tensor_without_memory;

/* These need the lock. The first gives a handle with no id, or NULL if memory has run out. */
mw_tensor *mw_scope_add(mw_scope *scope);
mw_tensor *mw_scope_add_error(mw_scope *scope, const mw_error *error);

/* mw_scope_apply, sent only to a slice of the mesh. That suits only operations in place. */
mw_tensor *mw_scope_apply_on(mw_scope *scope, const mw_operation *operation, const char *on);

/* A handle for the failure of `operation`, which names its source line. It takes the lock. The
 * scope may be NULL. */
mw_tensor *mw_scope_refuse(mw_scope *scope, const mw_operation *operation, mw_error *cause);

#endif

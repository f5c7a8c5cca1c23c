/* Scopes and the handles that they own. The controller's lock guards what changes in both. */
#ifndef MW_CLIENT_TENSOR_SCOPE_H
#define MW_CLIENT_TENSOR_SCOPE_H

#include "api/ops/loan.h"
#include "api/ops/op.h"
#include "client/tensor/controller.h"

/* What a tensor's handle shares with those of its views. */
typedef struct mw_kin {
    uint64_t references;
    mw_lending lending;
} mw_kin;

struct mw_tensor {
    mw_symbol symbol;
    mw_engines *engines;
    mw_tensor *next; /* in its scope */
    uint64_t id;     /* 0 if the engines have no such tensor, or no longer */
    uint32_t stream;
    uint64_t recording; /* the number of the one in which alone it exists; or 0 */
    mw_kin *kin;        /* NULL until it has a view */
    mw_loan *loan;
    bool ends_loan;
    bool failed;
    mw_error error[]; /* one, if it has failed */
};

struct mw_scope {
    mw_engines *engines;
    uint32_t stream;
    mw_recording *recording; /* that its operations go into, if any */
    mw_scope *owner;         /* itself, unless it is placed */
    const struct mw_placed_scope *placed;

    /* In the owner alone. */
    struct mw_placed_scope *parts;
    mw_tensor *tensors;
    const mw_error *first_error;
    bool no_grad;
    unsigned modes;
};

typedef struct mw_placed_scope {
    mw_scope scope;
    mw_wish wish;
    mw_error failure; /* of reading the text; or else MW_OK */
    struct mw_placed_scope *next;
    char text[];
} mw_placed_scope;

/* Gives NULL for a scope that is not placed. */
MW_CHECK mw_status mw_scope_find_wish(const mw_scope *scope, const mw_wish **wish, mw_error *err);

/* The handle that there was no memory for. It has failed, and is in no scope. NULL would not do,
 * because it would pass for an input that was left out. */
extern mw_tensor mw_tensor_without_memory;

/* These need the lock. The first gives a handle with no id, and the next two one with a new id; or
 * NULL if memory has run out. */
mw_tensor *mw_scope_add(mw_scope *scope);
mw_tensor *mw_scope_add_result(mw_scope *scope, const mw_layout *layout);
mw_tensor *mw_scope_add_like(mw_scope *scope, const mw_symbol *like);
mw_tensor *mw_scope_add_error(mw_scope *scope, const mw_error *error);

/* mw_tensor_drop. */
void mw_tensor_forget(mw_tensor *tensor);

/* Notes that `view` shares the storage of `base`, and any loan. False if memory has run out. */
bool mw_tensor_relate(mw_tensor *view, mw_tensor *base);

/* Whether a tensor that has not failed may be used on a mesh and a stream, and in that scope's
 * recording. The message starts with `name`. The first refuses a sharded tensor. */
MW_CHECK mw_status mw_scope_check_use(const mw_scope *scope, const mw_tensor *tensor,
                                      const mw_engines *mesh, uint32_t stream, bool write,
                                      const char *name, mw_error *err);
MW_CHECK mw_status mw_scope_check_place(const mw_scope *scope, const mw_tensor *tensor,
                                        const mw_engines *mesh, uint32_t stream, bool write,
                                        const char *name, mw_error *err);

/* Makes an instruction run on the scope's mesh and stream and name the operation's source line.
 * Then sends it, to a slice or with NULL to all; queues it; or puts it in the scope's recording. */
MW_CHECK mw_status mw_scope_issue(mw_scope *scope, const mw_operation *operation,
                                  Pb__Instruction *instruction, bool can_wait, const char *on,
                                  mw_error *err);

/* Such an instruction goes to the engines outside its mesh too, which keep their generators in
 * step. */
bool mw_instruction_moves_generator(const Pb__Instruction *instruction);

/* Makes an error name the operation and its source line. */
void mw_operation_blame(const mw_operation *operation, mw_error *cause);
const char *mw_operation_file_name(const mw_operation *operation);

/* These take the lock. */

/* mw_scope_apply, sent only to a slice of the mesh. That suits only operations in place. */
mw_tensor *mw_scope_apply_on(mw_scope *scope, const mw_operation *operation, const char *on);

/* A handle for the failure of `operation`, which names its source line. The scope may be NULL. */
mw_tensor *mw_scope_refuse(mw_scope *scope, const mw_operation *operation, mw_error *cause);

#endif

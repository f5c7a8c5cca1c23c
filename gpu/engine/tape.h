/* The engine's tensors, and their histories. The tape is no list: a tensor refers to the node that
 * made it, and a node to those of its inputs, so it goes when the tensors do. */
#ifndef MW_GPU_ENGINE_TAPE_H
#define MW_GPU_ENGINE_TAPE_H

#include "gpu/engine/pool.h"

typedef struct mw_node mw_node;

typedef struct mw_variable {
    mw_symbol symbol;
    mw_symbol *whole; /* its own, if it is this rank's piece of a sharded tensor */
    uint64_t references;
    mw_storage *storage;
    uint64_t mesh; /* a key */
    uint32_t stream;
    mw_loan *loan;     /* if it is a borrow, or a view of one */
    bool ends_loan;    /* when it goes */
    mw_node *history;  /* NULL unless it requires a gradient */
    uint64_t rewrites; /* the storage's, when `history` was set */
    bool shapeless;    /* it comes of a refused instruction: it is poisoned, and has no layout */
    bool detached;     /* what is recorded through views that are not does not concern it */
    bool on_leaf;      /* it is a leaf, or a view of one */

    bool held;                /* see mw_job_release */
    struct mw_variable *next; /* among its job's temporaries */
} mw_variable;

/* NULL for a number, or an input that was left out. */
static inline mw_variable *mw_variable_of(const mw_symbol *symbol) {
    return symbol && !symbol->is_number ? (mw_variable *)symbol : NULL;
}

static inline void *mw_variable_data(const mw_variable *var) {
    const mw_layout *layout = &var->symbol.layout;
    return (char *)var->storage->data + (size_t)layout->offset * mw_dtype_size(layout->dtype);
}

void mw_variable_release(mw_pool *pool, mw_variable *var);

/* Takes a reference to `node`, which may be NULL. */
void mw_variable_set_history(mw_pool *pool, mw_variable *var, mw_node *node);

/* Fails if the history no longer tells how the elements came about. */
MW_CHECK mw_status mw_variable_check_history(const mw_variable *var, mw_error *err);

/* An input or result as it was. It has its storage only if the gradient rule reads that. */
typedef struct mw_slot {
    mw_variable var;
    uint64_t version;
} mw_slot;

/* A node's state in one backward pass. */
typedef struct mw_visit {
    uint64_t pass;
    mw_node *prev, *next;
    uint32_t waiting; /* the contributions to its gradient that are still to come */
    uint32_t wanted;  /* 1 + the first of the pass's results that it is the history of, or 0 */
    bool leads_on;    /* whether a wanted node lies behind it */
    mw_variable *grad;
    mw_poison *failure; /* in place of `grad` */
} mw_visit;

struct mw_node {
    uint64_t references;
    uint64_t number; /* above those of its inputs' nodes */
    mw_op_args args; /* whose inputs are in `slots`. A leaf has none, and no `op` */
    mw_kept_origin origin;
    mw_poison *failure; /* if the operation was refused */
    bool spent;         /* what it saved has been freed */
    mw_visit visit;
    mw_slot slots[]; /* the inputs, and then the result */
};

/* Whether any input requires a gradient. */
bool mw_tape_follows(const mw_op_args *args);

/* Gives a node with one reference, or NULL. It saves nothing unless it is given the `result`. */
mw_node *mw_node_create(uint64_t number, const mw_origin *origin, const mw_op_args *args,
                        const mw_variable *result);
void mw_node_release(mw_pool *pool, mw_node *node);

/* Fails if what the node saved has been freed or written to since, or if `stream` has lent it to a
 * writer. */
MW_CHECK mw_status mw_node_check(const mw_node *node, uint32_t stream, mw_error *err);

/* Frees what it saved. */
void mw_node_spend(mw_pool *pool, mw_node *node);

#endif

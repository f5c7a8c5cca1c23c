/* The controller of a mesh of engines: it names tensors and sends instructions in one order. */
#ifndef MW_CLIENT_TENSOR_ENGINES_H
#define MW_CLIENT_TENSOR_ENGINES_H

#include "client/tensor/outlet.h"

#include <milkweed/v1/tensor.pb-c.h>
#include <pthread.h>
#include <stdatomic.h>

struct mw_engines {
    const mw_tensor_outlet *outlet;
    void *context;
    const mw_shape *shape;
    uint64_t epoch;
    atomic_uint references;

    /* Guards what follows, and what changes in this controller's scopes and tensors. It is held
     * while sending, which is what gives every engine the same order. */
    pthread_mutex_t lock;
    uint64_t last_id;
    mw_vector program; /* instructions that wait for one with an effect */
    mw_vector drops;   /* of uint64_t: they go with the next instruction */
    mw_error broken;   /* why an instruction was lost, after which none is sent; or else MW_OK */
};

/* These need the lock. */

/* Adds an instruction for every member, with the drops so far. It leaves with the next flush. */
void mw_engines_queue(mw_engines *engines, Pb__Instruction *instruction);
void mw_engines_drop(mw_engines *engines, uint64_t id);
MW_CHECK mw_status mw_engines_flush(mw_engines *engines, mw_error *err);

/* Sends an instruction, after those that are queued, to a slice or with NULL to all. */
MW_CHECK mw_status mw_engines_send(mw_engines *engines, const char *on,
                                   Pb__Instruction *instruction, mw_error *err);

#endif

/* What the engine's files share. */
#ifndef MW_GPU_ENGINE_STATE_H
#define MW_GPU_ENGINE_STATE_H

#include "api/region.h"
#include "gpu/engine/doubts.h"
#include "gpu/engine/shards.h"

#include <milkweed/v1/tensor.pb-c.h>

struct mw_engine {
    mw_member member;
    const mw_backend *backend;
    void *device;
    const mw_collectives *collectives;
    void *peers;                      /* the collectives' state */
    bool connected[1 << MW_DIMS_MAX]; /* by a group's dims: whether it has been in flight */

    uint64_t epoch;
    uint64_t order; /* of the instruction that is running */
    mw_draw draw;   /* the next one */
    mw_shard *shards;
    mw_pool pool;
    mw_doubts doubts;
    mw_poison *first_error; /* since the last sync */
    mw_error fault;         /* the device's, from which there is no way back; or else MW_OK */

    mw_kernel_function *clone;
    mw_kernel_function *kernels[]; /* by row of the table */
};

/* interpret.c */
void mw_engine_interpret(mw_engine *engine, const Pb__Instruction *instruction);

/* Does nothing for an instruction of another epoch, but join its collective with `stale`: on other
 * ranks it may have come before the claim. */
void mw_engine_turn_away(mw_engine *engine, const Pb__Instruction *instruction,
                         const mw_error *stale);

/* engine.c: poison that says where `cause` came from. It counts for the next sync. */
mw_poison *mw_engine_blame(mw_engine *engine, const mw_origin *origin, const mw_error *cause);

/* These give a storage with one reference, and may settle. The second fills it with a dense copy of
 * a shard. */
MW_CHECK mw_status mw_engine_allocate(mw_engine *engine, const mw_layout *layout,
                                      mw_storage **storage, mw_error *err);
MW_CHECK mw_status mw_engine_copy(mw_engine *engine, const mw_shard *shard, mw_shard *copy,
                                  mw_error *err);

static inline mw_operand mw_shard_operand(const mw_shard *shard) {
    size_t offset = (size_t)shard->layout.offset * mw_dtype_size(shard->layout.dtype);
    return (mw_operand){(char *)shard->storage->data + offset, &shard->layout};
}

#endif

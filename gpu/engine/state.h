/* What the engine's files share. */
#ifndef MW_GPU_ENGINE_STATE_H
#define MW_GPU_ENGINE_STATE_H

#include "api/region.h"
#include "gpu/engine/doubts.h"
#include "gpu/engine/shards.h"

#include <milkweed/v1/tensor.pb-c.h>

struct mw_job;

/* Runs one kind of operation, whose arguments have been checked, and fills its results. It is given
 * their layouts, unless the row is a composite or counts its results. See mw_job_apply. */
typedef mw_status mw_runner(struct mw_job *job, const mw_op_args *args, const mw_layout *layouts,
                            mw_error *err);

/* How the engine does a row of the table. */
typedef struct mw_way {
    mw_runner *run;
    mw_kernel_function *kernel;
} mw_way;

struct mw_engine {
    mw_member member;
    const mw_backend *backend;
    void *device;
    void *stream;
    const mw_collectives *collectives;
    void *peers;                      /* the collectives' state */
    bool connected[1 << MW_DIMS_MAX]; /* by a group's dims: whether it has been in flight */

    uint64_t epoch;
    uint64_t order;         /* of the instruction that is running */
    mw_draw draw;           /* the next one */
    mw_poison *draw_poison; /* that of the state which the generator was set to */
    mw_shard *shards;
    mw_pool pool;
    mw_doubts doubts;
    uint64_t tape_clock;    /* numbers the nodes, and the passes over them */
    mw_poison *first_error; /* since the last sync */
    mw_error fault;         /* the device's, from which there is no way back; or else MW_OK */

    const mw_op *table;
    mw_way ways[]; /* by row */
};

/* interpret.c */
void mw_engine_interpret(mw_engine *engine, const Pb__Instruction *instruction);

/* Does nothing for an instruction of another epoch, but join its collectives with `stale`: on other
 * ranks it may have come before the claim. */
void mw_engine_turn_away(mw_engine *engine, const Pb__Instruction *instruction,
                         const mw_error *stale);

/* engine.c: poison that says where `cause` came from. It counts for the next sync. */
mw_poison *mw_engine_blame(mw_engine *engine, const mw_origin *origin, const mw_error *cause);

/* Gives a storage with one reference, and may settle. */
MW_CHECK mw_status mw_engine_allocate(mw_engine *engine, const mw_layout *layout,
                                      mw_storage **storage, mw_error *err);

#endif

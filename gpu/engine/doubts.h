/* Errors that come late. Streams run behind the interpreter, so whether an index was in range or a
 * collective finished is not known when the next instruction is. Each such question is a doubt and
 * has a bit, which spreads to storages as poison would. Settling waits for every stream and turns
 * the doubts that came true into poison, on exactly what depends on them. */
#ifndef MW_GPU_ENGINE_DOUBTS_H
#define MW_GPU_ENGINE_DOUBTS_H

#include "gpu/engine.h"
#include "gpu/engine/pool.h"

#include <stdatomic.h>

typedef struct mw_doubt {
    mw_kept_origin origin;
    const mw_index_fault *fault; /* if it is about an index */
    _Atomic mw_outcome outcome;  /* else; MW_OUTCOME_DONE unless it has come true */
    mw_error error;
} mw_doubt;

typedef struct mw_doubts {
    uint32_t count;
    uint64_t in_flight[MW_STREAMS + 1]; /* by stream: the bits that are collectives on the device */
    bool flying;                        /* whether there are any */
    uint32_t launches;                  /* since the first of those */
    mw_doubt raised[MW_FAULTS];
} mw_doubts;

/* These give a new doubt's bit: about an index, a collective on the device, and a worker's task.
 * There must be room. */
uint64_t mw_engine_doubt_indices(mw_engine *engine, const mw_origin *origin,
                                 mw_index_fault **fault);
uint64_t mw_engine_doubt_flight(mw_engine *engine, const mw_origin *origin, uint32_t stream);
uint64_t mw_engine_doubt_task(mw_engine *engine, const mw_origin *origin);
mw_doubt *mw_engine_get_doubt(mw_engine *engine, uint64_t bit);

/* A worker may use these two. The first answer stands. */
void mw_doubt_answer(mw_doubt *doubt, mw_outcome outcome, const mw_error *error);

/* Gives the error of the first of some doubts that has come true, of which the work must be over.
 */
bool mw_engine_find_true(const mw_engine *engine, uint64_t bits, mw_error *error);

/* Returns with every stream idle, or else the device faulted for good. */
void mw_engine_settle(mw_engine *engine);

/* Settles if one more launch could otherwise find no room, or fill the device's queue. */
void mw_engine_make_room(mw_engine *engine);

#endif

/* Errors that come late. A device runs behind the interpreter, so whether an index was in range or
 * a collective finished is not known when the next instruction is. Each such question is a doubt
 * and has a bit, which spreads to storages as poison would. Settling waits for the device and turns
 * the doubts that came true into poison, on exactly what depends on them. */
#ifndef MW_GPU_ENGINE_DOUBTS_H
#define MW_GPU_ENGINE_DOUBTS_H

#include "gpu/engine.h"
#include "gpu/engine/pool.h"

typedef struct mw_doubts {
    uint32_t count;
    uint64_t collectives; /* the bits that are collectives in flight */
    uint32_t launches;    /* since the first of those */
    mw_kept_origin raised[MW_FAULTS];
} mw_doubts;

/* These give a new doubt's bit. There must be room. */
uint64_t mw_engine_doubt_indices(mw_engine *engine, const mw_origin *origin,
                                 mw_index_fault **fault);
uint64_t mw_engine_doubt_collective(mw_engine *engine, const mw_origin *origin);

/* Returns with the device idle, or else faulted for good. */
void mw_engine_settle(mw_engine *engine);

/* Settles if a collective is in flight. It must come before any call that may wait for the device,
 * which would never return if a member died. */
void mw_engine_land(mw_engine *engine);

/* Settles if one more launch could otherwise find no room, or fill the device's queue. */
void mw_engine_make_room(mw_engine *engine);

#endif

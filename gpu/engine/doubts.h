/* Errors that come late. A device runs behind the interpreter, so whether an index was in range or
 * a collective finished is not known when the next instruction is. Each such question is a doubt
 * and has a bit, which spreads to storages as poison would. Settling waits for the device and turns
 * the doubts that came true into poison, on exactly what depends on them. */
#ifndef MW_GPU_ENGINE_DOUBTS_H
#define MW_GPU_ENGINE_DOUBTS_H

#include "gpu/engine.h"
#include "gpu/engine/pool.h"

/* The instruction that an error is blamed on. */
typedef struct mw_origin {
    uint64_t order;
    const char *op;
    const char *file;
    uint32_t line;
} mw_origin;

typedef struct mw_doubts {
    uint64_t round; /* a storage's bits count only in the round in which they were set */
    uint32_t count;
    uint64_t collectives; /* the bits that are collectives in flight */
    uint64_t oldest_collective;
    struct {
        mw_origin origin;
        char file[96];
    } raised[MW_FAULTS];
} mw_doubts;

uint64_t mw_doubts_of(const mw_doubts *doubts, const mw_storage *storage);
void mw_doubts_spread(const mw_doubts *doubts, mw_storage *storage, uint64_t bits);

/* These give a new doubt's bit. There must be room. `origin->op` must last, and the rest need not.
 */
uint64_t mw_engine_doubt_indices(mw_engine *engine, const mw_origin *origin,
                                 mw_index_fault **fault);
uint64_t mw_engine_doubt_collective(mw_engine *engine, const mw_origin *origin);

/* Returns with the device idle, or else faulted for good. */
void mw_engine_settle(mw_engine *engine);

/* Settles if a collective is in flight. It must come before any call that may wait for the device,
 * which would never return if a member died. */
void mw_engine_land(mw_engine *engine);

/* Settles if one more instruction could otherwise find no room, or fill the device's queue. */
void mw_engine_make_room(mw_engine *engine);

#endif

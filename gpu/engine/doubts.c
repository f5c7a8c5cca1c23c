#include "gpu/engine/state.h"

#include <inttypes.h>

/* A launch blocks when about a thousand are queued, and some of ours are several. */
enum {
    LAUNCHES_BEHIND_COLLECTIVE_MAX = 128
};

static uint64_t raise_doubt(mw_doubts *doubts, const mw_origin *origin) {
    mw_origin_keep(&doubts->raised[doubts->count], origin);
    return UINT64_C(1) << doubts->count++;
}

uint64_t mw_engine_doubt_indices(mw_engine *engine, const mw_origin *origin,
                                 mw_index_fault **fault) {
    *fault = &engine->backend->get_faults(engine->device)[engine->doubts.count];
    **fault = (mw_index_fault){0};
    return raise_doubt(&engine->doubts, origin);
}

uint64_t mw_engine_doubt_collective(mw_engine *engine, const mw_origin *origin) {
    mw_doubts *doubts = &engine->doubts;
    uint64_t bit = raise_doubt(doubts, origin);
    doubts->collectives |= bit;
    return bit;
}

static void watch_collectives(mw_engine *engine, bool idle, mw_error *lost) {
    bool faulted = engine->fault.code != MW_OK;
    mw_error err;
    if (!faulted && engine->collectives->poll(engine->peers, idle, &err) == MW_OK)
        return;
    engine->collectives->abort(engine->peers, faulted ? &engine->fault : NULL);
    if (lost->code == MW_OK)
        *lost = faulted ? engine->fault : err;
}

/* Leaves in `lost` why a collective in flight was aborted, if one was. */
static void wait_for_device(mw_engine *engine, mw_error *lost) {
    const mw_clock *clock = engine->member.clock;
    for (int64_t start = -1; engine->fault.code == MW_OK; mw_clock_back_off(clock, start)) {
        bool idle = false;
        engine->fault.code = engine->backend->poll(engine->device, &idle, &engine->fault);
        if (engine->doubts.collectives)
            watch_collectives(engine, idle, lost);
        if (idle)
            return;
        if (start < 0)
            start = clock->now(clock->context);
    }
}

static void come_true(mw_engine *engine, uint32_t slot, const mw_error *cause) {
    mw_poison *poison = mw_engine_blame(engine, &engine->doubts.raised[slot].origin, cause);
    for (mw_storage *storage = engine->pool.doubted; storage; storage = storage->next)
        if (storage->doubts >> slot & 1)
            mw_poison_spread(&storage->poison, poison);
    mw_poison_release(poison);
}

void mw_engine_settle(mw_engine *engine) {
    mw_doubts *doubts = &engine->doubts;
    mw_error lost;
    lost.code = MW_OK;
    wait_for_device(engine, &lost);
    const mw_index_fault *faults = engine->backend->get_faults(engine->device);
    for (uint32_t slot = 0; slot < doubts->count; slot++) {
        if (doubts->collectives >> slot & 1) {
            if (lost.code != MW_OK)
                come_true(engine, slot, &lost);
        } else if (faults[slot].raised) {
            mw_error cause;
            mw_error_set(&cause, MW_INVALID_ARGUMENT,
                         "the index %" PRId64 " is out of range for the size %" PRId64,
                         faults[slot].index, faults[slot].size);
            come_true(engine, slot, &cause);
        }
    }
    for (mw_storage *storage = engine->pool.doubted; storage; storage = storage->next)
        storage->doubts = 0;
    engine->pool.doubted = NULL;
    doubts->launches = 0;
    doubts->count = 0;
    doubts->collectives = 0;
}

void mw_engine_land(mw_engine *engine) {
    if (engine->doubts.collectives)
        mw_engine_settle(engine);
}

void mw_engine_make_room(mw_engine *engine) {
    mw_doubts *doubts = &engine->doubts;
    if (doubts->count == MW_FAULTS ||
        (doubts->collectives && ++doubts->launches > LAUNCHES_BEHIND_COLLECTIVE_MAX))
        mw_engine_settle(engine);
}

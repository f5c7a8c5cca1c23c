#include "gpu/engine/state.h"

#include <inttypes.h>

enum {
    /* A launch blocks when about a thousand are queued, and some of ours are several. One of NCCL's
     * that blocked could not be aborted. */
    LAUNCHES_BEHIND_COLLECTIVE_MAX = 256,
    DOUBTS_OF_A_LAUNCH = 2
};

uint64_t mw_engine_doubt_task(mw_engine *engine, const mw_origin *origin) {
    mw_doubt *doubt = &engine->doubts.raised[engine->doubts.count];
    mw_origin_keep(&doubt->origin, origin);
    doubt->fault = NULL;
    atomic_store_explicit(&doubt->outcome, MW_OUTCOME_DONE, memory_order_relaxed);
    return UINT64_C(1) << engine->doubts.count++;
}

mw_doubt *mw_engine_get_doubt(mw_engine *engine, uint64_t bit) {
    return &engine->doubts.raised[__builtin_ctzll(bit)];
}

uint64_t mw_engine_doubt_indices(mw_engine *engine, const mw_origin *origin,
                                 mw_index_fault **fault) {
    *fault = &engine->backend->get_faults(engine->streams[0]->device)[engine->doubts.count];
    **fault = (mw_index_fault){0};
    uint64_t bit = mw_engine_doubt_task(engine, origin);
    mw_engine_get_doubt(engine, bit)->fault = *fault;
    return bit;
}

uint64_t mw_engine_doubt_flight(mw_engine *engine, const mw_origin *origin, uint32_t stream) {
    uint64_t bit = mw_engine_doubt_task(engine, origin);
    engine->doubts.in_flight[stream] |= bit;
    engine->doubts.flying = true;
    return bit;
}

void mw_doubt_answer(mw_doubt *doubt, mw_outcome outcome, const mw_error *error) {
    if (outcome == MW_OUTCOME_DONE || atomic_load(&doubt->outcome) != MW_OUTCOME_DONE)
        return;
    doubt->error = *error;
    atomic_store(&doubt->outcome, outcome);
}

static bool has_come_true(const mw_engine *engine, const mw_doubt *doubt, mw_error *error) {
    mw_outcome outcome = atomic_load(&doubt->outcome);
    if (doubt->fault && doubt->fault->raised)
        mw_error_set(error, MW_INVALID_ARGUMENT,
                     "the index %" PRId64 " is out of range for the size %" PRId64,
                     doubt->fault->index, doubt->fault->size);
    else if (outcome != MW_OUTCOME_DONE)
        *error = doubt->error;
    else
        return false;
    if (outcome != MW_OUTCOME_POISONED)
        mw_engine_attribute(engine, &doubt->origin.origin, error);
    return true;
}

bool mw_engine_find_true(const mw_engine *engine, uint64_t bits, mw_error *error) {
    for (; bits; bits &= bits - 1)
        if (has_come_true(engine, &engine->doubts.raised[__builtin_ctzll(bits)], error))
            return true;
    return false;
}

static void await_stream(mw_engine *engine, const mw_stream *stream) {
    const mw_clock *clock = engine->member.clock;
    if (stream->worker)
        mw_worker_await(stream->worker);
    for (int64_t start = -1; engine->fault.code == MW_OK; mw_clock_back_off(clock, start)) {
        bool idle = false;
        engine->fault.code = engine->backend->poll(stream->device, &idle, &engine->fault);
        if (engine->fault.code != MW_OK)
            mw_member_report_fault(&engine->member, &engine->fault);
        if (idle)
            return;
        if (start < 0)
            start = clock->now(clock->context);
    }
}

/* The device does not say which were lost, so all of the stream's are taken to be. */
static void land(mw_engine *engine, const mw_stream *stream) {
    uint64_t *bits = &engine->doubts.in_flight[stream->number];
    const mw_error *fault = engine->fault.code != MW_OK ? &engine->fault : NULL;
    mw_error lost;
    bool landed = !*bits || engine->collectives->land(stream->peers, fault, &lost) == MW_OK;
    for (; *bits; *bits &= *bits - 1)
        if (fault || !landed)
            mw_doubt_answer(mw_engine_get_doubt(engine, *bits), MW_OUTCOME_FAILED,
                            fault ? fault : &lost);
}

static void spread(mw_engine *engine, uint32_t slot) {
    const mw_doubt *doubt = &engine->doubts.raised[slot];
    mw_error error;
    if (!has_come_true(engine, doubt, &error))
        return;
    mw_poison *poison = mw_engine_poison(engine, &error, doubt->origin.origin.order);
    for (mw_storage *storage = engine->pool.doubted; storage; storage = storage->next)
        if (storage->doubts >> slot & 1)
            mw_poison_spread(&storage->poison, poison);
    mw_poison_release(poison);
}

void mw_engine_settle(mw_engine *engine) {
    mw_doubts *doubts = &engine->doubts;
    for (uint32_t number = 0; number <= MW_REDUCING_STREAM; number++) {
        mw_stream *stream = engine->streams[number];
        if (!stream)
            continue;
        await_stream(engine, stream);
        land(engine, stream);
        stream->doubt = 0;
    }
    for (uint32_t slot = 0; slot < doubts->count; slot++)
        spread(engine, slot);
    for (mw_storage *storage = engine->pool.doubted; storage; storage = storage->next)
        storage->doubts = 0;
    engine->pool.doubted = NULL;
    doubts->launches = doubts->count = 0;
    doubts->flying = false;
}

void mw_engine_make_room(mw_engine *engine) {
    mw_doubts *doubts = &engine->doubts;
    if (doubts->count > MW_FAULTS - DOUBTS_OF_A_LAUNCH ||
        (doubts->flying && ++doubts->launches > LAUNCHES_BEHIND_COLLECTIVE_MAX))
        mw_engine_settle(engine);
}

/* When to take a block from a cache, when from the device, and when to give them back. */
#include "api/status.h"
#include "gpu/engine/state.h"

void mw_engine_empty_caches(mw_engine *engine) {
    mw_engine_settle(engine);
    for (uint32_t number = 0; number <= MW_REDUCING_STREAM; number++)
        if (engine->streams[number])
            mw_pool_trim(&engine->pool, &engine->streams[number]->cache);
}

static mw_storage *allocate_within_limit(mw_engine *engine, mw_cache *cache, size_t size) {
    const mw_pool *pool = &engine->pool;
    size_t held = pool->used + pool->cached + pool->kept;
    if (engine->memory_limit && held + mw_pool_round(size) > engine->memory_limit)
        return NULL;
    return mw_pool_allocate(&engine->pool, cache, size);
}

mw_status mw_engine_allocate(mw_engine *engine, mw_stream *stream, const mw_layout *layout,
                             mw_storage **storage, mw_error *err) {
    mw_pool *pool = &engine->pool;
    mw_cache *cache = engine->capture_cache ? engine->capture_cache : &stream->cache;
    size_t size = mw_layout_bytes(layout);
    if ((*storage = mw_pool_reuse(pool, cache, size)))
        return MW_OK;
    if (!mw_pool_is_bloated(pool) && (*storage = allocate_within_limit(engine, cache, size)))
        return MW_OK;
    mw_engine_empty_caches(engine);
    if ((*storage = allocate_within_limit(engine, cache, size)))
        return MW_OK;
    return MW_FAIL(err, MW_NO_MEMORY,
                   "out of %s memory: asked for %zu bytes while tensors hold %zu and replays %zu",
                   engine->backend->name, size, pool->used, pool->kept);
}

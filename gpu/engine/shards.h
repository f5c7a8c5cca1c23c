/* This rank's shards, by the ids that the controller gave them. */
#ifndef MW_GPU_ENGINE_SHARDS_H
#define MW_GPU_ENGINE_SHARDS_H

#include "gpu/engine/tape.h"

/* Ids mostly count up. Only its own tenant could flood an engine's table. */
#define HASH_FUNCTION(key, length, hash)                                                           \
    ((hash) = (unsigned)((*(const uint64_t *)(key)*UINT64_C(0x9E3779B97F4A7C15)) >> 32))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

typedef struct mw_shard {
    uint64_t id;
    mw_variable *var;
    UT_hash_handle hh;
} mw_shard;

/* NULL if there is none. */
mw_variable *mw_shards_find(mw_shard *shards, uint64_t id);

/* Adds or replaces a shard, which takes a reference of its own. False if memory has run out. */
bool mw_shards_set(mw_shard **shards, mw_pool *pool, uint64_t id, mw_variable *var);

void mw_shards_drop(mw_shard **shards, mw_pool *pool, uint64_t id);
void mw_shards_clear(mw_shard **shards, mw_pool *pool);

#endif

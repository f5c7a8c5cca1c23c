/* Storages, and a cache of the freed ones: fresh pages are slow on a CPU, and allocating is on a
 * GPU. A device works in order, so a block can be used again while its last user is still queued.
 */
#ifndef MW_GPU_ENGINE_POOL_H
#define MW_GPU_ENGINE_POOL_H

#include "gpu/backend.h"
#include "gpu/engine/poison.h"

/* What a tensor shares with its views. */
typedef struct mw_storage {
    void *data; /* NULL if it was poisoned from the start */
    size_t capacity;
    uint64_t references;
    mw_poison *poison;
    uint64_t doubts;                /* see doubts.h */
    uint64_t version;               /* counts the writes to it since it was made */
    uint64_t rewrites[2];           /* those on the tape: all, and those through a detached view */
    struct mw_storage *prev, *next; /* among the doubted, or the free */
} mw_storage;

/* Eight for each power of two. */
#define MW_POOL_CLASSES (8 * 56)

typedef struct mw_pool {
    const mw_backend *backend;
    void *device;
    size_t used;
    size_t peak;
    size_t cached;
    mw_storage *doubted;
    mw_storage *free[MW_POOL_CLASSES];
} mw_pool;

/* These give a storage with one reference, or NULL. Neither waits for the device. */
mw_storage *mw_pool_reuse(mw_pool *pool, size_t size);
mw_storage *mw_pool_allocate(mw_pool *pool, size_t size);

/* A storage with no data, to hold poison. */
mw_storage *mw_storage_create_empty(void);

void mw_pool_release(mw_pool *pool, mw_storage *storage);

void mw_pool_doubt(mw_pool *pool, mw_storage *storage, uint64_t doubts);

/* Whether the cache has outgrown anything that the program has needed at once. */
bool mw_pool_is_bloated(const mw_pool *pool);

/* Gives the cached blocks back. It may wait for the device. */
void mw_pool_trim(mw_pool *pool);

#endif

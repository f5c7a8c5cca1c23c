#include "gpu/engine/pool.h"

#include "api/limits.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    SMALLEST = 256
};

#define CACHE_ALLOWANCE (64 * MW_MIB)

/* Rounds a size up by at most an eighth, and gives its class. */
static size_t classify(size_t *size) {
    size_t last = (*size < SMALLEST ? SMALLEST : *size) - 1;
    size_t shift = (size_t)(63 - __builtin_clzll(last)) - 3;
    *size = ((last >> shift) + 1) << shift;
    return shift * 8 + (last >> shift & 7);
}

static mw_storage *hand_out(mw_pool *pool, mw_storage *storage, void *data, size_t capacity) {
    *storage = (mw_storage){.data = data, .capacity = capacity, .references = 1};
    pool->used += capacity;
    pool->peak = pool->used > pool->peak ? pool->used : pool->peak;
    return storage;
}

mw_storage *mw_pool_reuse(mw_pool *pool, size_t size) {
    mw_storage **list = &pool->free[classify(&size)];
    mw_storage *storage = *list;
    if (!storage)
        return NULL;
    *list = storage->next;
    pool->cached -= size;
    return hand_out(pool, storage, storage->data, size);
}

mw_storage *mw_pool_allocate(mw_pool *pool, size_t size) {
    classify(&size);
    mw_storage *storage = malloc(sizeof *storage);
    void *data = storage ? pool->backend->allocate(pool->device, size) : NULL;
    if (data)
        return hand_out(pool, storage, data, size);
    free(storage);
    return NULL;
}

mw_storage *mw_storage_create_empty(void) {
    mw_storage *storage = malloc(sizeof *storage);
    if (storage)
        *storage = (mw_storage){.references = 1};
    return storage;
}

void mw_pool_release(mw_pool *pool, mw_storage *storage) {
    if (!storage || --storage->references)
        return;
    mw_poison_release(storage->poison);
    if (storage->doubts)
        DL_DELETE(pool->doubted, storage);
    if (!storage->data) {
        free(storage);
        return;
    }
    mw_storage **list = &pool->free[classify(&storage->capacity)];
    storage->next = *list;
    *list = storage;
    pool->used -= storage->capacity;
    pool->cached += storage->capacity;
}

void mw_pool_doubt(mw_pool *pool, mw_storage *storage, uint64_t doubts) {
    if (doubts && !storage->doubts)
        DL_APPEND(pool->doubted, storage);
    storage->doubts |= doubts;
}

bool mw_pool_is_bloated(const mw_pool *pool) {
    return pool->cached > pool->peak + CACHE_ALLOWANCE;
}

void mw_pool_trim(mw_pool *pool) {
    for (size_t i = 0; i < sizeof pool->free / sizeof(mw_storage *); i++) {
        while (pool->free[i]) {
            mw_storage *storage = pool->free[i];
            pool->free[i] = storage->next;
            pool->backend->release(pool->device, storage->data, storage->capacity);
            free(storage);
        }
    }
    pool->cached = 0;
}

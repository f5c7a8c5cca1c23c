#include "api/blob.h"

#include "api/limits.h"

#include <stdlib.h>

#define SPARE_MIN MW_MIB
#define SPARE_MAX (256 * MW_MIB)

/* Writing to fresh pages is ten times slower than to used ones, so the last large block is kept. */
static mw_blob *_Atomic spare;

mw_blob *mw_blob_create(size_t size) {
    if (size > MW_VALUE_MAX)
        return NULL;
    size_t capacity = (size + 15) & ~(size_t)15;
    mw_blob *blob = capacity >= SPARE_MIN ? atomic_exchange(&spare, NULL) : NULL;
    if (!blob || blob->capacity < capacity || blob->capacity / 4 > capacity) {
        free(blob);
        blob = malloc(sizeof *blob + capacity);
        if (!blob)
            return NULL;
        blob->capacity = capacity;
    }
    blob->data = (uint8_t *)(blob + 1) + (capacity - size);
    blob->size = size;
    atomic_init(&blob->references, 1);
    return blob;
}

mw_blob *mw_blob_copy(mw_blob *blob) {
    atomic_fetch_add_explicit(&blob->references, 1, memory_order_relaxed);
    return blob;
}

void mw_blob_destroy(mw_blob *blob) {
    if (!blob || atomic_fetch_sub_explicit(&blob->references, 1, memory_order_acq_rel) > 1)
        return;
    if (blob->capacity >= SPARE_MIN && blob->capacity <= SPARE_MAX)
        blob = atomic_exchange(&spare, blob);
    free(blob);
}

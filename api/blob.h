/* Counted blocks of bytes, in which large values are put together and which they then point into.
 */
#ifndef MW_API_BLOB_H
#define MW_API_BLOB_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

typedef struct mw_blob {
    uint8_t *data;
    size_t size;
    size_t capacity;
    atomic_size_t references;
} mw_blob;

/* Uninitialised bytes, or NULL. Their end is aligned, and so are the elements of a tensor value
 * that fills them. */
mw_blob *mw_blob_create(size_t size);
mw_blob *mw_blob_copy(mw_blob *blob); /* another reference */
void mw_blob_destroy(mw_blob *blob);

#endif

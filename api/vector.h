/* A growing array of bytes. A zeroed one is empty. */
#ifndef MW_API_VECTOR_H
#define MW_API_VECTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct mw_vector {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed; /* memory ran out, and later writes are ignored: check once, at the end */
} mw_vector;

/* Bytes that somebody else owns. */
typedef struct mw_bytes {
    const uint8_t *data;
    size_t size;
} mw_bytes;

/* Adds `size` bytes for the caller to fill. NULL if the vector has failed. */
uint8_t *mw_vector_extend(mw_vector *vector, size_t size);
void mw_vector_append(mw_vector *vector, const void *data, size_t size);

/* Frees the memory and leaves the vector empty. */
void mw_vector_clear(mw_vector *vector);

#endif

/* A growing array of bytes. A zeroed one is empty. */
#ifndef MW_API_BUFFER_H
#define MW_API_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct mw_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed; /* memory ran out, and later writes are ignored: check once, at the end */
} mw_buffer;

/* Bytes that somebody else owns. */
typedef struct mw_bytes {
    const uint8_t *data;
    size_t size;
} mw_bytes;

/* Adds `size` bytes for the caller to fill. NULL if the buffer has failed. */
uint8_t *mw_buffer_extend(mw_buffer *buffer, size_t size);
void mw_buffer_append(mw_buffer *buffer, const void *data, size_t size);

/* Frees the memory and leaves the buffer empty. */
void mw_buffer_clear(mw_buffer *buffer);

#endif

#include "api/buffer.h"

#include <stdlib.h>
#include <string.h>

static void grow(mw_buffer *buffer, size_t more) {
    size_t capacity = buffer->capacity ? buffer->capacity * 2 : 512;
    if (capacity < buffer->size + more)
        capacity = buffer->size + more;
    uint8_t *data = more <= PTRDIFF_MAX - buffer->size ? realloc(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return;
    }
    buffer->data = data;
    buffer->capacity = capacity;
}

uint8_t *mw_buffer_extend(mw_buffer *buffer, size_t size) {
    if (!buffer->failed && (!buffer->data || size > buffer->capacity - buffer->size))
        grow(buffer, size);
    if (buffer->failed)
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

void mw_buffer_append(mw_buffer *buffer, const void *data, size_t size) {
    uint8_t *room = size ? mw_buffer_extend(buffer, size) : NULL;
    if (room)
        memcpy(room, data, size);
}

void mw_buffer_clear(mw_buffer *buffer) {
    free(buffer->data);
    *buffer = (mw_buffer){0};
}

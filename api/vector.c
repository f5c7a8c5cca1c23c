#include "api/vector.h"

#include <stdlib.h>
#include <string.h>

static void grow(mw_vector *vector, size_t more) {
    size_t capacity = vector->capacity ? vector->capacity * 2 : 512;
    if (capacity < vector->size + more)
        capacity = vector->size + more;
    uint8_t *data = more <= PTRDIFF_MAX - vector->size ? realloc(vector->data, capacity) : NULL;
    if (!data) {
        vector->failed = true;
        return;
    }
    vector->data = data;
    vector->capacity = capacity;
}

uint8_t *mw_vector_extend(mw_vector *vector, size_t size) {
    if (!vector->failed && (!vector->data || size > vector->capacity - vector->size))
        grow(vector, size);
    if (vector->failed)
        return NULL;
    vector->size += size;
    return vector->data + vector->size - size;
}

void mw_vector_append(mw_vector *vector, const void *data, size_t size) {
    uint8_t *room = size ? mw_vector_extend(vector, size) : NULL;
    if (room)
        memcpy(room, data, size);
}

void mw_vector_clear(mw_vector *vector) {
    free(vector->data);
    *vector = (mw_vector){0};
}

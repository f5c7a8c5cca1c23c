#include "api/outbox.h"

#include "api/limits.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Large buffers are kept for reuse: malloc would hand their pages back to the kernel each time. */
enum {
    SPARE_COUNT = 24
};
#define LARGE_SIZE (MW_BATCH_SIZE + 2 * MW_CHUNK_SIZE)
static uint8_t *_Atomic spares[SPARE_COUNT];

static uint8_t *take_spare(void) {
    for (size_t i = 0; i < SPARE_COUNT; i++) {
        uint8_t *spare = atomic_load(&spares[i]) ? atomic_exchange(&spares[i], NULL) : NULL;
        if (spare)
            return spare;
    }
    return malloc(LARGE_SIZE);
}

static void release(mw_vector buffer) {
    for (size_t i = 0; buffer.capacity == LARGE_SIZE && buffer.data && i < SPARE_COUNT; i++)
        buffer.data = atomic_exchange(&spares[i], buffer.data);
    free(buffer.data);
}

void mw_parcel_destroy(void *parcel) {
    if (!parcel || atomic_fetch_sub(&((mw_parcel *)parcel)->sharers, 1))
        return;
    release(((mw_parcel *)parcel)->buffer);
    free(parcel);
}

void mw_parcel_shrink(mw_parcel *parcel) {
    mw_vector old = parcel->buffer;
    bool sparse = old.capacity == LARGE_SIZE && old.size && old.size < LARGE_SIZE / 2;
    uint8_t *room = sparse && !atomic_load(&parcel->sharers) ? malloc(old.size) : NULL;
    if (!room)
        return;
    parcel->buffer.data = memcpy(room, old.data, old.size);
    parcel->buffer.capacity = old.size;
    release(old);
}

/* Moves a batch that is about to get bulk data into a buffer that can hold a full batch. */
static void enlarge(mw_vector *buffer) {
    uint8_t *room = buffer->capacity < LARGE_SIZE ? take_spare() : NULL;
    if (!room)
        return;
    mw_vector large = {.data = room, .capacity = LARGE_SIZE};
    mw_vector_append(&large, buffer->data, buffer->size);
    mw_vector_clear(buffer);
    *buffer = large;
}

void mw_outbox_add_parcel(mw_outbox *outbox, mw_parcel *parcel) {
    parcel->next = NULL;
    *(outbox->last ? &outbox->last->next : &outbox->first) = parcel;
    outbox->last = parcel;
    outbox->size += parcel->buffer.size;
}

static bool add_parcel(mw_outbox *outbox) {
    mw_parcel *parcel = calloc(1, sizeof *parcel);
    if (!parcel) {
        outbox->failed = true;
        return false;
    }
    mw_outbox_add_parcel(outbox, parcel);
    return true;
}

/* The batch to which about `size` bytes should be added, or NULL. */
static mw_vector *open_batch(mw_outbox *outbox, size_t size) {
    bool full = !outbox->last || outbox->last->buffer.size >= MW_BATCH_SIZE;
    if (outbox->failed || (full && !add_parcel(outbox)))
        return NULL;
    if (size > MW_INLINE_MAX)
        enlarge(&outbox->last->buffer);
    return &outbox->last->buffer;
}

void mw_outbox_add_frame(mw_outbox *outbox, const ProtobufCMessage *frame, mw_bytes data) {
    mw_vector *batch = open_batch(outbox, data.size);
    if (!batch)
        return;
    size_t before = batch->size;
    mw_batch_append(batch, frame, data);
    outbox->size += batch->size - before;
    outbox->failed = batch->failed;
}

uint8_t *mw_outbox_extend(mw_outbox *outbox, size_t size) {
    mw_vector *batch = open_batch(outbox, size);
    uint8_t *room = batch ? mw_vector_extend(batch, size) : NULL;
    outbox->size += room ? size : 0;
    outbox->failed = !room;
    return room;
}

void mw_outbox_add_message(mw_outbox *outbox, const ProtobufCMessage *message) {
    if (outbox->failed || !add_parcel(outbox))
        return;
    mw_encode(&outbox->last->buffer, message);
    outbox->size += outbox->last->buffer.size;
    outbox->failed = outbox->last->buffer.failed;
}

mw_parcel *mw_outbox_take(mw_outbox *outbox) {
    mw_parcel *parcel = outbox->first;
    if (!parcel)
        return NULL;
    outbox->first = parcel->next;
    if (!outbox->first)
        outbox->last = NULL;
    outbox->size -= parcel->buffer.size;
    return parcel;
}

void mw_outbox_clear(mw_outbox *outbox) {
    while (outbox->first)
        mw_parcel_destroy(mw_outbox_take(outbox));
}

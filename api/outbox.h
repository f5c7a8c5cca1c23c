/* The messages that wait behind a stream's write in flight. A zeroed outbox is empty. */
#ifndef MW_API_OUTBOX_H
#define MW_API_OUTBOX_H

#include "api/batch.h"

#include <stdatomic.h>

typedef struct mw_parcel {
    mw_vector buffer;
    struct mw_parcel *next;
    struct mw_parcel *next_kept; /* in a ledger */
    atomic_uint sharers;         /* how many must destroy it before the last one does */
} mw_parcel;

typedef struct mw_outbox {
    mw_parcel *first;
    mw_parcel *last;
    size_t size;
    bool failed; /* memory ran out and something was lost, so the stream must end */
} mw_outbox;

/* Adds a frame to the last batch, or to a new one if that is full. */
void mw_outbox_add_frame(mw_outbox *outbox, const ProtobufCMessage *frame, mw_bytes data);

/* The same for `size` bytes that the caller writes. NULL if memory ran out. */
uint8_t *mw_outbox_extend(mw_outbox *outbox, size_t size);

/* Adds a message of its own. */
void mw_outbox_add_message(mw_outbox *outbox, const ProtobufCMessage *message);

/* Takes a message that is ready. No frame may be added after it. */
void mw_outbox_add_parcel(mw_outbox *outbox, mw_parcel *parcel);

/* The oldest message, or NULL. */
mw_parcel *mw_outbox_take(mw_outbox *outbox);
void mw_outbox_clear(mw_outbox *outbox);

/* Gives back the room of a large buffer that is mostly empty, unless the parcel is being shared. */
void mw_parcel_shrink(mw_parcel *parcel);

/* Takes a pointer to void so that it can be a gRPC slice's destructor. Any thread may call it. */
void mw_parcel_destroy(void *parcel);

#endif

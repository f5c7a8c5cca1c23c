/* The records for which an actor's channel has no room yet. A zeroed overflow is empty. */
#ifndef MW_SERVER_AGENT_OVERFLOW_H
#define MW_SERVER_AGENT_OVERFLOW_H

#include "api/blob.h"
#include "api/outbox.h"
#include "server/channel/lane.h"

/* Bytes on their way to one or more actors. If they must wait for several, they wait in one copy,
 * `shared`, which the payload's owner destroys when it has written to them all. */
typedef struct mw_payload {
    mw_bytes bytes;
    bool for_several;
    mw_blob *shared;
} mw_payload;

typedef struct mw_overflow {
    mw_outbox entries;
    mw_parcel *oldest; /* the part of those that is being moved */
    size_t moved;
    size_t bytes;  /* of the records that wait */
    size_t *total; /* counts them too, unless it is NULL */
} mw_overflow;

/* Writes a record, whose payload starts at `offset`, to the channel or else behind those that wait.
 * False if memory has run out, now or before. */
bool mw_overflow_write(mw_overflow *overflow, mw_lane *channel, const mw_record *record,
                       mw_payload *payload, size_t offset);

/* Moves what fits to the channel. */
void mw_overflow_move(mw_overflow *overflow, mw_lane *channel);
void mw_overflow_clear(mw_overflow *overflow);

#endif

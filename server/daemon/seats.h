/* The calls that a listener has let in, counted for each user and each tenant. */
#ifndef MW_SERVER_DAEMON_SEATS_H
#define MW_SERVER_DAEMON_SEATS_H

#include "auth/identity.h"
#include "server/daemon/stream.h"

/* Fails if the identity's calls must end. */
typedef mw_status mw_verdict(void *context, const mw_identity *identity, mw_error *err);

/* They start zeroed. */
typedef struct mw_seats {
    struct mw_seat *all;
    void *tallies; /* a tsearch tree */
    unsigned taken;
} mw_seats;

/* The stream keeps its seat until it is freed. Fails with MW_NO_CAPACITY at a limit. */
MW_CHECK mw_status mw_seats_take(mw_seats *seats, mw_stream *stream, const mw_identity *identity,
                                 mw_error *err);

void mw_seats_expel(mw_seats *seats, mw_verdict *verdict, void *context);

/* Ends every call, and lets go of its stream. */
void mw_seats_clear(mw_seats *seats, const mw_error *cause);

#endif

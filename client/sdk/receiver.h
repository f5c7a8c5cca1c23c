/* Receivers from the inside. The session's lock guards them. */
#ifndef MW_CLIENT_SDK_RECEIVER_H
#define MW_CLIENT_SDK_RECEIVER_H

#include "client/sdk/pipe.h"

#include <milkweed/channel.h>

struct mw_receiver {
    mw_inlet inlet; /* first */
    mw_client *client;
    Pb__Address address;
    bool once;
    struct mw_feed *feeds; /* the open ones: one for each handle of its port */
    struct mw_arrival *arrivals;
    uint64_t held; /* the memory of those, of the closed feeds that they keep, and of pieces */
    size_t wide;   /* the open feeds that have a whole window */
    struct mw_feed *leader; /* whose value may come in although the channel is full */
    bool stalled;           /* it has been full since the feeds were last given their due */
    mw_future *ready;

    /* Optional. It is told when something has arrived or a feed has gone, and frees nothing. */
    void (*changed)(void *context);
    void *context;
};

/* Takes a zeroed one, in which only `once`, `changed` and `context` may be set. */
MW_CHECK mw_status mw_receiver_open(mw_receiver *receiver, mw_client *client, mw_error *err);
void mw_receiver_close(mw_receiver *receiver);

/* Takes the oldest arrival, of which there must be one. `*lost` says that it is no sender's word,
 * but its end. */
MW_CHECK mw_status mw_receiver_pop(mw_receiver *receiver, mw_value **value, uint32_t *rank,
                                   bool *lost, mw_error *err);

#endif

/* How a session reaches its cluster: one two-way stream of Link's batches. */
#ifndef MW_CLIENT_SDK_TRANSPORT_H
#define MW_CLIENT_SDK_TRANSPORT_H

#include "api/outbox.h"

typedef enum mw_transport_news {
    MW_TRANSPORT_NOTHING, /* the deadline passed, or somebody called `wake` */
    MW_TRANSPORT_WRITTEN,
    MW_TRANSPORT_BATCH,
    MW_TRANSPORT_RESTARTED, /* the service has been; it is the news until `recall` has succeeded */
    MW_TRANSPORT_CLOSED,    /* the last news that there is */
    MW_TRANSPORT_CUT, /* the same, where the service did not choose it and may still be there */
} mw_transport_news;

typedef struct mw_transport mw_transport;

/* One thread at a time calls `next`. Any thread may call the others meanwhile, `destroy` aside. */
struct mw_transport {
    /* Takes a batch and starts to write it. Unless it gives true, for done, there is no
     * other write until MW_TRANSPORT_WRITTEN. */
    bool (*write)(mw_transport *transport, mw_parcel *batch);
    /* Waits for news. `batch` lasts until the next call, and `cause` says why it closed. */
    mw_transport_news (*next)(mw_transport *transport, int64_t deadline, mw_bytes *batch,
                              mw_error *cause);
    void (*wake)(mw_transport *transport);
    void (*cancel)(mw_transport *transport);
    void (*destroy)(mw_transport *transport);
    /* Gives back the batches that the hosts may lack, and forgets any write. It fails if one is
     * `expected` that has not come yet. Only a transport that resumes has this. */
    bool (*recall)(mw_transport *transport, bool expected, mw_outbox *batches);
};

#endif

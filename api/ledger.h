/* What lets a link outlive its connections. Each end numbers the batches that it sends, and keeps
 * them until the other says that it has them. On a new connection it sends those again, and the
 * other drops what it has had. It does no I/O. */
#ifndef MW_API_LEDGER_H
#define MW_API_LEDGER_H

#include "api/outbox.h"

/* The fields that LinkRequest and LinkResponse have beside their frames. 0 is unset. */
typedef struct mw_batch_head {
    uint64_t number, received;
    uint64_t link, secret, lease_ms; /* only from a client */
    bool ends;
    uint64_t run;
    uint64_t keep_from; /* only from the service */
    bool has_received;  /* as one that is read always has, if a ledger wrote it */
} mw_batch_head;

/* False if the batch is malformed. */
bool mw_batch_head_read(mw_bytes batch, mw_batch_head *head);

/* A batch with no frames. NULL if memory has run out. */
mw_parcel *mw_batch_head_create_parcel(const mw_batch_head *head);

/* A zeroed one has sent and received nothing, and keeps without limit. */
typedef struct mw_ledger {
    mw_outbox outbox; /* what has no number yet */
    size_t limit;     /* beyond so many bytes it forgets the oldest that it has written */

    mw_parcel *oldest, *newest;
    mw_parcel *unwritten; /* the first that this connection has not had */
    uint64_t forgotten, numbered;
    uint64_t delivered; /* the last that the other end has said that it has */
    uint64_t written;   /* the one before `unwritten` */
    size_t kept;

    uint64_t received, told;
    size_t untold; /* the bytes received since then */
    bool must_tell;

    /* If it vouches, the other end keeps even what has come, until mw_ledger_vouch. */
    bool vouches;
    uint64_t vouched;
} mw_ledger;

bool mw_ledger_wants_to_write(const mw_ledger *ledger);

/* Whether that includes frames. */
static inline bool mw_ledger_has_unwritten(const mw_ledger *ledger) {
    return ledger->unwritten || ledger->outbox.first;
}

/* The next batch for the connection, to be destroyed when it has been written; or NULL. If memory
 * runs out the outbox has failed. */
mw_parcel *mw_ledger_write(mw_ledger *ledger);

/* Takes a batch's head, and says whether its frames are to be handled. */
MW_CHECK mw_status mw_ledger_read(mw_ledger *ledger, const mw_batch_head *head, size_t size,
                                  bool *is_new, mw_error *err);

/* Whether enough has been received that the other end should be let to forget it. Asking starts the
 * count again. */
bool mw_ledger_is_due(mw_ledger *ledger);
void mw_ledger_vouch(mw_ledger *ledger, uint64_t number);

/* Moves every batch that it has to `batches`, oldest first, and is then as new. */
void mw_ledger_recall(mw_ledger *ledger, mw_outbox *batches);

/* Starts a new connection, whose first batch will say what has been received. */
void mw_ledger_rewind(mw_ledger *ledger);
void mw_ledger_clear(mw_ledger *ledger);

#endif

/* Buffers from the inside. The session's lock guards what changes in them. */
#ifndef MW_CLIENT_SDK_BUFFER_H
#define MW_CLIENT_SDK_BUFFER_H

#include "api/reference.h"
#include "client/sdk/carrier.h"
#include "client/sdk/pipe.h"

#include <milkweed/buffer.h>

/* Between actors on one host, transfers pass their bytes through a stage of this size. */
#define MW_STAGE_SIZE (4 * MW_MIB)

/* What the owner has. */
typedef struct mw_export {
    mw_inlet inlet; /* first */
    mw_client *client;
    mw_memory memory;
    int fd; /* -1 unless the memory was allocated here */
    bool sealed, writable;
    struct mw_servant *servants; /* one for each handle that is open elsewhere */
} mw_export;

/* export.c. Without the lock. Opening takes one whose memory and flags are set, and `fd`. */
MW_CHECK mw_status mw_export_open(mw_export *self, mw_client *client, Pb__Address *address,
                                  mw_error *err);
void mw_export_close(mw_export *self);

/* The transfers of a handle that has no carrier, which go through its pipe in pieces. */
typedef struct mw_transfers {
    mw_pipe *pipe;
    mw_memory stage;
    struct mw_transfer *queue;
    struct mw_transfer *unsent; /* the first of those that has pieces left to send */
    uint64_t sent, answered;    /* pieces */
} mw_transfers;

/* transfers.c. Adding takes a reference to the future. */
void mw_transfers_add(mw_transfers *self, mw_future *future, bool write, size_t offset,
                      const mw_memory *local);
MW_CHECK mw_status mw_transfers_take_answer(mw_transfers *self, const Pb__Pipe *frame,
                                            mw_bytes data, mw_error *err);
void mw_transfers_fail(mw_transfers *self, const mw_error *cause);

/* Sends a frame whose data is some of `memory`, which may be a device's. */
MW_CHECK mw_status mw_transfer_send(mw_pipe *pipe, Pb__Transfer *transfer, const mw_memory *memory,
                                    size_t offset, size_t size, mw_error *err);

#endif

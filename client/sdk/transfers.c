/* Reading and writing a buffer with its owner's help. A fixed number of pieces are in flight, which
 * keeps both ends within their credit, and each answer makes room for the next. */
#include "api/convert.h"
#include "api/status.h"
#include "client/sdk/buffer.h"

#include <stdlib.h>

enum {
    STAGED_PIECES = 8,
    INLINE_PIECES = 32
};

typedef struct mw_transfer {
    mw_future *future;
    bool write;
    size_t offset;
    mw_memory local;
    size_t sent, answered; /* bytes */
    mw_error failure;      /* the first; no more pieces are sent after it */
    struct mw_transfer *prev, *next;
} mw_transfer;

mw_status mw_transfer_send(mw_pipe *pipe, Pb__Transfer *transfer, const mw_memory *memory,
                           size_t offset, size_t size, mw_error *err) {
    Pb__Pipe frame = mw_pipe_begin(pipe, PB__PIPE__KIND_TRANSFER);
    frame.transfer = transfer;
    if (!size || !memory->device) {
        mw_pipe_send(pipe, &frame, (mw_bytes){size ? memory->data + offset : NULL, size});
        return MW_OK;
    }
    mw_memory copy = {malloc(size), size, NULL};
    mw_status status =
        copy.data ? mw_memory_copy(&copy, 0, memory, offset, size, err) : MW_FAIL_MEMORY(err);
    if (status == MW_OK)
        mw_pipe_send(pipe, &frame, (mw_bytes){copy.data, size});
    free(copy.data);
    return status;
}

static size_t piece_size(const mw_transfers *self, const mw_transfer *transfer, size_t at) {
    size_t most = self->stage.data ? MW_STAGE_SIZE / STAGED_PIECES : MW_CHUNK_SIZE;
    return transfer->local.size - at < most ? transfer->local.size - at : most;
}

static uint32_t place_on_stage(uint64_t piece) {
    return (uint32_t)(piece % STAGED_PIECES * (MW_STAGE_SIZE / STAGED_PIECES));
}

static mw_status send_piece(mw_transfers *self, mw_transfer *transfer, mw_error *err) {
    Pb__Transfer piece = PB__TRANSFER__INIT;
    piece.offset = transfer->offset + transfer->sent;
    piece.size = (uint32_t)piece_size(self, transfer, transfer->sent);
    piece.write = transfer->write;
    piece.staged = self->stage.data != NULL;
    piece.stage_offset = piece.staged ? place_on_stage(self->sent) : 0;
    if (piece.write && piece.staged)
        MW_TRY(mw_memory_copy(&self->stage, piece.stage_offset, &transfer->local, transfer->sent,
                              piece.size, err));
    MW_TRY(mw_transfer_send(self->pipe, &piece, &transfer->local, transfer->sent,
                            piece.write && !piece.staged ? piece.size : 0, err));
    transfer->sent += piece.size;
    self->sent++;
    return MW_OK;
}

static void finish_oldest(mw_transfers *self, const mw_error *outcome) {
    mw_transfer *transfer = self->queue;
    DL_DELETE(self->queue, transfer);
    mw_future_finish(transfer->future, outcome->code, outcome->message);
    mw_future_destroy(transfer->future);
    self->pipe->client->watched--;
    free(transfer);
}

static void advance(mw_transfers *self) {
    uint64_t most = self->stage.data ? STAGED_PIECES : INLINE_PIECES;
    for (mw_transfer *transfer; (transfer = self->unsent);) {
        if (transfer->failure.code || transfer->sent == transfer->local.size)
            self->unsent = transfer->next;
        else if (self->sent - self->answered == most)
            break;
        else
            transfer->failure.code = send_piece(self, transfer, &transfer->failure);
    }
    while (self->queue && self->queue != self->unsent && self->queue->answered == self->queue->sent)
        finish_oldest(self, &self->queue->failure);
}

void mw_transfers_add(mw_transfers *self, mw_future *future, bool write, size_t offset,
                      const mw_memory *local) {
    mw_transfer *transfer = malloc(sizeof *transfer);
    if (!transfer) {
        mw_future_finish(future, MW_NO_MEMORY, "out of memory");
        return;
    }
    *transfer = (mw_transfer){
        .future = mw_future_retain(future), .write = write, .offset = offset, .local = *local};
    DL_APPEND(self->queue, transfer);
    self->unsent = self->unsent ? self->unsent : transfer;
    self->pipe->client->watched++;
    advance(self);
}

static mw_status take_piece(const mw_transfers *self, const mw_transfer *transfer,
                            const Pb__Pipe *frame, mw_bytes data, size_t size, mw_error *err) {
    if (frame->kind_case == PB__PIPE__KIND_FAILURE)
        return mw_error_from_pb(frame->failure, err);
    if (transfer->write)
        return MW_OK;
    if (self->stage.data)
        return mw_memory_copy(&transfer->local, transfer->answered, &self->stage,
                              place_on_stage(self->answered), size, err);
    if (data.size != size)
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "the owner sent %zu bytes for %zu", data.size, size);
    return mw_memory_copy(&transfer->local, transfer->answered,
                          &(mw_memory){(uint8_t *)data.data, size, NULL}, 0, size, err);
}

mw_status mw_transfers_take_answer(mw_transfers *self, const Pb__Pipe *frame, mw_bytes data,
                                   mw_error *err) {
    mw_transfer *transfer = self->queue;
    if (self->answered == self->sent)
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "the owner answered what was not asked");
    size_t size = piece_size(self, transfer, transfer->answered);
    if (!transfer->failure.code)
        transfer->failure.code = take_piece(self, transfer, frame, data, size, &transfer->failure);
    transfer->answered += size;
    self->answered++;
    advance(self);
    return MW_OK;
}

void mw_transfers_fail(mw_transfers *self, const mw_error *cause) {
    self->unsent = NULL;
    while (self->queue)
        finish_oldest(self, cause);
}

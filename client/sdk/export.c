/* A buffer's owner. Whichever thread drives the client serves transfers, under the lock, so none is
 * under way once the buffer has been withdrawn. */
#include "api/clock.h"
#include "api/status.h"
#include "client/sdk/buffer.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    WITHDRAWAL_SECONDS = 10
};

typedef struct mw_servant {
    mw_pipe pipe; /* first */
    mw_export *export;
    mw_memory stage;
    bool offered; /* a carrier, so that the holder may be touching the memory itself */
    struct mw_servant *prev, *next;
} mw_servant;

static bool within(uint64_t offset, uint64_t size, size_t limit) {
    return offset <= limit && size <= limit - offset;
}

static mw_status serve(mw_servant *self, const Pb__Transfer *transfer, mw_bytes data,
                       mw_error *err) {
    const mw_memory *memory = &self->export->memory;
    mw_memory given = {(uint8_t *)data.data, data.size, NULL};
    const mw_memory *other = transfer->staged ? &self->stage : &given;
    size_t at = transfer->staged ? transfer->stage_offset : 0;
    bool inline_read = !transfer->write && !transfer->staged;
    if (!within(transfer->offset, transfer->size, memory->size) ||
        !within(at, transfer->size, inline_read ? MW_CHUNK_SIZE : other->size))
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "a transfer reaches past the buffer's %zu bytes, or its own", memory->size);
    if (transfer->write && !self->export->writable)
        return MW_FAIL(err, MW_PERMISSION_DENIED, "the buffer is read-only");
    if (transfer->write)
        MW_TRY(mw_memory_copy(memory, transfer->offset, other, at, transfer->size, err));
    else if (transfer->staged)
        MW_TRY(mw_memory_copy(other, at, memory, transfer->offset, transfer->size, err));
    Pb__Transfer answer = PB__TRANSFER__INIT;
    return mw_transfer_send(&self->pipe, &answer, memory, transfer->offset,
                            inline_read ? transfer->size : 0, err);
}

static mw_status on_frame(mw_pipe *pipe, const Pb__Pipe *frame, mw_bytes data, mw_error *err) {
    if (frame->kind_case != PB__PIPE__KIND_TRANSFER)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it is a buffer, not a port");
    if (pipe->owed >= pipe->client->window)
        return MW_FAIL(err, MW_MAILBOX_FULL, "the holder asked for more than it has credit for");
    mw_pipe_credit(pipe, mw_pipe_cost(frame, data.size));
    if (serve((mw_servant *)pipe, frame->transfer, data, err) != MW_OK)
        mw_pipe_send_failure(pipe, err);
    return MW_OK;
}

static void destroy(mw_servant *self) {
    mw_memory_unmap(&self->stage);
    free(self);
}

static void on_closed(mw_pipe *pipe) {
    mw_servant *self = (mw_servant *)pipe;
    DL_DELETE(self->export->servants, self);
    destroy(self);
}

static void make_offers(mw_servant *self, mw_offering *offering) {
    const mw_home *home = offering->home;
    int fd;
    for (const mw_carrier *carrier = mw_carriers; carrier->name; carrier++)
        self->offered |= carrier->offer(offering);
    if (offering->accept.sharing || strcmp(offering->holder->host, home->host) != 0 ||
        mw_memory_create_shared(MW_STAGE_SIZE, &self->stage, &fd, NULL) != MW_OK)
        return;
    if (mw_memory_seal(fd, true) && home->give_descriptor(offering->key, fd))
        offering->accept.sharing = PB__SHARING__SHARING_STAGE;
    close(fd);
}

static mw_status on_dial(mw_inlet *inlet, mw_pipe_key key, const Pb__Dial *dial, mw_error *err) {
    static const mw_pipe_handler handler = {on_frame, on_closed};
    mw_export *export = (mw_export *)inlet;
    mw_offering offering = {.home = export->client->home,
                            .holder = dial->actor,
                            .key = key,
                            .memory = &export->memory,
                            .fd = export->sealed ? export->fd : -1,
                            .accept = PB__ACCEPT__INIT};
    offering.accept.size = export->memory.size;
    offering.accept.writable = export->writable;
    mw_servant *self = calloc(1, sizeof *self);
    if (!self)
        return MW_FAIL_MEMORY(err);
    self->export = export;
    if (offering.home && offering.holder)
        make_offers(self, &offering);
    mw_status status = mw_pipe_take(&self->pipe, export->client, key, &handler, err);
    if (status != MW_OK) {
        destroy(self);
        return status;
    }
    DL_APPEND(export->servants, self);
    mw_pipe_accept(&self->pipe, &offering.accept);
    return MW_OK;
}

mw_status mw_export_open(mw_export *self, mw_client *client, Pb__Address *address, mw_error *err) {
    self->client = client;
    self->inlet = (mw_inlet){.dialled = on_dial, .prompt = true};
    mw_session_lock(client);
    mw_status status = mw_inlet_open(&self->inlet, client, address, err);
    mw_session_unlock(client);
    return status;
}

static bool is_alone(const mw_client *client, const void *self) {
    (void)client;
    return !((const mw_export *)self)->servants;
}

void mw_export_close(mw_export *self) {
    static const mw_error withdrawn = {MW_STOPPED, "its owner has withdrawn it"};
    mw_session_lock(self->client);
    mw_inlet_close(&self->inlet, self->client);
    for (mw_servant *servant = self->servants, *next; servant; servant = next) {
        next = servant->next;
        Pb__Pipe frame = mw_pipe_begin(&servant->pipe, PB__PIPE__KIND_WITHDRAWN);
        if (servant->offered)
            mw_pipe_send(&servant->pipe, &frame, (mw_bytes){0});
        else
            mw_pipe_close(&servant->pipe, &withdrawn);
    }
    mw_session_wait(self->client, is_alone, self, mw_deadline(WITHDRAWAL_SECONDS));
    while (self->servants)
        mw_pipe_close(&self->servants->pipe, &withdrawn);
    mw_session_unlock(self->client);
    if (self->fd < 0)
        return;
    mw_memory_unmap(&self->memory);
    close(self->fd);
}

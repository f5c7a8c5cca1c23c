/* Handles for buffers: the owner's, and those that are opened. */
#include "client/sdk/buffer.h"

#include "api/status.h"

#include <stdlib.h>

struct mw_buffer {
    mw_referent referent;
    mw_client *client;
    Pb__Address address;
    mw_attachment attachment;
    const mw_carrier *carrier; /* NULL if transfers go through the pipe */
    const char *transport;
    mw_export export;

    mw_pipe pipe;
    Pb__Accept accept; /* the owner's offers */
    uint8_t handle[MW_DEVICE_HANDLE_SIZE];
    mw_transfers transfers;
    size_t users; /* the threads that are in the carrier */
    bool withdrawn;
};

static const mw_error withdrawal = {MW_STOPPED, "its owner has withdrawn it"};

static mw_status refer(const mw_referent *referent, mw_value **value, mw_error *err) {
    const mw_buffer *buffer = (const mw_buffer *)referent;
    Pb__BufferReference reference = PB__BUFFER_REFERENCE__INIT;
    reference.address = (Pb__Address *)&buffer->address;
    reference.size = buffer->attachment.size;
    reference.writable = buffer->attachment.writable;
    return mw_reference_create(value, MW_BUFFER, &reference.base, err);
}

static mw_status create(mw_client *client, size_t size, mw_access access, mw_buffer **out,
                        mw_error *err) {
    *out = NULL;
    if (!client)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the client is NULL");
    if ((unsigned)access > MW_READ_WRITE)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%d is not an mw_access", (int)access);
    mw_buffer *buffer = *out = malloc(sizeof *buffer);
    if (!buffer)
        return MW_FAIL_MEMORY(err);
    *buffer = (mw_buffer){.referent = MW_REFERENT(MW_BUFFER, refer),
                          .client = mw_session_retain(client),
                          .attachment = {.home = client->home, .size = size, .writable = access},
                          .export = {.fd = -1, .writable = access},
                          .transfers.pipe = &buffer->pipe};
    return MW_OK;
}

static mw_status keep_if_good(mw_buffer **buffer, mw_status status) {
    if (status != MW_OK) {
        mw_buffer_destroy(*buffer);
        *buffer = NULL;
    }
    return status;
}

static mw_status publish(mw_buffer *buffer, mw_error *err) {
    buffer->attachment.memory = buffer->export.memory;
    buffer->carrier = &mw_own_carrier;
    buffer->transport = mw_own_carrier.name;
    return mw_export_open(&buffer->export, buffer->client, &buffer->address, err);
}

mw_status mw_buffer_export(mw_client *client, void *data, size_t size, mw_access access,
                           mw_buffer **buffer, mw_error *err) {
    MW_TRY(create(client, size, access, buffer, err));
    if (!data && size)
        return keep_if_good(buffer,
                            MW_FAIL(err, MW_INVALID_ARGUMENT, "%zu bytes are at NULL", size));
    (*buffer)->export.memory = mw_memory_describe(client->home, data, size);
    return keep_if_good(buffer, publish(*buffer, err));
}

mw_status mw_buffer_allocate(mw_client *client, size_t size, mw_access access, mw_buffer **buffer,
                             mw_error *err) {
    MW_TRY(create(client, size, access, buffer, err));
    mw_export *export = &(*buffer)->export;
    mw_status status = mw_memory_create_shared(size, &export->memory, &export->fd, err);
    export->sealed = status == MW_OK && mw_memory_seal(export->fd, export->writable);
    return keep_if_good(buffer, status == MW_OK ? publish(*buffer, err) : status);
}

static mw_buffer *buffer_of(mw_pipe *pipe) {
    return (mw_buffer *)((char *)pipe - offsetof(mw_buffer, pipe));
}

/* Lets go of the owner's memory as soon as that is wanted and no thread is using it. */
static void let_go_if_due(mw_buffer *buffer) {
    if (buffer->users || (buffer->pipe.open && !buffer->withdrawn))
        return;
    if (buffer->carrier)
        buffer->carrier->detach(&buffer->attachment);
    buffer->carrier = NULL;
    mw_pipe_close(&buffer->pipe, &withdrawal);
}

static void describe_loss(const mw_buffer *buffer, mw_error *err) {
    const mw_error *cause = buffer->pipe.open ? &withdrawal : &buffer->pipe.closed;
    mw_error_set(err, cause->code, "the buffer is gone: %s", cause->message);
}

static void on_closed(mw_pipe *pipe) {
    mw_buffer *buffer = buffer_of(pipe);
    mw_error loss;
    describe_loss(buffer, &loss);
    mw_transfers_fail(&buffer->transfers, &loss);
    let_go_if_due(buffer);
}

static void keep_offers(mw_buffer *buffer, const Pb__Accept *accept) {
    buffer->attachment.size = accept->size;
    buffer->attachment.writable = accept->writable;
    pb__accept__init(&buffer->accept);
    buffer->accept.sharing = accept->sharing;
    buffer->accept.cuda_offset = accept->cuda_offset;
    if (accept->cuda_handle.len == sizeof buffer->handle)
        buffer->accept.cuda_handle = (ProtobufCBinaryData){
            sizeof buffer->handle,
            memcpy(buffer->handle, accept->cuda_handle.data, sizeof buffer->handle)};
}

static mw_status on_frame(mw_pipe *pipe, const Pb__Pipe *frame, mw_bytes data, mw_error *err) {
    mw_buffer *buffer = buffer_of(pipe);
    mw_pipe_credit(pipe, mw_pipe_cost(frame, data.size));
    if (frame->kind_case == PB__PIPE__KIND_WITHDRAWN) {
        buffer->withdrawn = true;
        let_go_if_due(buffer);
    } else if (frame->kind_case != PB__PIPE__KIND_ACCEPT) {
        return mw_transfers_take_answer(&buffer->transfers, frame, data, err);
    } else if (!buffer->accept.base.descriptor) {
        keep_offers(buffer, frame->accept);
    }
    return MW_OK;
}

static const mw_carrier *attach(mw_buffer *buffer) {
    mw_attachment *attachment = &buffer->attachment;
    const mw_carrier *carrier = mw_carriers;
    attachment->key = buffer->pipe.id.key;
    while (carrier->name && !carrier->attach(attachment, &buffer->accept))
        carrier++;
    if (buffer->accept.sharing == PB__SHARING__SHARING_STAGE)
        mw_memory_map_given(attachment->home, attachment->key, MW_STAGE_SIZE, true,
                            &buffer->transfers.stage);
    return carrier->name ? carrier : NULL;
}

static mw_status dial(mw_buffer *buffer, mw_error *err) {
    static const mw_pipe_handler handler = {on_frame, on_closed};
    mw_client *client = buffer->client;
    mw_error cause;
    mw_session_lock(client);
    buffer->users++;
    mw_status status = mw_pipe_dial(&buffer->pipe, client, &buffer->address, &handler, &cause);
    mw_session_unlock(client);
    const mw_carrier *carrier = status == MW_OK && client->home ? attach(buffer) : NULL;
    buffer->transport = carrier                        ? carrier->name
                        : buffer->transfers.stage.data ? "staged"
                                                       : "chunks";
    mw_session_lock(client);
    buffer->carrier = carrier;
    buffer->users--;
    let_go_if_due(buffer);
    mw_session_unlock(client);
    return status == MW_OK ? MW_OK
                           : MW_FAIL(err, status, "cannot open the buffer: %s", cause.message);
}

mw_status mw_buffer_open(mw_client *client, const mw_value *reference, mw_buffer **buffer,
                         mw_error *err) {
    mw_arena arena;
    Pb__BufferReference *read;
    *buffer = NULL;
    mw_status status = mw_reference_read(reference, MW_BUFFER, &arena, &read, err);
    if (status == MW_OK)
        status = create(client, 0, MW_READ_ONLY, buffer, err);
    if (status == MW_OK)
        (*buffer)->address = mw_pipe_copy_address(read->address);
    mw_arena_clear(&arena);
    MW_TRY(status);
    return keep_if_good(buffer, dial(*buffer, err));
}

void mw_buffer_destroy(mw_buffer *buffer) {
    if (!buffer)
        return;
    if (buffer->export.client)
        mw_export_close(&buffer->export);
    mw_session_lock(buffer->client);
    mw_transfers_fail(&buffer->transfers,
                      &(mw_error){MW_CANCELLED, "the buffer's handle was destroyed"});
    buffer->withdrawn = true;
    if (!buffer->export.client)
        let_go_if_due(buffer);
    mw_session_unlock(buffer->client);
    mw_memory_unmap(&buffer->transfers.stage);
    mw_session_release(buffer->client);
    free(buffer);
}

size_t mw_buffer_size(const mw_buffer *buffer) {
    return buffer->attachment.size;
}

void *mw_buffer_get_data(const mw_buffer *buffer) {
    return buffer->export.memory.data;
}

const char *mw_buffer_get_transport(const mw_buffer *buffer) {
    return buffer->transport;
}

static mw_status check(const mw_buffer *buffer, bool write, size_t offset, const void *local,
                       size_t size, mw_error *err) {
    size_t limit = buffer->attachment.size;
    if (offset > limit || size > limit - offset)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%zu bytes at %zu reach past the buffer's %zu",
                       size, offset, limit);
    if (!local && size)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%zu bytes are at NULL", size);
    if (write && !buffer->attachment.writable && !buffer->export.client)
        return MW_FAIL(err, MW_PERMISSION_DENIED, "the buffer is read-only");
    return MW_OK;
}

/* With the lock, which it releases while a carrier moves the bytes. */
static void start(mw_buffer *buffer, mw_future *future, bool write, size_t offset,
                  const mw_memory *local) {
    const mw_carrier *carrier = buffer->carrier;
    bool own = carrier == &mw_own_carrier;
    mw_error err;
    if (!own && (!buffer->pipe.open || buffer->withdrawn)) {
        describe_loss(buffer, &err);
        mw_future_finish(future, err.code, err.message);
    } else if (!carrier) {
        mw_transfers_add(&buffer->transfers, future, write, offset, local);
    } else {
        buffer->users++;
        mw_session_unlock(buffer->client);
        mw_future_finish(future, carrier->move(&buffer->attachment, write, offset, local, &err),
                         err.message);
        mw_session_lock(buffer->client);
        buffer->users--;
        if (!own)
            let_go_if_due(buffer);
    }
}

static mw_future *transfer(mw_buffer *buffer, bool write, size_t offset, const void *data,
                           size_t size) {
    mw_error err;
    if (!buffer)
        return mw_future_create_failed(NULL,
                                       &(mw_error){MW_INVALID_ARGUMENT, "the buffer is NULL"});
    if (check(buffer, write, offset, data, size, &err) != MW_OK)
        return mw_future_create_failed(buffer->client, &err);
    mw_memory local = mw_memory_describe(buffer->client->home, data, size);
    mw_future *future = mw_future_create(buffer->client, NULL);
    mw_session_lock(buffer->client);
    if (future)
        start(buffer, future, write, offset, &local);
    mw_session_unlock(buffer->client);
    return future;
}

mw_future *mw_buffer_read(mw_buffer *buffer, size_t offset, void *into, size_t size) {
    return transfer(buffer, false, offset, into, size);
}

mw_future *mw_buffer_write(mw_buffer *buffer, size_t offset, const void *from, size_t size) {
    return transfer(buffer, true, offset, from, size);
}

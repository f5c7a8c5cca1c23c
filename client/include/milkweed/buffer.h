/* Buffers: memory that its owner exports, and that whoever has the reference reads or writes while
 * the owner does something else.
 *
 *     mw_buffer_export(client, weights, size, MW_READ_ONLY, &buffer, err);
 *     mw_message_reply(message, err, "B", buffer);
 *
 * and elsewhere
 *
 *     mw_buffer_open(client, reference, &buffer, err);
 *     mw_await(mw_buffer_read(buffer, 0, copy, size), err);
 *
 * In a proc that has a GPU, the memory at either end may be the device's. Nothing orders a transfer
 * with the owner's own use of the memory, or with either side's kernels: messages must do that.
 */
#ifndef MILKWEED_BUFFER_H
#define MILKWEED_BUFFER_H

#include <milkweed/client.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mw_buffer mw_buffer;

/* What others may do. CUDA cannot map memory as read-only, so with the transport "cuda_ipc" only
 * the holder's SDK refuses a write. */
typedef enum mw_access {
    MW_READ_ONLY = 0,
    MW_READ_WRITE = 1,
} mw_access;

/* Exports memory that the caller keeps valid until it destroys the buffer. */
MW_API MW_CHECK mw_status mw_buffer_export(mw_client *client, void *data, size_t size,
                                           mw_access access, mw_buffer **buffer, mw_error *err);

/* Exports new, zeroed host memory, which lasts as long as the buffer. Actors on the same host map
 * it, so that a transfer is one copy and does not involve the owner's proc. */
MW_API MW_CHECK mw_status mw_buffer_allocate(mw_client *client, size_t size, mw_access access,
                                             mw_buffer **buffer, mw_error *err);

/* A handle for a buffer that has come as a value. It waits for a round trip to the owner, and fails
 * with MW_STOPPED if that has withdrawn it. */
MW_API MW_CHECK mw_status mw_buffer_open(mw_client *client, const mw_value *reference,
                                         mw_buffer **buffer, mw_error *err);

MW_API size_t mw_buffer_size(const mw_buffer *buffer);

/* The memory, for its owner. NULL for a handle that was opened. */
MW_API void *mw_buffer_get_data(const mw_buffer *buffer);

/* How the handle's bytes move: "own", "cuda_ipc", "mapped", "staged" or "chunks". */
MW_API const char *mw_buffer_get_transport(const mw_buffer *buffer);

/* These copy `size` bytes from or to `offset` in the buffer. The caller's memory must stay valid
 * until the future ends or the handle is destroyed. One handle's transfers take effect in order. */
MW_API MW_CHECK mw_future *mw_buffer_read(mw_buffer *buffer, size_t offset, void *into,
                                          size_t size);
MW_API MW_CHECK mw_future *mw_buffer_write(mw_buffer *buffer, size_t offset, const void *from,
                                           size_t size);

/* Gives up a handle, and cancels its transfers. For the owner it withdraws the buffer: it waits up
 * to 10 seconds for those that have mapped the memory to let go, and later transfers fail with
 * MW_STOPPED. */
MW_API void mw_buffer_destroy(mw_buffer *buffer);

#ifdef __cplusplus
}
#endif
#endif

/* Channels: values from any number of ports to one receiver, outside any mailbox.
 *
 *     mw_channel_create(client, MW_MANY_SHOT, &port, &receiver, err);
 *     mw_cast(workers, "start", err, "{results: P}", port);
 *     mw_receiver_take(receiver, MW_FOREVER, &value, &rank, err);
 *
 * and in a worker's handler
 *
 *     mw_message_read(message, err, "{results: P}", &reference);
 *     mw_port_open(mw_actor_get_client(actor), reference, &port, err);
 *     mw_port_send(port, err, "f", loss);
 *
 * What one handle sends arrives once and in order, also if the handle is destroyed at once. Any
 * thread may use a port or a receiver.
 */
#ifndef MILKWEED_CHANNEL_H
#define MILKWEED_CHANNEL_H

#include <milkweed/client.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mw_port mw_port;
typedef struct mw_receiver mw_receiver;

typedef enum mw_shots {
    MW_MANY_SHOT = 0,
    MW_ONE_SHOT = 1, /* the first value to arrive, from any handle, closes the channel */
} mw_shots;

MW_API MW_CHECK mw_status mw_channel_create(mw_client *client, mw_shots shots, mw_port **port,
                                            mw_receiver **receiver, mw_error *err);

/* A handle for a port that has come as a value. It waits for a round trip to the receiver, and
 * fails with MW_STOPPED if that has closed. While the channel has 64 MiB waiting it blocks, within
 * the client's patience, as does the first send on the port that came with the channel. */
MW_API MW_CHECK mw_status mw_port_open(mw_client *client, const mw_value *reference, mw_port **port,
                                       mw_error *err);

/* Sends a value, built as mw_value_create would build it. It blocks while the receiver has 8 MiB of
 * this handle's values waiting, or 64 MiB in all, within the client's patience. It fails with
 * MW_STOPPED once the receiver is known to have closed. */
MW_API MW_CHECK mw_status mw_port_send(mw_port *port, mw_error *err, const char *format, ...);

/* Sends an error in place of a value. `failure` may be `err`. */
MW_API MW_CHECK mw_status mw_port_fail(mw_port *port, const mw_error *failure, mw_error *err);
MW_API void mw_port_destroy(mw_port *port);

/* Waits for the next value, for the caller to destroy, and gives the own rank of the actor that
 * sent it, or MW_NO_RANK for a client. `rank` may be NULL. In a value's place there may be a
 * sender's error, also if that sender has died with a handle open; the channel goes on. MW_TIMEOUT
 * with no rank says that nothing came in time, and MW_STOPPED that a one-shot channel has been
 * emptied. */
MW_API MW_CHECK mw_status mw_receiver_take(mw_receiver *receiver, double timeout, mw_value **value,
                                           uint32_t *rank, mw_error *err);

/* A future that ends when mw_receiver_take would not wait. It takes nothing. */
MW_API MW_CHECK mw_future *mw_receiver_ready(mw_receiver *receiver);

/* Closes the channel, and drops what is in it. */
MW_API void mw_receiver_destroy(mw_receiver *receiver);

#ifdef __cplusplus
}
#endif
#endif

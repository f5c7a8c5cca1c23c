/* The duty to answer one call, which an actor has taken out of its handler. Its holders are the
 * handler, the ports made here, and those opened elsewhere. None of these needs the lock. */
#ifndef MW_CLIENT_SDK_REPLY_H
#define MW_CLIENT_SDK_REPLY_H

#include <milkweed/channel.h>
#include <milkweed/v1/reference.pb-c.h>

typedef struct mw_reply mw_reply;

/* Is called exactly once, on any thread and under no lock, with a value or else a failure. */
typedef void mw_answerer(void *context, const mw_value *value, const mw_error *failure);

/* The caller is its first holder. If this fails, `answerer` is not called. */
MW_CHECK mw_status mw_reply_create(mw_client *client, mw_answerer *answerer, void *context,
                                   mw_reply **reply, mw_port **port, mw_error *err);

/* Fails if it has been answered. */
MW_CHECK mw_status mw_reply_answer(mw_reply *reply, const mw_value *value, const mw_error *failure,
                                   mw_error *err);

/* Where others can reach it. */
MW_CHECK mw_status mw_reply_get_address(mw_reply *reply, Pb__Address *address, mw_error *err);
void mw_reply_release(mw_reply *reply);

/* port.c: a port that takes over a hold on `reply`. NULL if memory has run out. */
mw_port *mw_port_create_for_reply(mw_client *client, mw_reply *reply);

#endif

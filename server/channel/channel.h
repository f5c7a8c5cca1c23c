/* An actor's channel to its agent: two rings of whole records in shared memory.
 *
 * The actor sleeps on a futex, and the agent on an eventfd. Each side wakes the other only if that
 * one has said that it is asleep, so a busy channel makes no system calls. Either side keeps its
 * own positions and trusts nothing in the shared memory. One thread uses a side at a time.
 */
#ifndef MW_SERVER_CHANNEL_CHANNEL_H
#define MW_SERVER_CHANNEL_CHANNEL_H

#include "server/channel/record.h"

#include <milkweed/status.h>
#include <stdbool.h>

typedef enum mw_side {
    MW_SIDE_AGENT,
    MW_SIDE_ACTOR
} mw_side;

typedef struct mw_channel {
    struct mw_channel_memory *memory;
    mw_side side;
    int bell; /* the eventfd */
    uint64_t written;
    uint64_t read;
    bool must_wake; /* something happened that the other side may be waiting for */
} mw_channel;

/* Makes the agent's side. The caller passes `*memory_fd` and the bell on, and closes the first. */
MW_CHECK mw_status mw_channel_create(mw_channel *channel, int *memory_fd, mw_error *err);

/* Makes the actor's side. It takes `bell`, also when it fails. */
MW_CHECK mw_status mw_channel_attach(mw_channel *channel, int memory_fd, int bell, mw_error *err);
void mw_channel_close(mw_channel *channel);

/* False if there is no room. The other side will then wake this one when it has made some. */
bool mw_channel_write(mw_channel *channel, const mw_record *record, const void *payload);

typedef enum mw_peek {
    MW_PEEK_EMPTY,
    MW_PEEK_RECORD,
    MW_PEEK_CORRUPT
} mw_peek;

/* Copies the next record's header. mw_channel_take then consumes that record, and copies its
 * payload unless `payload` is NULL. */
mw_peek mw_channel_peek(mw_channel *channel, mw_record *record);
void mw_channel_take(mw_channel *channel, const mw_record *record, void *payload);

/* A count of urgent records, which the agent raises once it has written or queued one, so that the
 * actor knows to read ahead. */
void mw_channel_add_urgent(mw_channel *channel);
uint32_t mw_channel_count_urgent(const mw_channel *channel);

/* Says that this side is going to sleep. Whatever it waits for must be tried once more after this,
 * since the other side may have acted just before. */
void mw_channel_doze(mw_channel *channel);

/* Takes that back: this side will look for itself. */
void mw_channel_stay_awake(mw_channel *channel);

/* For the actor: sleeps, after mw_channel_doze, until it is woken or until `deadline`. */
void mw_channel_sleep(mw_channel *channel, int64_t deadline);

/* For the actor: wakes the agent if it needs that. */
void mw_channel_wake_agent(mw_channel *channel);

/* For the agent: the futex to give mw_futex_wake if the actor needs waking, else NULL. The two
 * steps let the agent release its lock between them; the channel may be closed by then. */
void *mw_channel_claim_wake(mw_channel *channel);
void mw_futex_wake(void *futex);

#endif

/* An actor's end of its channel. */
#include "api/clock.h"
#include "server/proc/actor.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

_Noreturn void mw_proc_give_up(const char *cause) {
    fprintf(stderr, "milkweed-proc: %s\n", cause);
    _exit(1);
}

void mw_actor_send(mw_actor *actor, const mw_record *record, const void *payload) {
    mw_lane *channel = &actor->channel;
    pthread_mutex_lock(&actor->writing);
    while (!atomic_load(&actor->ended) && !mw_lane_write(channel, record, payload)) {
        uint32_t ticket = mw_lane_doze(channel);
        if (mw_lane_write(channel, record, payload))
            break;
        mw_lane_sleep(channel, ticket, MW_NEVER);
    }
    if (record->kind == MW_RECORD_ENDED) {
        atomic_store(&actor->ended, true);
        mw_lane_interrupt(channel);
    }
    pthread_mutex_unlock(&actor->writing);
    mw_lane_wake_agent(channel);
}

void mw_actor_give_credit(void *actor, uint64_t sender, uint64_t credit) {
    mw_record record = {.kind = MW_RECORD_CREDIT, .sender = sender, .credit = (uint32_t)credit};
    mw_actor_send(actor, &record, NULL);
}

static void withdraw(mw_actor *actor, const mw_record *record) {
    mw_letter *current = actor->current;
    actor->withdrawals++;
    if (current && current->head.sender == record->sender &&
        current->head.sequence == record->sequence)
        current->abandoned = true;
    else
        mw_mailbox_withdraw(&actor->mailbox, record->sender, record->sequence);
}

/* Returns where the record's payload goes, or NULL. */
static uint8_t *file(mw_actor *actor, const mw_record *record) {
    uint8_t *payload = NULL;
    switch (record->kind) {
    case MW_RECORD_ABANDON:
        mw_mailbox_abandon(&actor->mailbox, &record->sender);
        break;
    case MW_RECORD_WITHDRAW:
        withdraw(actor, record);
        break;
    case MW_RECORD_STOP:
        actor->stopping = true;
        actor->last_moment = (int64_t)record->total;
        mw_mailbox_abandon(&actor->mailbox, NULL);
        break;
    default:
        if (!mw_mailbox_add(&actor->mailbox, record, &payload))
            mw_proc_give_up("out of memory for a message");
    }
    return payload;
}

bool mw_actor_pump(mw_actor *actor, int64_t deadline) {
    mw_lane *channel = &actor->channel;
    mw_record record;
    mw_peek found = mw_lane_peek(channel, &record);
    while (found == MW_PEEK_EMPTY) {
        if (deadline != MW_NEVER && (deadline == 0 || mw_now() >= deadline))
            return false;
        uint32_t ticket = mw_lane_doze(channel);
        if (mw_lane_peek(channel, &record) == MW_PEEK_EMPTY)
            mw_lane_sleep(channel, ticket, deadline);
        found = mw_lane_peek(channel, &record);
    }
    if (found == MW_PEEK_CORRUPT)
        mw_proc_give_up("an actor's channel has been overwritten");
    mw_lane_take(channel, &record, file(actor, &record));
    mw_lane_wake_agent(channel);
    return true;
}

void mw_actor_take_withdrawals(mw_actor *actor) {
    /* The record may be read before it is counted, and the counts wrap. */
    uint32_t urgent = mw_lane_count_urgent(&actor->channel);
    while ((int32_t)(urgent - actor->withdrawals) > 0)
        mw_actor_pump(actor, MW_NEVER);
}

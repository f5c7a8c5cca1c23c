/* The agent's end of an actor's channel. What comes off it is outside bytes. */
#include "api/clock.h"
#include "api/status.h"
#include "server/agent/state.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* More than a ring holds, so one go takes all that a dead actor left; and a live one cannot keep
 * the turn for ever. */
#define DRAIN_BYTES (640 * MW_KIB)

static mw_loop *loop_of(const mw_hosted *actor) {
    return actor->share->agent->loop;
}

static void wake(void *context) {
    mw_hosted *actor = context;
    void *futex = mw_channel_claim_wake(&actor->channel);
    if (futex)
        mw_loop_after(loop_of(actor), mw_futex_wake, futex);
}

static void move_overflow(mw_hosted *actor) {
    while (actor->oldest || (actor->oldest = mw_outbox_take(&actor->overflow))) {
        const mw_buffer *records = &actor->oldest->buffer;
        while (actor->oldest_moved < records->size) {
            mw_record record;
            memcpy(&record, records->data + actor->oldest_moved, sizeof record);
            if (!mw_channel_write(&actor->channel, &record,
                                  records->data + actor->oldest_moved + sizeof record))
                return;
            actor->oldest_moved += sizeof record + record.size;
            actor->posts_waiting -= record.kind == MW_RECORD_POST ? sizeof record + record.size : 0;
        }
        mw_parcel_destroy(actor->oldest);
        actor->oldest = NULL;
        actor->oldest_moved = 0;
    }
}

void mw_hosted_write(mw_hosted *actor, const mw_record *record, const void *payload) {
    if (!actor->channel.memory)
        return;
    mw_loop_defer(loop_of(actor), &actor->wake);
    move_overflow(actor);
    if (!actor->oldest && !actor->overflow.failed &&
        mw_channel_write(&actor->channel, record, payload))
        return;
    uint8_t *room = mw_outbox_extend(&actor->overflow, sizeof *record + record->size);
    if (!room) {
        mw_loop_defer(loop_of(actor), &actor->drain);
        return;
    }
    memcpy(room, record, sizeof *record);
    if (record->size)
        memcpy(room + sizeof *record, payload, record->size);
    actor->posts_waiting += record->kind == MW_RECORD_POST ? sizeof *record + record->size : 0;
}

void mw_hosted_write_message(mw_hosted *actor, mw_record record, mw_bytes payload) {
    uint32_t credit = record.credit;
    for (; payload.size > MW_PAYLOAD_MAX; record.kind = MW_RECORD_CHUNK) {
        record.size = MW_PAYLOAD_MAX;
        record.credit = 0;
        mw_hosted_write(actor, &record, payload.data);
        payload = (mw_bytes){payload.data + MW_PAYLOAD_MAX, payload.size - MW_PAYLOAD_MAX};
    }
    record.size = (uint32_t)payload.size;
    record.credit = credit;
    mw_hosted_write(actor, &record, payload.data);
}

void mw_hosted_expect(mw_hosted *actor, int64_t since) {
    if (!actor->channel.memory || !mw_loop_poll(loop_of(actor), &actor->drain))
        return;
    actor->poll_until = since + MW_POLL_TIME;
    mw_channel_stay_awake(&actor->channel);
}

void mw_hosted_fail(mw_hosted *actor, const mw_error *cause) {
    if (actor->fault.code)
        return;
    mw_fault_set(&actor->fault, cause);
    mw_share_failed(actor->share, actor->rank, &actor->fault);
    mw_calls_fail_all(actor);
    mw_flows_refund(actor);
}

static void let_go(mw_hosted *actor, const mw_error *cause) {
    mw_hosted_fail(actor, cause);
    if (actor->channel.memory)
        mw_loop_unwatch(loop_of(actor), actor->channel.bell, &actor->drain);
    mw_task_cancel(&actor->wake);
    mw_channel_close(&actor->channel);
    mw_parcel_destroy(actor->oldest);
    actor->oldest = NULL;
    mw_outbox_clear(&actor->overflow);
    mw_buffer_clear(&actor->whole_reply);
    DL_DELETE2(actor->proc->actors, actor, prev_on_proc, next_on_proc);
    actor->proc = NULL;
    actor->share->living--;
    mw_loop_defer(loop_of(actor), &actor->share->settle);
}

static mw_status on_ready(mw_hosted *actor, mw_bytes names, mw_error *err) {
    for (size_t at = 0; at < names.size; at += strlen((const char *)names.data + at) + 1)
        MW_TRY(mw_name_check("endpoint", (const char *)names.data + at, err));
    if (!actor->ready)
        mw_share_ready(actor->share, names);
    actor->ready = true;
    return MW_OK;
}

static mw_status on_record(mw_hosted *actor, const mw_record *record, const uint8_t *payload,
                           mw_error *err) {
    switch (record->kind) {
    case MW_RECORD_REPLY:
    case MW_RECORD_PART:
        return mw_calls_answer(actor, record, payload, err);
    case MW_RECORD_CREDIT:
        mw_flows_credit(actor, record->sender, record->credit);
        return MW_OK;
    case MW_RECORD_POST:
        return mw_posts_send(actor, record, payload, err);
    case MW_RECORD_READY:
        return on_ready(actor, (mw_bytes){payload, record->size}, err);
    case MW_RECORD_FAILED:
        mw_error_set(err, mw_status_from_wire(record->code), "%s", (const char *)payload);
        mw_hosted_fail(actor, err);
        return MW_OK;
    case MW_RECORD_ENDED:
        mw_error_set(err, MW_STOPPED, "the mesh was stopped");
        let_go(actor, err);
        return MW_OK;
    default:
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "it sent a record of kind %u", record->kind);
    }
}

/* Handles records until there are none, when it sets `*empty`, or until it has had enough. */
static mw_status take_records(mw_hosted *actor, bool *empty, mw_error *err) {
    uint8_t *payload = actor->share->agent->payload;
    *empty = true;
    for (size_t taken = 0; actor->channel.memory;) {
        mw_record record;
        mw_peek found = mw_channel_peek(&actor->channel, &record);
        if (found == MW_PEEK_EMPTY) {
            mw_channel_doze(&actor->channel);
            found = mw_channel_peek(&actor->channel, &record);
        }
        if (found == MW_PEEK_CORRUPT)
            return MW_FAIL(err, MW_PROTOCOL_ERROR, "its channel has been overwritten");
        *empty = found == MW_PEEK_EMPTY;
        if (*empty || taken >= DRAIN_BYTES)
            break;
        mw_channel_take(&actor->channel, &record, payload);
        payload[record.size] = '\0';
        taken += sizeof record + record.size;
        MW_TRY(on_record(actor, &record, payload, err));
    }
    return MW_OK;
}

static bool keep_polling(mw_hosted *actor) {
    mw_record record;
    if (actor->poll_until && mw_channel_peek(&actor->channel, &record) == MW_PEEK_EMPTY &&
        mw_now() < actor->poll_until && mw_loop_poll(loop_of(actor), &actor->drain))
        return true;
    actor->poll_until = 0;
    return false;
}

static void drain(void *context) {
    mw_hosted *actor = context;
    mw_error err;
    bool empty;
    if (keep_polling(actor))
        return;
    mw_status status = actor->overflow.failed
                           ? MW_FAIL(&err, MW_NO_MEMORY, "there is no memory for its messages")
                           : take_records(actor, &empty, &err);
    if (status != MW_OK) {
        mw_error_set(&err, status, "the agent killed the proc: %s", err.message);
        mw_proc_kill(actor->proc, &err);
    } else if (actor->channel.memory) {
        move_overflow(actor);
        mw_loop_defer(loop_of(actor), &actor->wake);
        if (!empty)
            mw_loop_schedule(loop_of(actor), &actor->drain, 0);
    }
}

void mw_hosted_end(mw_hosted *actor, const mw_error *cause) {
    mw_error ignored;
    bool empty;
    if (actor->proc && !actor->fault.code && take_records(actor, &empty, &ignored) != MW_OK)
        mw_hosted_fail(actor, cause);
    if (actor->proc)
        let_go(actor, cause);
}

static mw_status send_packet(const mw_hosted *actor, int memory_fd, mw_error *err) {
    const mw_share *share = actor->share;
    size_t size = MW_ACTOR_PACKET_SIZE(share->placement_count);
    mw_actor_packet *packet = calloc(1, size);
    if (!packet)
        return MW_FAIL_MEMORY(err);
    packet->shape = share->shape;
    packet->rank = actor->rank;
    packet->device = share->device;
    memcpy(packet->class_name, share->class_name, sizeof packet->class_name);
    for (; packet->hosts < share->placement_count; packet->hosts++)
        packet->first_ranks[packet->hosts] = share->placements[packet->hosts].first;
    int fds[MW_FD_COUNT] = {[MW_FD_CHANNEL] = memory_fd,
                            [MW_FD_BELL] = actor->channel.bell,
                            [MW_FD_SHARED] = share->shared_fd,
                            [MW_FD_MODULE] = share->module_fd};
    size_t fd_count = share->module_fd < 0 ? MW_FD_MODULE : MW_FD_COUNT;
    /* If the proc has just died, the launcher is about to say how. */
    bool sent =
        mw_packet_send(actor->proc->socket, packet, size, fds, fd_count, MSG_DONTWAIT) > 0 ||
        errno == EPIPE || errno == ECONNRESET;
    mw_status status = sent ? MW_OK : MW_FAIL_ERRNO(err, "cannot reach the proc");
    free(packet);
    return status;
}

static mw_status open_channel(mw_hosted *actor, mw_error *err) {
    const mw_fault *fault = &actor->proc->fault;
    const mw_buffer *init = &actor->share->init;
    int memory_fd;
    if (fault->code)
        return MW_FAIL(err, fault->code, "%s", mw_fault_to_pb(fault, actor->share->agent).message);
    MW_TRY(mw_channel_create(&actor->channel, &memory_fd, err));
    mw_hosted_write_message(actor, (mw_record){.kind = MW_RECORD_INIT, .total = init->size},
                            (mw_bytes){init->data, init->size});
    mw_status status = mw_loop_watch(loop_of(actor), actor->channel.bell, &actor->drain, err);
    if (status == MW_OK)
        status = send_packet(actor, memory_fd, err);
    close(memory_fd);
    return status;
}

void mw_hosted_start(mw_hosted *actor) {
    mw_error err;
    if (actor->proc->socket < 0 && !actor->proc->fault.code)
        return;
    actor->drain = (mw_task){.run = drain, .context = actor};
    actor->wake = (mw_task){.run = wake, .context = actor};
    if (open_channel(actor, &err) != MW_OK)
        let_go(actor, &err);
}

/* A channel's receiving end. As in a mailbox, a sender's credit is held back while it has whole
 * values waiting, and goes back at once for the pieces of one that has nothing before it.
 *
 * That bounds a handle, and not the number of handles. So a channel that is full accepts no new one
 * and gives no credit, and only a few handles have a whole window to use up after that. A channel
 * that is full of pieces alone lets one value finish. */
#include "client/sdk/receiver.h"

#include "api/clock.h"
#include "api/convert.h"
#include "api/status.h"
#include "api/value_codec.h"

#include <stdlib.h>

#define HELD_MAX (64 * MW_MIB)
#define NARROW_WINDOW (256 * MW_KIB)

enum {
    WIDE_FEEDS_MAX = 8
};

/* It outlives its pipe while it has arrivals waiting. */
typedef struct mw_feed {
    mw_pipe pipe; /* first */
    mw_receiver *receiver;
    uint32_t rank;
    mw_blob *blob; /* the value that is coming in */
    size_t received;
    uint64_t incoming, queued; /* the cost of that, and of its arrivals */
    uint64_t credit;           /* held back */
    size_t waiting;
    struct mw_feed *prev, *next;
} mw_feed;

typedef struct mw_arrival {
    mw_feed *feed;
    uint64_t cost, size;
    mw_blob *blob; /* NULL for an error */
    mw_status code;
    bool lost;
    struct mw_arrival *prev, *next;
    char message[];
} mw_arrival;

static const mw_error closed_error = {MW_STOPPED, "its receiver has closed"};

static bool can_take(const mw_client *client, const void *context) {
    const mw_receiver *receiver = context;
    return receiver->arrivals || !receiver->inlet.number || client->closed.code;
}

static void announce(mw_receiver *receiver) {
    if (receiver->ready && can_take(receiver->client, receiver)) {
        mw_future *ready = receiver->ready;
        receiver->ready = NULL;
        mw_future_finish(ready, MW_OK, NULL);
        mw_future_destroy(ready);
    }
    if (receiver->changed)
        receiver->changed(receiver->context);
}

static bool is_full(const mw_receiver *receiver) {
    return receiver->held >= HELD_MAX;
}

static void hold(mw_receiver *receiver, uint64_t size) {
    receiver->held += size;
    receiver->stalled |= is_full(receiver);
}

static void drop_pieces(mw_feed *feed) {
    mw_receiver *receiver = feed->receiver;
    receiver->held -= feed->received;
    receiver->leader = receiver->leader == feed ? NULL : receiver->leader;
    feed->blob = NULL;
    feed->received = feed->incoming = 0;
}

static void shut(mw_receiver *receiver) {
    mw_inlet_close(&receiver->inlet, receiver->client);
    while (receiver->feeds)
        mw_pipe_close(&receiver->feeds->pipe, &closed_error);
}

/* Of the value that the feed has, or else of `failure`. */
static mw_status add_arrival(mw_feed *feed, const mw_error *failure, bool lost, mw_error *err) {
    size_t text = failure ? strlen(failure->message) + 1 : 0;
    mw_arrival *arrival = malloc(sizeof *arrival + text);
    if (!arrival)
        return MW_FAIL_MEMORY(err);
    *arrival = (mw_arrival){.feed = feed, .cost = feed->incoming, .lost = lost};
    if (failure) {
        arrival->code = failure->code;
        memcpy(arrival->message, failure->message, text);
        mw_blob_destroy(feed->blob);
    } else {
        arrival->blob = feed->blob;
    }
    arrival->size = sizeof *arrival + (failure ? text : sizeof(mw_blob) + feed->received);
    hold(feed->receiver, arrival->size);
    feed->queued += feed->incoming;
    drop_pieces(feed);
    feed->waiting++;
    DL_APPEND(feed->receiver->arrivals, arrival);
    return MW_OK;
}

static mw_status add_piece(mw_feed *feed, uint64_t size, mw_bytes data, mw_error *err) {
    if (!feed->blob && (size > MW_VALUE_MAX || !(feed->blob = mw_blob_create(size))))
        return MW_FAIL(err, MW_NO_MEMORY, "the receiver has no memory for a value of %llu bytes",
                       (unsigned long long)size);
    if (size != feed->blob->size || data.size > size - feed->received)
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "a value's pieces do not add up to its size");
    if (data.size)
        memcpy(feed->blob->data + feed->received, data.data, data.size);
    feed->received += data.size;
    hold(feed->receiver, data.size);
    return MW_OK;
}

/* A narrow feed too may have a whole window's worth waiting, while there is room. */
static void release_credit(mw_feed *feed) {
    mw_receiver *receiver = feed->receiver;
    if (is_full(receiver) && !receiver->leader && !receiver->arrivals && feed->blob)
        receiver->leader = feed;
    if (is_full(receiver) && receiver->leader != feed)
        return;
    uint64_t load = feed->waiting ? feed->queued + feed->incoming + feed->pipe.window : 0;
    uint64_t kept = load > MW_WINDOW ? load - MW_WINDOW : 0;
    if (feed->credit <= kept)
        return;
    mw_pipe_credit(&feed->pipe, feed->credit - kept);
    feed->credit = kept;
}

static void admit(mw_feed *feed) {
    Pb__Accept accept = PB__ACCEPT__INIT;
    accept.window = feed->receiver->wide < WIDE_FEEDS_MAX ? 0 : NARROW_WINDOW;
    feed->receiver->wide += !accept.window;
    mw_pipe_accept(&feed->pipe, &accept);
}

/* After something has left a channel that was full. */
static void resume(mw_receiver *receiver) {
    if (!receiver->stalled || (is_full(receiver) && (receiver->arrivals || receiver->leader)))
        return;
    receiver->stalled = is_full(receiver);
    for (mw_feed *feed = receiver->feeds; feed; feed = feed->next)
        if (feed->pipe.accepted)
            release_credit(feed);
        else if (!receiver->stalled)
            admit(feed);
}

static mw_status on_frame(mw_pipe *pipe, const Pb__Pipe *frame, mw_bytes data, mw_error *err) {
    mw_feed *feed = (mw_feed *)pipe;
    mw_receiver *receiver = feed->receiver;
    bool failure = frame->kind_case == PB__PIPE__KIND_FAILURE;
    if (feed->credit + pipe->uncredited >= pipe->window)
        return MW_FAIL(err, MW_MAILBOX_FULL, "an end sent with no credit left");
    feed->credit += mw_pipe_cost(frame, data.size);
    feed->incoming += mw_pipe_cost(frame, data.size);
    if (failure)
        mw_error_from_pb(frame->failure, err);
    else if (frame->kind_case == PB__PIPE__KIND_VALUE_SIZE)
        MW_TRY(add_piece(feed, frame->value_size, data, err));
    else
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it is a port, not a buffer");
    if (!failure && feed->received < feed->blob->size) {
        release_credit(feed);
        return MW_OK;
    }
    MW_TRY(add_arrival(feed, failure ? err : NULL, false, err));
    release_credit(feed);
    if (receiver->once)
        shut(receiver);
    announce(receiver);
    return MW_OK;
}

static void on_closed(mw_pipe *pipe) {
    mw_feed *feed = (mw_feed *)pipe;
    mw_receiver *receiver = feed->receiver;
    bool news = pipe->accepted && receiver->inlet.number && !receiver->client->closed.code &&
                (pipe->closed.code != MW_STOPPED || feed->blob);
    mw_error loss;
    mw_error_set(&loss, pipe->closed.code, "a holder of the port has gone: %s",
                 pipe->closed.message);
    DL_DELETE(receiver->feeds, feed);
    receiver->wide -= pipe->accepted && pipe->window > NARROW_WINDOW;
    if (!news || add_arrival(feed, &loss, true, NULL) != MW_OK)
        mw_blob_destroy(feed->blob);
    drop_pieces(feed);
    if (feed->waiting)
        hold(receiver, sizeof *feed);
    else
        free(feed);
    if (receiver->inlet.number)
        resume(receiver);
    announce(receiver);
}

static mw_status on_dial(mw_inlet *inlet, mw_pipe_key key, const Pb__Dial *dial, mw_error *err) {
    static const mw_pipe_handler handler = {on_frame, on_closed};
    mw_receiver *receiver = (mw_receiver *)inlet;
    mw_feed *feed = calloc(1, sizeof *feed);
    if (!feed)
        return MW_FAIL_MEMORY(err);
    feed->receiver = receiver;
    feed->rank = dial->actor ? dial->actor->rank : MW_NO_RANK;
    mw_status status = mw_pipe_take(&feed->pipe, receiver->client, key, &handler, err);
    if (status != MW_OK) {
        free(feed);
        return status;
    }
    DL_APPEND(receiver->feeds, feed);
    if (is_full(receiver))
        mw_pipe_defer(&feed->pipe);
    else
        admit(feed);
    return MW_OK;
}

static void on_orphaned(mw_inlet *inlet) {
    announce((mw_receiver *)inlet);
}

mw_status mw_receiver_open(mw_receiver *receiver, mw_client *client, mw_error *err) {
    receiver->client = client;
    receiver->inlet = (mw_inlet){
        .dialled = on_dial, .orphaned = on_orphaned, .prompt = receiver->changed != NULL};
    return mw_inlet_open(&receiver->inlet, client, &receiver->address, err);
}

static void remove_arrival(mw_receiver *receiver) {
    mw_arrival *arrival = receiver->arrivals;
    mw_feed *feed = arrival->feed;
    DL_DELETE(receiver->arrivals, arrival);
    feed->waiting--;
    receiver->held -= arrival->size;
    feed->queued -= arrival->cost;
    release_credit(feed);
    if (!feed->pipe.open && !feed->waiting) {
        receiver->held -= sizeof *feed;
        free(feed);
    }
    mw_blob_destroy(arrival->blob);
    free(arrival);
    resume(receiver);
}

mw_status mw_receiver_pop(mw_receiver *receiver, mw_value **value, uint32_t *rank, bool *lost,
                          mw_error *err) {
    const mw_arrival *arrival = receiver->arrivals;
    mw_blob *blob = arrival->blob;
    *value = NULL;
    *rank = arrival->feed->rank;
    *lost = arrival->lost;
    mw_status status = blob ? mw_value_decode((mw_bytes){blob->data, blob->size},
                                              (mw_backing){.blob = blob}, value, err)
                            : MW_FAIL(err, arrival->code, "%s", arrival->message);
    remove_arrival(receiver);
    return status;
}

void mw_receiver_close(mw_receiver *receiver) {
    receiver->changed = NULL;
    shut(receiver);
    while (receiver->arrivals)
        remove_arrival(receiver);
    announce(receiver);
}

static mw_status take(mw_receiver *receiver, double timeout, mw_value **value, uint32_t *rank,
                      mw_error *err) {
    mw_client *client = receiver->client;
    bool lost;
    if (!receiver->arrivals && !mw_session_wait(client, can_take, receiver, mw_deadline(timeout)))
        return MW_FAIL(err, MW_TIMEOUT, "no value has come in %g seconds", timeout);
    if (receiver->arrivals)
        return mw_receiver_pop(receiver, value, rank, &lost, err);
    if (client->closed.code)
        return MW_FAIL(err, client->closed.code, "%s", client->closed.message);
    return MW_FAIL(err, MW_STOPPED, "the one-shot channel's value has been taken");
}

mw_status mw_receiver_take(mw_receiver *receiver, double timeout, mw_value **value, uint32_t *rank,
                           mw_error *err) {
    uint32_t sender = MW_NO_RANK;
    *value = NULL;
    mw_status status = receiver ? MW_OK : MW_FAIL(err, MW_INVALID_ARGUMENT, "the receiver is NULL");
    if (receiver) {
        mw_session_lock(receiver->client);
        status = take(receiver, timeout, value, &sender, err);
        mw_session_unlock(receiver->client);
    }
    if (rank)
        *rank = sender;
    return status;
}

mw_future *mw_receiver_ready(mw_receiver *receiver) {
    if (!receiver)
        return mw_future_create_failed(NULL,
                                       &(mw_error){MW_INVALID_ARGUMENT, "the receiver is NULL"});
    mw_session_lock(receiver->client);
    if (!receiver->ready)
        receiver->ready = mw_future_create(receiver->client, NULL);
    mw_future *ready = mw_future_retain(receiver->ready);
    announce(receiver);
    mw_session_unlock(receiver->client);
    return ready;
}

void mw_receiver_destroy(mw_receiver *receiver) {
    if (!receiver)
        return;
    mw_client *client = receiver->client;
    mw_session_lock(client);
    mw_receiver_close(receiver);
    mw_session_notify(client);
    mw_session_unlock(client);
    mw_session_release(client);
    free(receiver);
}

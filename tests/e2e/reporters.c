/* The class "reporter", which opens a handle for each value that it sends to a port, and polls its
 * own mesh. */
#include <milkweed/actor_client.h>

enum {
    HANDLES = 40,
    REPORTS_MAX = 100
};

typedef struct reporter {
    mw_future *poll;
    mw_port *withheld;
} reporter;

static char zeros[70 << 20];

static mw_status send_number(mw_port *port, int number, int size, mw_error *err) {
    return mw_port_send(port, err, "{number: i, padding: b}", number, zeros, (size_t)size);
}

static mw_status send_once(mw_client *client, const mw_value *reference, double patience,
                           int number, int size, mw_error *err) {
    mw_port *port;
    mw_client_set_patience(client, patience);
    MW_TRY(mw_port_open(client, reference, &port, err));
    mw_client_set_patience(client, 60);
    mw_status status = send_number(port, number, size, err);
    mw_port_destroy(port);
    return status;
}

static mw_status report(void *state, mw_message *message, mw_error *err) {
    (void)state;
    const mw_value *reference;
    int number, size;
    MW_TRY(mw_message_read(message, err, "[P, i, i]", &reference, &number, &size));
    return send_once(mw_message_get_client(message), reference, 60, number, size, err);
}

/* Replies with how many values of that size it took to fill the channel. */
static mw_status fill(void *state, mw_message *message, mw_error *err) {
    (void)state;
    const mw_value *reference;
    int size, count = 0;
    MW_TRY(mw_message_read(message, err, "[P, i]", &reference, &size));
    while (count < REPORTS_MAX) {
        mw_status status =
            send_once(mw_message_get_client(message), reference, 0.5, count, size, err);
        if (status == MW_MAILBOX_FULL)
            break;
        if (status != MW_TIMEOUT) /* which only says that the machine is busy */
            MW_TRY(status);
        count += status == MW_OK;
    }
    return mw_message_reply(message, err, "i", count);
}

/* Replies with how many handles, all opened at first, took a value before one had no room. */
static mw_status open_then_send(void *state, mw_message *message, mw_error *err) {
    (void)state;
    const mw_value *reference;
    mw_port *ports[HANDLES] = {0};
    int size, sent = 0;
    mw_client *client = mw_message_get_client(message);
    mw_status status = mw_message_read(message, err, "[P, i]", &reference, &size);
    mw_client_set_patience(client, 60);
    for (int i = 0; i < HANDLES && status == MW_OK; i++)
        status = mw_port_open(client, reference, &ports[i], err);
    mw_client_set_patience(client, 2);
    while (sent < HANDLES && status == MW_OK)
        sent += (status = send_number(ports[sent], sent, size, err)) == MW_OK;
    for (int i = 0; i < HANDLES; i++)
        mw_port_destroy(ports[i]);
    return status == MW_MAILBOX_FULL ? mw_message_reply(message, err, "i", sent) : status;
}

/* The member whose rank is the argument never answers. */
static mw_status vote(void *state, mw_message *message, mw_error *err) {
    int silent;
    MW_TRY(mw_message_read(message, err, "i", &silent));
    if (silent == (int)mw_actor_rank(mw_message_get_actor(message)))
        return mw_message_take_port(message, &((reporter *)state)->withheld, err);
    return mw_message_reply(message, err, "i", 1);
}

static mw_status poll_mesh(void *state, mw_message *message, mw_error *err) {
    (void)state;
    int reducer, replies = 0;
    MW_TRY(mw_message_read(message, err, "i", &reducer));
    mw_call_options options = {.size = sizeof options, .reducer = (mw_reducer)reducer};
    mw_future *call =
        mw_call_with(mw_actor_get_mesh(mw_message_get_actor(message)), "vote", &options, "i", -1);
    const mw_value *reply;
    uint32_t rank;
    mw_error cause;
    while (mw_future_next(call, 30, &rank, &reply, &cause) == MW_OK)
        replies++;
    mw_future_destroy(call);
    return MW_FAIL(err, cause.code, "after %d replies", replies);
}

static mw_status start_poll(void *state, mw_message *message, mw_error *err) {
    (void)err;
    ((reporter *)state)->poll =
        mw_call(mw_actor_get_mesh(mw_message_get_actor(message)), "vote", "i", 0);
    return MW_OK;
}

static mw_status has_own_reply(void *state, mw_message *message, mw_error *err) {
    const mw_value *reply;
    uint32_t rank;
    bool own = mw_future_next(((reporter *)state)->poll, 0, &rank, &reply, NULL) == MW_OK &&
               rank == mw_actor_rank(mw_message_get_actor(message));
    return mw_message_reply(message, err, "i", own);
}

static mw_status end_poll(void *state, mw_message *message, mw_error *err) {
    (void)message;
    return mw_future_wait(((reporter *)state)->poll, 0.01, err);
}

static void cleanup(void *state) {
    mw_future_destroy(((reporter *)state)->poll);
    mw_port_destroy(((reporter *)state)->withheld);
}

#define ANY(function) MW_ENDPOINT(function, "", "")
static const mw_endpoint endpoints[] = {ANY(report),        ANY(fill),      ANY(open_then_send),
                                        ANY(vote),          ANY(poll_mesh), ANY(start_poll),
                                        ANY(has_own_reply), ANY(end_poll),  {0}};
static const mw_class reporter_class = {"reporter", sizeof(reporter), NULL, cleanup,
                                        .endpoints = endpoints};

MW_MODULE(&reporter_class);

#include "tests/sim/client.h"

#include "api/convert.h"
#include "client/sdk/grpc_transport.h"
#include "client/sdk/lease.h"
#include "tests/sim/history.h"
#include "tests/sim/lane_transport.h"
#include "tests/sim/network.h"

#include <milkweed/events.h>
#include <stdlib.h>
#include <sys/param.h>

typedef struct seat {
    mw_client *client;
    struct connection *connection; /* the newest; NULL for an actor */
    unsigned number;
    bool stirred; /* the lease may have more to do without news */
} seat;

typedef struct connection {
    mw_transport base;
    seat *seat;
    sim_end *end; /* NULL once it has closed */
    mw_parcel *lent;
    bool writing;
    int64_t wake_at;
} connection;

static seat seats[USERS_MAX];

static bool write_batch(mw_transport *transport, mw_parcel *batch) {
    connection *self = (connection *)transport;
    self->writing = self->end != NULL;
    if (self->end)
        sim_end_send(self->end, batch);
    else
        mw_parcel_destroy(batch);
    return false;
}

static mw_transport_news take_end(connection *self, mw_error *cause) {
    bool cut = self->end->status.code == MW_OK;
    *cause = cut ? (mw_error){MW_UNAVAILABLE, "the connection was cut"} : self->end->status;
    sim_end_close(self->end, NULL);
    self->end = NULL;
    self->writing = false;
    return cut ? MW_TRANSPORT_CUT : MW_TRANSPORT_CLOSED;
}

/* It never waits, but notes how long the lease would have. */
static mw_transport_news next(mw_transport *transport, int64_t deadline, mw_bytes *batch,
                              mw_error *cause) {
    connection *self = (connection *)transport;
    bool readable = self->end && sim_end_due(self->end) <= sim_now();
    mw_parcel_destroy(self->lent);
    self->lent = NULL;
    self->wake_at = self->end ? MW_NEVER : deadline;
    self->seat->stirred = readable || self->writing;
    if (self->writing && (!readable || sim_one_in(2))) {
        self->writing = false;
        return MW_TRANSPORT_WRITTEN;
    }
    if (!readable)
        return MW_TRANSPORT_NOTHING;
    if (!(self->lent = sim_end_read(self->end)))
        return take_end(self, cause);
    *batch = (mw_bytes){self->lent->buffer.data, self->lent->buffer.size};
    return MW_TRANSPORT_BATCH;
}

static void wake(mw_transport *transport) {
    ((connection *)transport)->seat->stirred = true;
}

static void cancel(mw_transport *transport) {
    if (((connection *)transport)->end)
        sim_end_cut(((connection *)transport)->end);
}

static void destroy(mw_transport *transport) {
    connection *self = (connection *)transport;
    if (self->end)
        sim_end_close(self->end, NULL);
    mw_parcel_destroy(self->lent);
    free(self);
}

/* The configuration's version is the client's number. */
mw_status mw_grpc_transport_create(const mw_client_config *config, mw_transport **transport,
                                   mw_error *err) {
    connection *self = sim_allocate(sizeof *self);
    (void)err;
    *self = (connection){
        {write_batch, next, wake, cancel, destroy, NULL},
        &seats[config->credentials.version],
        sim_dial(NULL, &config->credentials.identity, SERVICE_PORT, "/milkweed.v1.Mesh/Link"),
        .wake_at = MW_NEVER};
    self->seat->connection = self;
    *transport = &self->base;
    return MW_OK;
}

static void on_failure(const mw_event *event, void *context) {
    sim_history_hear(((seat *)context)->number, event);
}

mw_client *sim_client_connect(unsigned number, const mw_identity *identity, double lease) {
    mw_client_config config = {.credentials = {.identity = *identity, .version = number}};
    mw_transport *transport;
    seat *self = &seats[number];
    *self = (seat){.number = number};
    MUST(mw_lease_create(&config, lease, &transport, &err));
    MUST(mw_session_create(transport, NULL, &self->client, &err));
    mw_client_set_patience(self->client, 0);
    mw_client_on_failure(self->client, on_failure, self);
    return self->client;
}

mw_client *sim_client_open(unsigned number, const mw_lane *channel, const mw_home *home) {
    seat *self = &seats[number];
    *self = (seat){.number = number};
    MUST(mw_session_create(sim_lane_transport_create(channel), home, &self->client, &err));
    mw_client_set_patience(self->client, 0);
    return self->client;
}

static int64_t news_due(const seat *self) {
    const connection *line = self->connection;
    if (!line)
        return sim_lane_transport_has_news(self->client->transport) ? 0 : MW_NEVER;
    if (self->stirred || line->writing)
        return 0;
    return line->end ? sim_end_due(line->end) : line->wake_at;
}

int64_t sim_client_due(unsigned number) {
    const seat *self = &seats[number];
    if (self->client->closed.code)
        return MW_NEVER;
    int64_t due = news_due(self);
    return self->client->expiring ? MIN(due, self->client->expiring->deadline) : due;
}

static bool has_driven(const mw_client *client, const void *waits) {
    return client->waits != *(const uint64_t *)waits;
}

void sim_client_drive(unsigned number) {
    mw_client *client = seats[number].client;
    uint64_t waits = client->waits;
    mw_session_lock(client);
    mw_session_wait(client, has_driven, &waits, MW_NEVER);
    mw_session_unlock(client);
    if (client->home || client->leased || !client->window)
        return;
    client->leased = true;
    mw_lease_begin(client->transport, client->link, client->run);
}

void sim_client_destroy(unsigned number) {
    mw_session_end(seats[number].client, &(mw_error){MW_CANCELLED, "the client was closed"});
    mw_session_release(seats[number].client);
    seats[number].client = NULL;
}

/* The SDK keeps only the first refusal of a cast, and the history needs each. */
static mw_status note_response(void *context, void *frame, mw_bytes data, mw_error *err) {
    const seat *self = context;
    const Pb__Response *response = frame;
    (void)data;
    if (response->cast && response->kind_case == PB__RESPONSE__KIND_ERROR) {
        mw_error_from_pb(response->error, err);
        sim_history_refuse(self->number, response->sequence, err);
    }
    if (response->acknowledged)
        sim_history_acknowledge(self->number, response->acknowledged);
    return MW_OK;
}

WRAPPER(mw_session_receive);
void __wrap_mw_session_receive(mw_client *client, mw_bytes batch) {
    seat *self = seats;
    while (self->client != client)
        self++;
    MUST(mw_batch_read(&pb__response__descriptor, batch, note_response, self, &err));
    __real_mw_session_receive(client, batch);
}

WRAPPER(mw_future_finish);
void __wrap_mw_future_finish(mw_future *future, mw_status status, const char *message) {
    CHECK(!future->done, "a future has ended twice");
    __real_mw_future_finish(future, status, message);
}

/* The client's two threads are never started, and its jobs run where they are posted. */
WRAPPER(mw_thread_start);
int __wrap_mw_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                           void *argument) {
    (void)name;
    (void)run;
    (void)argument;
    *thread = pthread_self();
    return 0;
}

WRAPPER(pthread_join);
int __wrap_pthread_join(pthread_t thread, void **result) {
    (void)thread;
    (void)result;
    return 0;
}

WRAPPER(mw_jobs_start);
int __wrap_mw_jobs_start(mw_jobs *jobs) {
    (void)jobs;
    return 0;
}

WRAPPER(mw_jobs_post);
bool __wrap_mw_jobs_post(mw_jobs *jobs, mw_job *job) {
    (void)jobs;
    job->run(job);
    return true;
}

WRAPPER(mw_jobs_end);
void __wrap_mw_jobs_end(mw_jobs *jobs) {
    (void)jobs;
}

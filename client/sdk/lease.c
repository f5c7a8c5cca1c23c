#include "client/sdk/lease.h"

#include "api/clock.h"
#include "api/ledger.h"
#include "api/status.h"
#include "client/sdk/grpc_transport.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#define FIRST_PAUSE (MW_SECOND / 50)
#define LONGEST_PAUSE (2 * MW_SECOND)

typedef struct lease {
    mw_transport base;
    mw_client_config config;
    double seconds;
    uint64_t secret;
    _Atomic uint64_t link, run;
    atomic_bool cancelled, ending, silenced;
    mw_transport *farewell; /* the connection on which it is being abandoned */

    /* The driver alone replaces the connection. One that has been cut can still be waited on and
     * woken. */
    pthread_rwlock_t replacing;
    mw_transport *connection;

    /* The driver's, while the link is not known to have been resumed. */
    int64_t give_up_at, dial_at, pause;
    mw_error cut;
    uint64_t new_run; /* of a service that waits for a replay, or 0 */

    pthread_mutex_t lock; /* of the rest. It is taken after `replacing` */
    mw_ledger ledger;
    bool down;     /* the connection has been cut */
    bool busy;     /* it has a write in flight */
    bool greeted;  /* it has had the lease */
    bool told_end; /* and word of its end */
    bool owed;     /* the session waits for its batch to be written */
} lease;

static mw_batch_head greeting(const lease *self) {
    return (mw_batch_head){.link = self->link,
                           .secret = self->secret,
                           .run = self->run,
                           .lease_ms = (uint64_t)(self->seconds * 1000) + 1};
}

static mw_parcel *next_parcel(lease *self) {
    mw_batch_head head = self->greeted ? (mw_batch_head){0} : greeting(self);
    if (self->greeted && (!self->ending || self->told_end))
        return self->told_end ? NULL : mw_ledger_write(&self->ledger);
    head.received = self->ledger.received;
    self->told_end = head.ends = self->ending;
    self->greeted = true;
    mw_parcel *parcel = mw_batch_head_create_parcel(&head);
    self->ledger.outbox.failed |= !parcel;
    return parcel;
}

/* Starts a write, if there is one to make and the connection can take it. */
static void pump(lease *self) {
    pthread_rwlock_rdlock(&self->replacing);
    pthread_mutex_lock(&self->lock);
    mw_parcel *parcel = self->down || self->busy ? NULL : next_parcel(self);
    bool failed = self->ledger.outbox.failed;
    self->busy |= parcel != NULL;
    pthread_mutex_unlock(&self->lock);
    if (parcel)
        self->connection->write(self->connection, parcel);
    pthread_rwlock_unlock(&self->replacing);
    if (failed)
        self->base.cancel(&self->base);
}

static bool write_batch(mw_transport *transport, mw_parcel *batch) {
    lease *self = (lease *)transport;
    pthread_mutex_lock(&self->lock);
    mw_outbox_add_parcel(&self->ledger.outbox, batch);
    self->owed = true;
    pthread_mutex_unlock(&self->lock);
    pump(self);
    return false;
}

static mw_transport_news on_written(lease *self) {
    pthread_mutex_lock(&self->lock);
    bool paid = self->owed && !mw_ledger_has_unwritten(&self->ledger);
    self->owed &= !paid;
    self->busy = false;
    pthread_mutex_unlock(&self->lock);
    pump(self);
    return paid ? MW_TRANSPORT_WRITTEN : MW_TRANSPORT_NOTHING;
}

static mw_transport_news on_batch(lease *self, mw_bytes batch, mw_error *cause) {
    mw_batch_head head;
    bool is_new = false;
    if (!mw_batch_head_read(batch, &head)) {
        mw_error_set(cause, MW_PROTOCOL_ERROR, "the service sent a malformed batch");
        return MW_TRANSPORT_CLOSED;
    }
    if (head.run) {
        self->new_run = head.run;
        return MW_TRANSPORT_RESTARTED;
    }
    /* Every connection starts with a welcome, which has no head. */
    if (head.has_received)
        self->give_up_at = 0;
    pthread_mutex_lock(&self->lock);
    mw_status status = mw_ledger_read(&self->ledger, &head, batch.size, &is_new, cause);
    bool stirred = mw_ledger_wants_to_write(&self->ledger);
    pthread_mutex_unlock(&self->lock);
    if (stirred)
        pump(self);
    return status != MW_OK ? MW_TRANSPORT_CLOSED
           : is_new        ? MW_TRANSPORT_BATCH
                           : MW_TRANSPORT_NOTHING;
}

static mw_transport_news on_closed(lease *self, mw_error *cause) {
    while (self->silenced)
        pause();
    if (self->ending)
        mw_error_set(cause, MW_CANCELLED, "the client was closed");
    return MW_TRANSPORT_CLOSED;
}

static mw_transport_news on_cut(lease *self, mw_error *cause) {
    int64_t now = mw_now();
    if (!self->link || self->cancelled || self->ending)
        return on_closed(self, cause);
    if (!self->give_up_at) {
        self->give_up_at = mw_deadline(self->seconds);
        self->pause = 0;
    } else if (now >= self->give_up_at) {
        mw_error_set(cause, MW_UNAVAILABLE,
                     "it could not be reached again within the lease of %g seconds: %s",
                     self->seconds, cause->message);
        return on_closed(self, cause);
    }
    self->dial_at = now + self->pause < self->give_up_at ? now + self->pause : self->give_up_at;
    self->pause = !self->pause                      ? FIRST_PAUSE
                  : self->pause < LONGEST_PAUSE / 2 ? 2 * self->pause
                                                    : LONGEST_PAUSE;
    self->cut = *cause;
    pthread_mutex_lock(&self->lock);
    self->down = true;
    pthread_mutex_unlock(&self->lock);
    return MW_TRANSPORT_NOTHING;
}

static mw_transport_news dial(lease *self, mw_error *cause) {
    mw_transport *old = self->connection;
    mw_transport *fresh;
    if (mw_grpc_transport_create(&self->config, &fresh, cause) != MW_OK)
        return on_cut(self, cause);
    pthread_rwlock_wrlock(&self->replacing);
    self->connection = fresh;
    pthread_mutex_lock(&self->lock);
    self->down = self->busy = self->greeted = self->told_end = false;
    mw_ledger_rewind(&self->ledger);
    pthread_mutex_unlock(&self->lock);
    pthread_rwlock_unlock(&self->replacing);
    old->destroy(old);
    if (self->cancelled)
        fresh->cancel(fresh);
    pump(self);
    return MW_TRANSPORT_NOTHING;
}

static mw_transport_news wait_to_dial(lease *self, int64_t deadline, mw_error *cause) {
    if (self->cancelled || self->ending) {
        *cause = self->cut;
        return on_closed(self, cause);
    }
    if (mw_now() >= self->dial_at)
        return dial(self, cause);
    self->connection->next(self->connection, deadline < self->dial_at ? deadline : self->dial_at,
                           &(mw_bytes){0}, cause);
    return MW_TRANSPORT_NOTHING;
}

static mw_transport_news next(mw_transport *transport, int64_t deadline, mw_bytes *batch,
                              mw_error *cause) {
    lease *self = (lease *)transport;
    if (self->new_run)
        return MW_TRANSPORT_RESTARTED;
    if (self->down)
        return wait_to_dial(self, deadline, cause);
    switch (self->connection->next(self->connection, deadline, batch, cause)) {
    case MW_TRANSPORT_WRITTEN:
        return on_written(self);
    case MW_TRANSPORT_BATCH:
        return on_batch(self, *batch, cause);
    case MW_TRANSPORT_CUT:
        return on_cut(self, cause);
    case MW_TRANSPORT_CLOSED:
        return on_closed(self, cause);
    default:
        return MW_TRANSPORT_NOTHING;
    }
}

static bool recall(mw_transport *transport, bool expected, mw_outbox *batches) {
    lease *self = (lease *)transport;
    pthread_mutex_lock(&self->lock);
    bool whole = self->owed || !expected;
    if (whole) {
        mw_ledger_recall(&self->ledger, batches);
        self->owed = false;
        self->down = true;
        self->run = self->new_run;
        self->new_run = 0;
        self->dial_at = 0;
    }
    pthread_mutex_unlock(&self->lock);
    return whole;
}

static void wake(mw_transport *transport) {
    lease *self = (lease *)transport;
    pthread_rwlock_rdlock(&self->replacing);
    self->connection->wake(self->connection);
    pthread_rwlock_unlock(&self->replacing);
}

static void cancel(mw_transport *transport) {
    lease *self = (lease *)transport;
    self->cancelled = true;
    pthread_rwlock_rdlock(&self->replacing);
    self->connection->cancel(self->connection);
    self->connection->wake(self->connection);
    pthread_rwlock_unlock(&self->replacing);
}

static void destroy(mw_transport *transport) {
    lease *self = (lease *)transport;
    self->connection->destroy(self->connection);
    mw_ledger_clear(&self->ledger);
    mw_client_config_clear(&self->config);
    pthread_rwlock_destroy(&self->replacing);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

mw_status mw_lease_create(mw_client_config *config, double seconds, mw_transport **transport,
                          mw_error *err) {
    uint64_t secret;
    mw_transport *connection;
    if (getrandom(&secret, sizeof secret, 0) != sizeof secret)
        return MW_FAIL_ERRNO(err, "cannot draw the link's secret");
    MW_TRY(mw_grpc_transport_create(config, &connection, err));
    lease *self = malloc(sizeof *self);
    if (!self) {
        connection->destroy(connection);
        return MW_FAIL_MEMORY(err);
    }
    *self = (lease){{write_batch, next, wake, cancel, destroy, recall},
                    *config,
                    seconds,
                    secret | 1,
                    .replacing = PTHREAD_RWLOCK_INITIALIZER,
                    .connection = connection,
                    .lock = PTHREAD_MUTEX_INITIALIZER};
    *config = (mw_client_config){0};
    pump(self);
    *transport = &self->base;
    return MW_OK;
}

void mw_lease_begin(mw_transport *transport, uint64_t link, uint64_t run) {
    ((lease *)transport)->run = run;
    ((lease *)transport)->link = link;
}

void mw_lease_end(mw_transport *transport) {
    lease *self = (lease *)transport;
    self->ending = true;
    pump(self);
    wake(transport);
}

void mw_lease_abandon(mw_transport *transport, bool silently) {
    lease *self = (lease *)transport;
    mw_batch_head head = greeting(self);
    head.ends = true;
    self->silenced = silently;
    self->ending = true;
    mw_parcel *parcel = mw_batch_head_create_parcel(&head);
    if (parcel && mw_grpc_transport_create(&self->config, &self->farewell, NULL) == MW_OK)
        self->farewell->write(self->farewell, parcel);
    else
        mw_parcel_destroy(parcel);
}

void mw_lease_await_abandonment(mw_transport *transport, int64_t deadline) {
    lease *self = (lease *)transport;
    mw_transport *connection = self->farewell;
    mw_error cause;
    while (connection && mw_now() < deadline &&
           connection->next(connection, deadline, &(mw_bytes){0}, &cause) < MW_TRANSPORT_CLOSED)
        continue;
    if (connection)
        connection->destroy(connection);
    self->farewell = NULL;
}

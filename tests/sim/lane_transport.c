#include "tests/sim/lane_transport.h"

#include "server/channel/batches.h"
#include "tests/sim/world.h"

#include <stdlib.h>

typedef struct lane_transport {
    mw_transport base;
    mw_lane lane;
    mw_vector batch;
    bool lent;
} lane_transport;

static bool write_batch(mw_transport *transport, mw_parcel *batch) {
    CHECK(mw_lane_write_batch(&((lane_transport *)transport)->lane, &batch->buffer, &(size_t){0}),
          "the way to the agent is never full");
    mw_parcel_destroy(batch);
    return true;
}

static mw_transport_news next(mw_transport *transport, int64_t deadline, mw_bytes *batch,
                              mw_error *cause) {
    lane_transport *self = (lane_transport *)transport;
    (void)deadline;
    (void)cause;
    if (self->lent)
        self->batch.size = 0;
    mw_peek found = mw_lane_read_batch(&self->lane, &self->batch);
    CHECK(found != MW_PEEK_CORRUPT, "the agent has sent an actor a malformed batch");
    self->lent = found == MW_PEEK_RECORD;
    *batch = (mw_bytes){self->batch.data, self->batch.size};
    return self->lent ? MW_TRANSPORT_BATCH : MW_TRANSPORT_NOTHING;
}

static void do_nothing(mw_transport *transport) {
    (void)transport;
}

static void destroy(mw_transport *transport) {
    mw_vector_clear(&((lane_transport *)transport)->batch);
    free(transport);
}

mw_transport *sim_lane_transport_create(const mw_lane *channel) {
    lane_transport *self = sim_allocate(sizeof *self);
    self->base = (mw_transport){write_batch, next, do_nothing, do_nothing, destroy, NULL};
    mw_lane_open_other(channel, MW_LANE_LINK, &self->lane);
    return &self->base;
}

bool sim_lane_transport_has_news(mw_transport *transport) {
    return mw_lane_peek(&((lane_transport *)transport)->lane, &(mw_record){0}) == MW_PEEK_RECORD;
}

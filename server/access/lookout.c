#include "server/access/lookout.h"

#include "api/decode.h"

#include <milkweed/v1/admin.pb-c.h>
#include <stdlib.h>
#include <string.h>

#define PAUSE_MS 2000

static void hang_up(mw_lookout *self) {
    mw_stream_finish(self->stream, NULL);
    if (self->channel)
        grpc_channel_destroy(self->channel);
    self->stream = NULL;
    self->channel = NULL;
}

static void retry(mw_lookout *self) {
    hang_up(self);
    mw_loop_schedule(self->loop, &self->dial, PAUSE_MS);
}

static void on_closed(void *context, const mw_error *cause) {
    (void)cause;
    ((mw_lookout *)context)->stream = NULL;
    retry(context);
}

static void on_list(void *context, mw_bytes message) {
    mw_lookout *self = context;
    mw_arena arena;
    Pb__WatchResponse *list;
    char *revoked =
        mw_decode(&pb__watch_response__descriptor, message, &arena, &list, NULL) == MW_OK
            ? strdup(list->credentials)
            : NULL;
    mw_arena_clear(&arena);
    if (!revoked) {
        retry(self);
        return;
    }
    free(self->revoked);
    self->credentials->revoked = self->revoked = revoked;
    self->credentials->version++;
}

static void dial(void *context) {
    static const mw_stream_handler handler = {.message = on_list, .closed = on_closed};
    mw_lookout *self = context;
    const mw_credentials *own = self->credentials;
    Pb__WatchRequest request = PB__WATCH_REQUEST__INIT;
    self->channel = mw_grpc_channel_create(
        &(mw_grpc_dialing){self->address, NULL, own->ca, own->certificate, own->key, false});
    self->stream = mw_stream_dial(self->loop, self->channel, "/milkweed.v1.Revocations/Watch");
    if (!self->stream) {
        retry(self);
        return;
    }
    mw_stream_start(self->stream, &handler, self);
    mw_stream_send_message(self->stream, &request.base);
}

void mw_lookout_start(mw_lookout *self, mw_loop *loop, const mw_address *service,
                      mw_credentials *credentials) {
    if (self->loop)
        return;
    *self = (mw_lookout){
        .loop = loop, .credentials = credentials, .dial = {.run = dial, .context = self}};
    mw_address_format(service, self->address);
    mw_loop_defer(loop, &self->dial);
}

void mw_lookout_clear(mw_lookout *self) {
    hang_up(self);
    mw_task_cancel(&self->dial);
    if (self->credentials)
        self->credentials->revoked = NULL;
    free(self->revoked);
    *self = (mw_lookout){0};
}

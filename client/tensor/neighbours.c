/* What shares the engines' procs: modules of functions, and actors that are lent tensors. A
 * controller's context is here the mesh that remote.c gave it. */
#include "api/status.h"
#include "client/sdk/call.h"
#include "client/tensor/invoke.h"

#include <sys/random.h>

/* They have nothing to finish, but missing their grace would kill the engines' procs. */
#define LOADERS_GRACE_SECONDS 600

/* The barrier lets what has been sent find the functions that it was sent for. */
mw_status mw_engines_load(mw_engines *engines, const char *module, mw_error *err) {
    mw_spawn_options options = {.size = sizeof options, .module = module};
    mw_mesh *members;
    mw_mesh *loaders = NULL;
    if (!engines || !module)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it needs engines and a module");
    MW_TRY(mw_mesh_create_view(engines->controller->context, &engines->shape, &members, err));
    mw_status status = mw_await(mw_barrier(members), err);
    if (status == MW_OK)
        status = mw_await_mesh(mw_spawn_actors(members, "functions", &options), &loaders, err);
    if (status == MW_OK)
        status = mw_await(mw_stop(loaders, LOADERS_GRACE_SECONDS), err);
    mw_mesh_destroy(loaders);
    mw_mesh_destroy(members);
    return status;
}

typedef struct lending {
    mw_invoking invoking; /* first, so that it stands for the lending */
    const mw_mesh *actors;
    Pb__ActorCall wire;
    mw_future *replies;
} lending;

static uint32_t proc_of(const mw_mesh *whole, const mw_shape *view, uint32_t index) {
    return mw_region_rank(&whole->proc_ranks, mw_region_rank(&view->region, index));
}

static mw_status check_neighbours(const mw_engines *engines, const mw_mesh *actors, mw_error *err) {
    const mw_mesh *own = ((const mw_mesh *)engines->controller->context)->whole;
    uint32_t count = mw_shape_count(&engines->shape);
    bool same = actors->whole->procs == own->procs && actors->whole->id != own->id &&
                mw_shape_count(&actors->shape) == count;
    for (uint32_t i = 0; same && i < count; i++)
        same = proc_of(actors->whole, &actors->shape, i) == proc_of(own, &engines->shape, i);
    return same ? MW_OK
                : MW_FAIL(err, MW_WRONG_MESH,
                          "the actors are not on the procs of the scope's engines, member for "
                          "member: spawn them there, or use a feed or a fetch");
}

static mw_future *call(const lending *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    mw_future *future =
        mw_call_start_with_ticket(self->actors, self->invoking.options.name, &(mw_call_options){0},
                                  self->wire.ticket, format, arguments);
    va_end(arguments);
    return future;
}

/* The message goes first, so that no engine waits for one that was refused. */
static mw_status send_message(mw_invoking *invoking, const mw_value *argument, mw_error *err) {
    lending *self = (lending *)invoking;
    if (!self->actors)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the mesh is NULL");
    if (invoking->scope->recording)
        return MW_FAIL(err, MW_UNSUPPORTED, "it cannot be part of a recording");
    MW_TRY(check_neighbours(invoking->scope->engines, self->actors, err));
    if (getrandom(&self->wire.ticket, sizeof self->wire.ticket, 0) != sizeof self->wire.ticket)
        return MW_FAIL_ERRNO(err, "cannot draw a ticket");
    self->wire.ticket |= 1;
    self->wire.mesh = self->actors->whole->id;
    self->wire.awaited = invoking->options.replies != NULL;
    self->replies = call(self, "v", argument);
    if (!self->replies || mw_future_done(self->replies))
        return mw_future_wait(self->replies, 0, err);
    return MW_OK;
}

mw_tensor *mw_scope_invoke_actors(mw_scope *scope, const mw_mesh *actors,
                                  const mw_invoke_options *options) {
    lending self = {.actors = actors, .wire = PB__ACTOR_CALL__INIT};
    mw_error refusal;
    mw_invoking_start(&self.invoking, scope, options);
    self.invoking.send_argument = send_message;
    self.invoking.actor = &self.wire;
    mw_tensor *first = mw_invoking_finish(&self.invoking);
    mw_future **wanted = self.invoking.options.replies;
    if (mw_tensor_describe(first, NULL, &refusal) != MW_OK) {
        mw_future_cancel(self.replies);
        mw_future_destroy(self.replies);
        self.replies = mw_future_create_failed(actors ? actors->whole->client : NULL, &refusal);
    }
    if (wanted)
        *wanted = self.replies;
    else
        mw_future_destroy(self.replies);
    return first;
}

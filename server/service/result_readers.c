/* Fetching and listing kept results. */
#include "api/clock.h"
#include "api/convert.h"
#include "api/limits.h"
#include "api/status.h"
#include "server/service/state.h"

#include <stdlib.h>

#define BACKLOG_MAX MW_MIB

typedef struct mw_result_reader {
    mw_result *result;
    mw_request *request; /* a list of at most one */
    mw_task step;
    bool begun;
    const mw_result_page *page; /* the next to send, once it has begun */
    struct mw_result_reader *prev, *next;
} mw_result_reader;

Pb__ResultInfo *mw_result_describe(mw_result *result, mw_result_description *room) {
    Pb__ResultInfo *info = &room->info;
    int64_t left = result->expiry ? result->expiry - mw_now() : result->lifetime * MW_SECOND;
    pb__result_info__init(info);
    info->name = result->name;
    info->mesh = result->mesh;
    info->mesh_name = result->mesh_name;
    info->shape = mw_shape_to_pb(&result->shape, &room->shape);
    info->n_shape = mw_shape_dims(&result->shape);
    info->slice = mw_shape_to_pb(&result->slice, &room->slice);
    info->n_slice = mw_shape_dims(&result->slice);
    room->region = mw_region_to_pb(&result->slice.region);
    info->region = &room->region;
    info->endpoint = result->endpoint;
    info->reducer = result->reducer;
    info->ended = result->ended;
    info->bytes = result->bytes;
    info->seconds_left = left > 0 ? (uint32_t)((left + MW_SECOND - 1) / MW_SECOND) : 0;
    return info;
}

static void destroy(mw_result_reader *self) {
    mw_task_cancel(&self->step);
    DL_DELETE(self->result->readers, self);
    free(self);
}

static mw_status send_page(mw_request *request, const mw_result_page *page, mw_error *err) {
    mw_arena arena;
    Pb__FetchResponse *response;
    mw_status status = mw_decode(&pb__fetch_response__descriptor,
                                 (mw_bytes){page->bytes, page->size}, &arena, &response, err);
    if (status == MW_OK)
        mw_request_respond(request, PB__RESPONSE__KIND_FETCH, response, !page->next);
    mw_arena_clear(&arena);
    return status;
}

/* Of a result that has ended. */
static mw_status send_some(mw_result_reader *self, mw_error *err) {
    mw_result *result = self->result;
    if (result->failure.code)
        return MW_FAIL(err, result->failure.code, "%s", result->failure.message);
    if (!self->begun) {
        mw_result_description room;
        Pb__FetchResponse first = PB__FETCH_RESPONSE__INIT;
        first.result = mw_result_describe(result, &room);
        mw_request_respond(self->request, PB__RESPONSE__KIND_FETCH, &first, !result->pages);
        self->begun = true;
        self->page = result->pages;
    }
    for (; self->page && mw_caller_has_room(self->request->caller, BACKLOG_MAX, &self->step);
         self->page = self->page->next)
        MW_TRY(send_page(self->request, self->page, err));
    return MW_OK;
}

static void step(void *context) {
    mw_result_reader *self = context;
    mw_error err;
    if (self->request && !self->result->ended)
        return;
    if (self->request && send_some(self, &err) != MW_OK)
        mw_requests_fail(&self->request, &err);
    if (self->request && self->page)
        return;
    if (self->request)
        mw_request_close(self->request);
    destroy(self);
}

void mw_result_wake_readers(const mw_result *result) {
    for (mw_result_reader *reader = result->readers; reader; reader = reader->next)
        mw_loop_defer(result->caller.router->loop, &reader->step);
}

void mw_result_fail_readers(mw_result *result, const mw_error *cause) {
    for (mw_result_reader *reader = result->readers, *next; reader; reader = next) {
        next = reader->next;
        mw_requests_fail(&reader->request, cause);
        destroy(reader);
    }
}

mw_status mw_results_handle_fetch(mw_request *request, void *message, mw_error *err) {
    const Pb__FetchRequest *fetch = message;
    mw_result *result;
    if (fetch->what_case != PB__FETCH_REQUEST__WHAT_RESULT)
        return mw_handle_fetch(request, message, err);
    MW_TRY(mw_result_find(request->caller, fetch->result, &result, err));
    mw_result_reader *self = malloc(sizeof *self);
    if (!self)
        return MW_FAIL_MEMORY(err);
    *self = (mw_result_reader){.result = result, .step = {.run = step, .context = self}};
    DL_APPEND(result->readers, self);
    mw_loop_defer(request->caller->router->loop, &self->step);
    MW_TRY(mw_request_wait(request, &self->request, err));
    request->feeder = &self->step;
    return MW_OK;
}

mw_status mw_handle_list_results(mw_request *request, void *message, mw_error *err) {
    (void)message;
    const mw_results *results = &mw_tenant_of(request->caller)->results;
    mw_result_description *rooms =
        calloc(results->count + 1, sizeof *rooms + sizeof(Pb__ResultInfo *));
    if (!rooms)
        return MW_FAIL_MEMORY(err);
    Pb__ListResultsResponse response = PB__LIST_RESULTS_RESPONSE__INIT;
    response.results = (Pb__ResultInfo **)(rooms + results->count);
    for (mw_result *result = results->list; result; result = result->next, response.n_results++)
        response.results[response.n_results] =
            mw_result_describe(result, &rooms[response.n_results]);
    mw_request_respond(request, PB__RESPONSE__KIND_LIST_RESULTS, &response, true);
    free(rooms);
    return MW_OK;
}

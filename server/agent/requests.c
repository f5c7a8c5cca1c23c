/* What becomes of an actor's requests. Messages and pipes are routed here, once the route is known.
 * The rest go to the service. */
#include "api/status.h"
#include "server/agent/descriptors.h"
#include "server/agent/link.h"

#include <sys/socket.h>

/* The mesh whose route the request needs, or 0. */
static uint64_t mesh_of(const mw_agent *agent, const Pb__Request *request) {
    const Pb__Target *target = NULL;
    if (request->kind_case == PB__REQUEST__KIND_PIPE &&
        request->pipe->kind_case == PB__PIPE__KIND_DIAL) {
        const Pb__Address *to = request->pipe->dial->address;
        return to && !to->link && !mw_share_find_actor(mw_share_find(agent, to->mesh), to->rank)
                   ? to->mesh
                   : 0;
    }
    if (request->kind_case == PB__REQUEST__KIND_CALL)
        target = request->call->target;
    else if (request->kind_case == PB__REQUEST__KIND_CAST)
        target = request->cast->target;
    else if (request->kind_case == PB__REQUEST__KIND_FETCH)
        target = request->fetch->target;
    return target && target->mesh_case == PB__TARGET__MESH_ID ? target->id : 0;
}

/* A message waits for its mesh to start, unless the mesh is waiting for the sender's own init. */
static bool waits_for_start(const mw_actor_link *link, const Pb__Request *request,
                            const mw_route *route) {
    bool own_init = route->id == link->mesh && link->actor && !link->actor->ready;
    return route->state == PB__MESH_STATE__MESH_STATE_STARTING && !own_init &&
           request->kind_case != PB__REQUEST__KIND_PIPE && !mw_link_is_out_of_patience(link);
}

static void wait_if_need_be(mw_actor_link *link, mw_hold *hold, const Pb__Request *request) {
    uint64_t mesh = mesh_of(link->agent, request);
    const mw_route *route = mesh ? mw_route_find(&link->agent->router, mesh) : NULL;
    if (route && waits_for_start(link, request, route))
        hold->route = mesh;
    if (route || hold->waited_for == request->sequence)
        return;
    if (mesh) {
        hold->route = mesh;
        hold->waited_for = request->sequence;
        mw_routes_ask(link->agent, mesh);
    } else if (request->kind_case == PB__REQUEST__KIND_STOP) {
        /* It goes by another way than the messages, and must not overtake them. */
        hold->waited_for = hold->ack = request->sequence;
        mw_sender_confirm(link->caller.link, request->sequence);
    }
}

/* The proc has put a descriptor on its socket for the other end of a pipe. That end does without it
 * if anything goes wrong here. */
static void pass_descriptors(const mw_actor_link *link) {
    const mw_router *router = &link->agent->router;
    mw_pipe_key key;
    int fd;
    for (int budget = 64; budget > 0 && link->actor; budget--) {
        ssize_t size = mw_descriptor_receive(link->actor->proc->socket, &key, sizeof key, &fd);
        if (size <= 0)
            return;
        const mw_sender *opener = size == sizeof key && mw_pipes_get_end(router, key, true)
                                      ? mw_sender_find(router, key.opener)
                                      : NULL;
        const mw_hosted *actor = opener ? ((mw_actor_link *)opener->link)->actor : NULL;
        if (actor && mw_descriptor_is_memory(fd) &&
            strcmp(opener->tenant, link->caller.identity.tenant) == 0)
            (void)mw_packet_send(actor->proc->socket, &key, sizeof key, &fd, 1, MSG_DONTWAIT);
        mw_descriptor_discard(fd);
    }
}

mw_status mw_requests_retry(void *context, void *frame, mw_bytes data, mw_error *err) {
    mw_actor_link *link = context;
    const Pb__Request *request = frame;
    mw_hold *hold = request->kind_case == PB__REQUEST__KIND_PIPE ? &link->pipes : &link->others;
    if (!mw_hold_is_waiting(hold) && !hold->requests.first)
        wait_if_need_be(link, hold, request);
    if (!mw_hold_is_waiting(hold) && !hold->requests.first) {
        mw_link_run(&link->caller, request, data);
        return MW_OK;
    }
    mw_outbox_add_frame(&hold->requests, &request->base, data);
    return hold->requests.failed ? MW_FAIL_MEMORY(err) : MW_OK;
}

mw_status mw_requests_take(void *context, void *frame, mw_bytes data, mw_error *err) {
    mw_actor_link *link = context;
    const Pb__Request *request = frame;
    /* A lane is never cut, so nothing is sent twice. */
    if (request->sequence != ++link->received)
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "request %llu came where %llu was due",
                       (unsigned long long)request->sequence, (unsigned long long)link->received);
    if (request->kind_case == PB__REQUEST__KIND_PIPE &&
        request->pipe->kind_case == PB__PIPE__KIND_ACCEPT && request->pipe->accept->sharing)
        pass_descriptors(link);
    return mw_requests_retry(link, frame, data, err);
}

void mw_requests_forward(mw_actor_link *link, Pb__Forwarded news, mw_bytes request) {
    news.link = link->caller.link->id;
    news.mesh = link->mesh;
    Pb__Report report = PB__REPORT__INIT;
    report.kind_case = PB__REPORT__KIND_FORWARD;
    report.forward = &news;
    link->forwarded = true;
    mw_agent_report(link->agent, &report, request);
}

static mw_status forward(mw_actor_link *link, const Pb__Request *request, mw_error *err) {
    /* A larger one would end the agent's own stream. */
    if (protobuf_c_message_get_packed_size(&request->base) > MW_WHOLE_MAX + MW_MIB)
        return MW_FAIL(err, MW_TOO_LARGE, "an actor's request to the service is at most 17 MiB");
    mw_vector encoded = {0};
    mw_encode(&encoded, &request->base);
    if (encoded.failed)
        return MW_FAIL_MEMORY(err);
    Pb__Forwarded news = PB__FORWARDED__INIT;
    news.news_case = PB__FORWARDED__NEWS_SEQUENCE;
    news.sequence = link->last_forwarded = request->sequence;
    mw_requests_forward(link, news, (mw_bytes){encoded.data, encoded.size});
    mw_vector_clear(&encoded);
    return MW_OK;
}

static mw_status dispatch(mw_request *request, void *message, mw_error *err) {
    Pb__Request *frame = message;
    switch (frame->kind_case) {
    case PB__REQUEST__KIND_CALL:
        if (!*frame->call->keep)
            return mw_handle_call(request, frame->call, err);
        mw_error_set(err, MW_UNSUPPORTED,
                     "the call was not sent: an actor's calls do not pass through the service, so "
                     "only a client's results can be kept");
        return mw_refuse_call(request, frame->call, err);
    case PB__REQUEST__KIND_CAST:
        return mw_handle_cast(request, frame->cast, err);
    case PB__REQUEST__KIND_CHUNK:
        return mw_handle_chunk(request, frame->chunk, err);
    case PB__REQUEST__KIND_PIPE:
        return mw_handle_pipe(request, frame->pipe, err);
    case PB__REQUEST__KIND_FETCH:
        if (frame->fetch->what_case == PB__FETCH_REQUEST__WHAT_TENSOR)
            return mw_handle_fetch(request, frame->fetch, err);
        break;
    case PB__REQUEST__KIND_CANCEL:
        if (mw_request_find(request->sender, frame->cancel->request))
            return mw_handle_cancel(request, frame->cancel, err);
        break;
    default:
        break;
    }
    return forward((mw_actor_link *)request->caller, frame, err);
}

static mw_status find_named(const mw_caller *caller, const char *name, mw_route **mesh,
                            mw_error *err) {
    (void)caller;
    (void)mesh;
    return MW_FAIL(err, MW_UNSUPPORTED, "an actor must address \"%.80s\" by its id", name);
}

static void link_ended(const mw_sender *sender) {
    mw_actor_link *link = (mw_actor_link *)sender->link;
    Pb__Forwarded news = PB__FORWARDED__INIT;
    news.news_case = PB__FORWARDED__NEWS_ENDED;
    news.ended = true;
    if (link->forwarded)
        mw_requests_forward(link, news, (mw_bytes){0});
}

static mw_status locate(mw_router *router, const Pb__Dial *dial, mw_pipe_end **end, mw_error *err) {
    mw_agent *agent = (mw_agent *)router;
    const Pb__Address *to = dial->address;
    if (to->link) {
        *end = &agent->service.pipes;
        return MW_OK;
    }
    const mw_hosted *actor = mw_share_find_actor(mw_share_find(agent, to->mesh), to->rank);
    if (actor && actor->fault.code && strcmp(actor->share->tenant, dial->tenant) == 0)
        return MW_FAIL(err, actor->fault.code, "%s", mw_fault_to_pb(&actor->fault, agent).message);
    if (actor)
        return mw_pipes_locate_link(actor->link ? actor->link->caller.link : NULL, dial->tenant,
                                    end, err);
    MW_TRY(mw_pipes_locate_host(router, dial, end, err));
    /* The route says that it is here, but it has gone. */
    if (strcmp(((const mw_hop *)(*end)->context)->name, agent->name) == 0)
        return mw_pipes_locate_link(NULL, dial->tenant, end, err);
    return MW_OK;
}

const mw_router_policy mw_agent_policy = {dispatch, find_named, link_ended, locate};

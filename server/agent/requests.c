/* What becomes of an actor's requests. Messages and pipes are routed here, once the route is known.
 * The rest go to the service. */
#include "api/status.h"
#include "server/agent/link.h"

#include <sys/socket.h>
#include <unistd.h>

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
           request->kind_case != PB__REQUEST__KIND_PIPE;
}

static void pause_if_need_be(mw_actor_link *link, const Pb__Request *request) {
    uint64_t mesh = mesh_of(link->agent, request);
    const mw_route *route = mesh ? mw_route_find(&link->agent->router, mesh) : NULL;
    if (route && waits_for_start(link, request, route))
        link->awaited_route = mesh;
    if (route || link->waited_for == request->sequence)
        return;
    if (mesh) {
        Pb__Report report = PB__REPORT__INIT;
        report.kind_case = PB__REPORT__KIND_WANT_ROUTE;
        report.want_route = link->awaited_route = mesh;
        link->waited_for = request->sequence;
        mw_agent_report(link->agent, &report, (mw_bytes){0});
    } else if (request->kind_case == PB__REQUEST__KIND_STOP &&
               request->sequence == link->caller.link->sequence + 1) {
        /* It goes by another way than the messages, and must not overtake them. */
        link->waited_for = link->awaited_ack = request->sequence;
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
        ssize_t size =
            mw_packet_receive(link->actor->proc->socket, &key, sizeof key, &fd, 1, MSG_DONTWAIT);
        if (size <= 0)
            return;
        const mw_sender *opener = size == sizeof key && mw_pipes_get_end(router, key, true)
                                      ? mw_sender_find(router, key.opener)
                                      : NULL;
        const mw_hosted *actor = opener ? ((mw_actor_link *)opener->link)->actor : NULL;
        if (fd >= 0 && actor && strcmp(opener->tenant, link->caller.identity.tenant) == 0)
            (void)mw_packet_send(actor->proc->socket, &key, sizeof key, &fd, 1, MSG_DONTWAIT);
        if (fd >= 0)
            close(fd);
    }
}

mw_status mw_requests_take(void *context, void *frame, mw_bytes data, mw_error *err) {
    mw_actor_link *link = context;
    const Pb__Request *request = frame;
    if (request->kind_case == PB__REQUEST__KIND_PIPE &&
        request->pipe->kind_case == PB__PIPE__KIND_ACCEPT && request->pipe->accept->sharing)
        pass_descriptors(link);
    if (!mw_link_is_paused(link) && !link->held.first)
        pause_if_need_be(link, request);
    if (!mw_link_is_paused(link) && !link->held.first)
        return mw_link_take(&link->caller, frame, data, err);
    mw_outbox_add_frame(&link->held, &request->base, data);
    return MW_OK;
}

static void forward(mw_actor_link *link, Pb__Request *request) {
    Pb__Forwarded forwarded = PB__FORWARDED__INIT;
    forwarded.link = link->caller.link->id;
    forwarded.mesh = link->mesh;
    forwarded.request = request;
    Pb__Report report = PB__REPORT__INIT;
    report.kind_case = PB__REPORT__KIND_FORWARD;
    report.forward = &forwarded;
    link->forwarded = true;
    mw_agent_report(link->agent, &report, (mw_bytes){0});
}

void mw_requests_answer(const mw_agent *agent, const Pb__Forwarded *answer, mw_bytes data) {
    const mw_sender *sender = mw_sender_find(&agent->router, answer->link);
    if (sender && answer->response)
        mw_caller_send(sender->link, answer->response, data);
}

static mw_status dispatch(mw_request *request, void *message, mw_error *err) {
    Pb__Request *frame = message;
    switch (frame->kind_case) {
    case PB__REQUEST__KIND_CALL:
        return mw_handle_call(request, frame->call, err);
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
    /* A larger one would end the agent's own stream. */
    if (protobuf_c_message_get_packed_size(&frame->base) > MW_WHOLE_MAX + MW_MIB)
        return MW_FAIL(err, MW_TOO_LARGE, "an actor's request to the service is at most 17 MiB");
    forward((mw_actor_link *)request->caller, frame);
    return MW_OK;
}

static mw_status find_named(const mw_caller *caller, const char *name, mw_route **mesh,
                            mw_error *err) {
    (void)caller;
    (void)mesh;
    return MW_FAIL(err, MW_UNSUPPORTED, "an actor must address \"%.80s\" by its id", name);
}

static void link_ended(const mw_sender *sender) {
    mw_actor_link *link = (mw_actor_link *)sender->link;
    if (link->forwarded)
        forward(link, NULL);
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

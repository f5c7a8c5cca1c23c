#include "api/convert.h"
#include "api/status.h"
#include "server/agent/state.h"

#include <sched.h>
#include <stdlib.h>

void mw_agent_report(mw_agent *agent, const Pb__Report *report, mw_bytes data) {
    if (agent->service.send)
        agent->service.send(agent->service.context, &report->base, data);
}

void mw_fault_set(mw_fault *fault, const mw_error *error) {
    *fault = (mw_fault){error->code, strdup(error->message)};
}

Pb__Error mw_fault_to_pb(const mw_fault *fault, const mw_agent *agent) {
    return mw_error_to_pb(fault->code, fault->cause ? fault->cause : mw_status_name(fault->code),
                          agent->name);
}

mw_status mw_agent_create(mw_agent **out, mw_loop *loop, const mw_agent_options *options,
                          mw_error *err) {
    mw_agent *agent = calloc(1, sizeof *agent);
    if (!agent)
        return MW_FAIL_MEMORY(err);
    agent->loop = loop;
    agent->options = *options;
    agent->name = options->credentials->identity.name;
    agent->acknowledge = (mw_task){.run = mw_deliver_acknowledge, .context = agent};
    mw_status status = mw_program_locate(agent, err);
    if (status == MW_OK)
        status = mw_program_list_gpus(agent, err);
    if (status == MW_OK)
        status = mw_listener_create(&agent->listener, loop, &agent->options.peer_listen,
                                    options->credentials, mw_posts_accept, agent, err);
    if (status == MW_OK)
        *out = agent;
    else
        mw_agent_destroy(agent);
    return status;
}

void mw_agent_attach(mw_agent *agent, mw_outlet service) {
    mw_address *peers = &agent->options.peer_listen;
    cpu_set_t cpus;
    Pb__Hello hello = PB__HELLO__INIT;
    hello.protocol = MW_AGENT_PROTOCOL;
    hello.cpus = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (uint32_t)CPU_COUNT(&cpus) : 1;
    hello.gpus = agent->gpu_count;
    hello.share_gpus = agent->options.share_gpus;
    hello.peer_port = peers->port;
    if (!mw_address_is_any(peers))
        hello.peer_host = peers->host;
    Pb__Report report = PB__REPORT__INIT;
    report.kind_case = PB__REPORT__KIND_HELLO;
    report.hello = &hello;
    agent->service = service;
    mw_agent_report(agent, &report, (mw_bytes){0});
}

static void obey_about_share(mw_agent *agent, const Pb__Order *order) {
    mw_share *share;
    if (order->kind_case == PB__ORDER__KIND_PROCEED) {
        mw_hosted *actor =
            mw_share_find_actor(mw_share_find(agent, order->proceed->mesh), order->proceed->rank);
        if (actor)
            mw_calls_proceed(actor);
    } else if (order->kind_case == PB__ORDER__KIND_WITHDRAW) {
        if ((share = mw_share_find(agent, order->withdraw->mesh)))
            mw_calls_withdraw(share, order->withdraw->sender, order->withdraw->sequence);
    } else if (order->kind_case == PB__ORDER__KIND_STOP) {
        if ((share = mw_share_find(agent, order->stop->mesh)))
            mw_share_stop(share, order->stop->grace_ms);
    } else if ((share = mw_share_find(agent, order->failed->mesh)) && order->failed->error) {
        mw_posts_tell_failure(share, order->failed->first, order->failed->count,
                              order->failed->error->message);
    }
}

mw_status mw_agent_obey(void *context, void *frame, mw_bytes data, mw_error *err) {
    mw_agent *agent = context;
    const Pb__Order *order = frame;
    if (!agent->service.send)
        return MW_OK;
    switch (order->kind_case) {
    case PB__ORDER__KIND_DELIVER:
        mw_deliver(agent, order->deliver, data);
        return MW_OK;
    case PB__ORDER__KIND_START:
        mw_share_start(agent, order->start);
        return MW_OK;
    case PB__ORDER__KIND_PROCEED:
    case PB__ORDER__KIND_WITHDRAW:
    case PB__ORDER__KIND_STOP:
    case PB__ORDER__KIND_FAILED:
        obey_about_share(agent, order);
        return MW_OK;
    case PB__ORDER__KIND_PUT_MODULE:
        mw_modules_put(agent, order->put_module, data);
        return MW_OK;
    case PB__ORDER__KIND_DROP_MODULE:
        mw_modules_drop(agent, order->drop_module);
        return MW_OK;
    case PB__ORDER__KIND_SENDER_GONE:
        for (mw_share *share = agent->shares; share; share = share->hh.next)
            mw_flows_forget(share, order->sender_gone);
        return MW_OK;
    case PB__ORDER__KIND_JOINED:
        agent->options.joined(agent->options.context);
        return MW_OK;
    default:
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "the service sent an order of an unknown kind");
    }
}

void mw_agent_detach(mw_agent *agent, mw_task *idle) {
    agent->service = (mw_outlet){0};
    agent->idle = agent->shares ? idle : NULL;
    for (mw_share *share = agent->shares; share; share = share->hh.next)
        mw_share_abort(share);
    mw_modules_clear(agent);
    mw_posts_clear(agent);
    if (!agent->shares)
        mw_loop_defer(agent->loop, idle);
}

void mw_agent_destroy(mw_agent *agent) {
    if (!agent)
        return;
    mw_task_cancel(&agent->acknowledge);
    mw_posts_clear(agent);
    mw_listener_close(agent->listener);
    free(agent->gpus);
    free(agent);
}

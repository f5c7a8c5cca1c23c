/* A share's start waits for what has to come first: its modules, its working directory and the
 * first host's port. Its launcher is running meanwhile, so a stop needs no case of its own. */
#include "api/status.h"
#include "server/agent/state.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

/* Below Linux's ephemeral ports, so that no outgoing connection takes one before rank 0 does. */
enum {
    FIRST_PORT = 20000,
    PORT_COUNT = 10000,
    PORT_TRIES = 256
};

/* Whether a server could have the port on every address, even without SO_REUSEADDR. */
static bool is_free(uint16_t port) {
    struct sockaddr_in6 both = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    struct sockaddr_in old = {.sin_family = AF_INET, .sin_port = htons(port)};
    int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool bound;
    if (probe >= 0) {
        bound = setsockopt(probe, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) == 0 &&
                bind(probe, (struct sockaddr *)&both, sizeof both) == 0;
    } else {
        probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        bound = probe >= 0 && bind(probe, (struct sockaddr *)&old, sizeof old) == 0;
    }
    if (probe >= 0)
        close(probe);
    return bound;
}

static bool is_promised(const mw_agent *agent, uint16_t port) {
    const mw_share *share = agent->shares;
    while (share && share->provision.master_port != port)
        share = share->hh.next;
    return share;
}

static mw_status choose_port(mw_share *share, mw_error *err) {
    uint16_t draws[PORT_TRIES];
    if (getrandom(draws, sizeof draws, 0) != sizeof draws)
        return MW_FAIL_ERRNO(err, "cannot get random bytes");
    for (size_t i = 0; i < PORT_TRIES; i++) {
        uint16_t port = FIRST_PORT + draws[i] % PORT_COUNT;
        if (is_promised(share->agent, port) || !is_free(port))
            continue;
        share->provision.setup->master_port = share->provision.master_port = port;
        Pb__MasterPort chosen = PB__MASTER_PORT__INIT;
        chosen.mesh = share->id;
        chosen.port = port;
        Pb__Report report = PB__REPORT__INIT;
        report.kind_case = PB__REPORT__KIND_MASTER_PORT;
        report.master_port = &chosen;
        mw_agent_report(share->agent, &report, (mw_bytes){0});
        return MW_OK;
    }
    return MW_FAIL(err, MW_NO_CAPACITY, "found no free port from %d to %d for MASTER_PORT",
                   FIRST_PORT, FIRST_PORT + PORT_COUNT - 1);
}

static void fill_packet(mw_setup_packet *packet, const mw_share *share, const Pb__Setup *setup) {
    packet->head.kind = MW_LAUNCH_SETUP;
    packet->shape = share->shape;
    packet->first_rank = share->first;
    packet->device = share->device;
    packet->hook_optional = setup->hook_optional;
    snprintf(packet->hook, sizeof packet->hook, "%s", setup->hook);
    snprintf(packet->master_address, sizeof packet->master_address, "%s", setup->master_address);
    char *end = packet->environment;
    for (size_t i = 0; i < setup->n_environment; i++)
        end = stpcpy(end, setup->environment[i]) + 1;
    packet->environment_size = (uint32_t)(end - packet->environment);
}

mw_status mw_setup_read(mw_share *share, const Pb__StartMesh *start, mw_error *err) {
    static const Pb__Setup nothing = PB__SETUP__INIT;
    const Pb__Setup *setup = start->setup ? start->setup : &nothing;
    mw_provision *self = &share->provision;
    self->awaits_supplies = start->awaits_supplies;
    self->class_module = start->module;
    self->hook_module = setup->module;
    if (start->procs != start->mesh)
        return MW_OK;
    MW_TRY(
        mw_environment_check((const char *const *)setup->environment, setup->n_environment, err));
    if (!(self->setup = calloc(1, sizeof *self->setup)))
        return MW_FAIL_MEMORY(err);
    fill_packet(self->setup, share, setup);
    self->awaits_port = *setup->master_address && share->first > 0;
    return *setup->master_address && share->first == 0 ? choose_port(share, err) : MW_OK;
}

static void forget_packet(mw_provision *self) {
    if (self->setup)
        explicit_bzero(self->setup->environment, self->setup->environment_size);
    free(self->setup);
    self->setup = NULL;
}

void mw_setup_fail(mw_share *share, const mw_error *cause) {
    forget_packet(&share->provision);
    if (share->starting)
        mw_share_failed(share, share->first, &(mw_fault){cause->code, (char *)cause->message});
}

static mw_status send_packet(const mw_share *share, mw_error *err) {
    const mw_provision *self = &share->provision;
    size_t size = offsetof(mw_setup_packet, environment) + self->setup->environment_size;
    int module = -1;
    if (self->hook_module)
        MW_TRY(mw_modules_open(share->agent, self->hook_module, &module, err));
    /* The host's own address is not one that such a sandbox has. */
    if (share->sandbox.offline && share->placement_count == 1)
        snprintf(self->setup->master_address, sizeof self->setup->master_address, "127.0.0.1");
    mw_status status = mw_packet_send(share->launcher_socket, self->setup, size, &module,
                                      module >= 0, MSG_DONTWAIT) < 0
                           ? MW_FAIL_ERRNO(err, "cannot reach the procs' launcher")
                           : MW_OK;
    if (module >= 0)
        close(module);
    return status;
}

void mw_setup_advance(mw_share *share) {
    mw_provision *self = &share->provision;
    mw_error err;
    if (!self->setup || !share->launcher || share->stopping || self->awaits_supplies ||
        self->awaits_port || self->installing)
        return;
    if (send_packet(share, &err) != MW_OK)
        mw_setup_fail(share, &err);
    forget_packet(self);
}

static mw_status check_class_module(const mw_share *share, mw_error *err) {
    int module;
    if (!share->provision.class_module)
        return MW_OK;
    MW_TRY(mw_modules_open(share->agent, share->provision.class_module, &module, err));
    close(module);
    return MW_OK;
}

void mw_setup_supplied(mw_share *share, const Pb__Supplied *supplied) {
    bool first = share->provision.awaits_supplies;
    mw_error err;
    share->provision.awaits_supplies = false;
    if (share->stopping || (first && !share->starting))
        return;
    if (first && check_class_module(share, &err) != MW_OK) {
        mw_setup_fail(share, &err);
        return;
    }
    if (supplied->folder)
        mw_workdir_install(share, supplied->folder);
    for (uint32_t i = 0; first && share->landlord && i < share->count; i++)
        if (share->actors[i].proc)
            mw_hosted_start(&share->actors[i]);
    mw_setup_advance(share);
}

void mw_setup_take_port(mw_share *share, uint32_t port) {
    mw_provision *self = &share->provision;
    if (!self->awaits_port || !self->setup)
        return;
    self->awaits_port = false;
    self->setup->master_port = (uint16_t)port;
    mw_setup_advance(share);
}

void mw_setup_clear(mw_share *share) {
    forget_packet(&share->provision);
    mw_workdir_clear(share);
}

/* Launchers and their procs, which speak to the agent in the real packets. This also stands in for
 * server/agent/program.c. */
#include "server/agent/state.h"
#include "tests/sim/descriptors.h"
#include "tests/sim/history.h"
#include "tests/sim/procs.h"
#include "tests/sim/tally.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct proc {
    enum {
        ABSENT,
        STARTING,
        RUNNING,
        DEAD /* and not yet reported */
    } state;
    int socket, signal;
    unsigned failure; /* the last that was made to happen to it */
    sim_actor *actors;
} proc;

typedef struct launcher {
    sim_party party;
    const mw_loop *agent;
    pid_t pid;
    int socket; /* -1 once it has exited */
    uint32_t count;
    proc procs[RANKS_MAX];
    struct launcher *prev, *next;
} launcher;

static launcher *launchers;

static void kill_proc(proc *self, int signal, unsigned failure) {
    if (self->state != STARTING && self->state != RUNNING)
        return;
    while (self->actors)
        sim_actor_die(self->actors, failure);
    if (self->state == RUNNING)
        close(self->socket);
    self->state = DEAD;
    self->signal = signal;
    self->failure = failure;
}

static void exit_launcher(launcher *self) {
    if (self->socket < 0)
        return;
    for (uint32_t i = 0; i < self->count; i++)
        kill_proc(&self->procs[i], SIGKILL, 0);
    close(self->socket);
    self->socket = -1;
    sim_leave(&self->party);
}

static void take_order(launcher *self) {
    mw_launch_packet order;
    if (mw_packet_receive(self->socket, &order, sizeof order, NULL, 0, 0) <= 0) {
        exit_launcher(self);
    } else if (order.kind == MW_LAUNCH_SETUP) {
        for (uint32_t i = 0; i < self->count; i++)
            self->procs[i].state = STARTING;
    } else if (order.kind == MW_LAUNCH_KILL) {
        kill_proc(&self->procs[order.index], SIGKILL, 0);
    } else if (order.kind == MW_LAUNCH_RESTART) {
        CHECK(self->procs[order.index].state == ABSENT, "a proc is restarted before it has gone");
        self->procs[order.index] = (proc){.state = STARTING};
    } else {
        CHECK(order.kind == MW_LAUNCH_FLUSH, "a launcher got a packet of kind %u", order.kind);
        mw_packet_send(self->socket, &order, sizeof order, NULL, 0, 0);
    }
}

static void report_start(const launcher *self, proc *started) {
    mw_launch_packet packet = {MW_LAUNCH_STARTED, (uint32_t)(started - self->procs), 0};
    int ends[2];
    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends);
    mw_packet_send(self->socket, &packet, sizeof packet, &ends[0], 1, 0);
    close(ends[0]);
    started->socket = ends[1];
    started->state = RUNNING;
}

/* The failure's number goes where a backtrace would. */
static void report_exit(const launcher *self, proc *dead) {
    static mw_text_packet packet;
    packet.head =
        (mw_launch_packet){MW_LAUNCH_EXITED, (uint32_t)(dead - self->procs), dead->signal};
    int size = snprintf(packet.text, sizeof packet.text, FAILURE_MARK "%u", dead->failure);
    mw_packet_send(self->socket, &packet, offsetof(mw_text_packet, text) + (size_t)size, NULL, 0,
                   0);
    dead->state = ABSENT;
}

static void take_actor(proc *self) {
    mw_actor_packet packet;
    int fds[MW_FD_COUNT];
    if (mw_packet_receive(self->socket, &packet, sizeof packet, fds, MW_FD_COUNT, 0) > 0)
        sim_actor_start(&self->actors, &packet, fds);
    else
        kill_proc(self, SIGKILL, 0);
}

static bool has_work(const proc *self) {
    return self->state == RUNNING ? sim_descriptor_is_readable(self->socket)
                                  : self->state != ABSENT;
}

static int64_t due(void *context) {
    const launcher *self = context;
    bool busy = sim_descriptor_is_readable(self->socket);
    for (uint32_t i = 0; !busy && i < self->count; i++)
        busy = has_work(&self->procs[i]);
    return busy ? 0 : MW_NEVER;
}

static void act(void *context) {
    launcher *self = context;
    proc *chosen = NULL;
    uint32_t seen = sim_descriptor_is_readable(self->socket);
    for (uint32_t i = 0; i < self->count; i++)
        if (has_work(&self->procs[i]) && sim_one_in(++seen))
            chosen = &self->procs[i];
    if (!chosen)
        take_order(self);
    else if (chosen->state == STARTING)
        report_start(self, chosen);
    else if (chosen->state == DEAD)
        report_exit(self, chosen);
    else
        take_actor(chosen);
}

static proc *pick_running(void) {
    proc *chosen = NULL;
    uint32_t seen = 0;
    for (launcher *each = launchers; each; each = each->next)
        for (uint32_t i = 0; i < each->count; i++)
            if (each->procs[i].state == RUNNING && sim_one_in(++seen))
                chosen = &each->procs[i];
    return chosen;
}

bool sim_procs_crash_one(void) {
    proc *victim = pick_running();
    if (victim)
        kill_proc(victim, SIGSEGV, sim_history_new_failure());
    return victim != NULL;
}

bool sim_procs_fail_one_actor(void) {
    proc *victim = pick_running();
    if (!victim || !victim->actors)
        return false;
    sim_actor_fail(victim->actors);
    return true;
}

void sim_procs_kill_host(const mw_loop *agent) {
    for (launcher *each = launchers; each; each = each->next)
        if (each->agent == agent)
            exit_launcher(each);
}

bool sim_procs_are_gone(void) {
    return !launchers;
}

mw_status mw_program_run(const mw_agent *agent, const mw_program *program, pid_t *pid,
                         mw_error *err) {
    launcher *self = sim_allocate(sizeof *self);
    char **word = program->arguments;
    (void)err;
    while (strcmp(*word, "launch") != 0)
        word++;
    *self = (launcher){.party = {.due = due, .act = act, .context = self},
                       .agent = agent->loop,
                       .pid = *pid = launchers ? launchers->prev->pid + 1 : 1,
                       .socket = sim_descriptor_copy(program->fd),
                       .count = (uint32_t)strtoul(word[1], NULL, 10)};
    CHECK(self->count <= RANKS_MAX, "a launcher is asked for %u procs", self->count);
    DL_APPEND(launchers, self);
    sim_join(&self->party);
    return MW_OK;
}

static launcher *find(pid_t pid) {
    launcher *found;
    DL_SEARCH_SCALAR(launchers, found, pid, pid);
    CHECK(found, "the agent names a process that it has reaped, or never had");
    return found;
}

WRAPPER(kill);
int __wrap_kill(pid_t pid, int signal) {
    (void)signal;
    exit_launcher(find(pid));
    return 0;
}

WRAPPER(waitpid);
pid_t __wrap_waitpid(pid_t pid, int *status, int options) {
    launcher *self = find(pid);
    (void)options;
    if (self->socket >= 0 || sim_one_in(4))
        return 0;
    *status = 0;
    DL_DELETE(launchers, self);
    free(self);
    return pid;
}

mw_status mw_program_locate(mw_agent *agent, mw_error *err) {
    (void)agent;
    (void)err;
    return MW_OK;
}

mw_status mw_program_list_gpus(mw_agent *agent, mw_error *err) {
    (void)err;
    agent->gpu_count = 0;
    return MW_OK;
}

mw_status mw_program_spawn(const mw_agent *agent, char **arguments, int fd, int child_fd,
                           pid_t *pid, mw_error *err) {
    (void)fd;
    (void)child_fd;
    (void)pid;
    return MW_FAIL(err, MW_UNSUPPORTED, "%s has no GPU to %s", agent->name, arguments[1]);
}

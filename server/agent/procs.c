/* A share's procs, through their launcher. */
#include "api/status.h"
#include "server/agent/descriptors.h"
#include "server/agent/state.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DISMISSAL_MS = 10000,
    PACKET_COST = 2048,
    TURN_COST = 131072 /* of the packets that one turn takes */
};

static void fail(mw_proc *proc, const mw_error *cause) {
    mw_share *share = proc->share;
    if (proc->fault.code)
        return;
    mw_fault_set(&proc->fault, cause);
    uint32_t index = (uint32_t)(proc - share->procs);
    if (!share->actors)
        mw_share_failed(share, share->first + index, &proc->fault);
}

static void bury(mw_proc *proc, const mw_error *cause) {
    fail(proc, cause);
    mw_descriptor_discard(proc->socket);
    proc->socket = -1;
    while (proc->actors)
        mw_hosted_end(proc->actors, cause);
}

static void bury_reaped(mw_proc *proc, const mw_error *cause) {
    bury(proc, cause);
    proc->reaped = true;
    mw_loop_defer(proc->share->agent->loop, &proc->share->restart);
}

void mw_proc_kill(mw_proc *proc, const mw_error *cause) {
    mw_share *share = proc->share;
    mw_launch_packet packet = {MW_LAUNCH_KILL, (uint32_t)(proc - share->procs), 0};
    if (proc->fault.code)
        return;
    fail(proc, cause);
    for (mw_hosted *actor = proc->actors; actor; actor = actor->next_on_proc)
        mw_hosted_fail(actor, cause);
    /* The proc also exits when its socket closes, in case the launcher cannot be told. */
    (void)mw_packet_send(share->launcher_socket, &packet, sizeof packet, NULL, 0, MSG_DONTWAIT);
    if (proc->socket >= 0)
        shutdown(proc->socket, SHUT_RDWR);
}

static void describe_exit(const char *who, int status, mw_error *cause) {
    if (WIFEXITED(status)) {
        mw_error_set(cause, MW_EXITED, "%s exited with status %d", who, WEXITSTATUS(status));
        return;
    }
    int number = WTERMSIG(status);
    const char *name = sigabbrev_np(number);
    mw_error_set(cause, number == SIGKILL ? MW_KILLED : MW_CRASHED, "%s died of signal %d (SIG%s)",
                 who, number, name ? name : "RT");
}

static void on_started(mw_proc *proc, int socket) {
    proc->socket = socket;
    if (!proc->share->actors)
        mw_share_ready(proc->share, NULL);
    for (mw_hosted *actor = proc->actors, *next; actor; actor = next) {
        next = actor->next_on_proc;
        mw_hosted_start(actor);
    }
}

/* The launcher is the tenant's process, so nothing that it says is trusted. */
static void on_packet(mw_share *share, const mw_launch_packet *packet, int fd) {
    mw_proc *proc = packet->index < share->count ? &share->procs[packet->index] : NULL;
    mw_error cause;
    if (proc && packet->kind == MW_LAUNCH_STARTED && fd >= 0 && proc->socket < 0 &&
        !proc->fault.code) {
        on_started(proc, fd);
        return;
    }
    mw_descriptor_discard(fd);
    if (!proc)
        return;
    /* A start that came without its socket means that the agent has no descriptors left. */
    errno = packet->kind == MW_LAUNCH_STARTED ? EMFILE : packet->detail;
    mw_error_set_errno(&cause, "cannot start the proc");
    bury(proc, &cause);
}

static void on_exited(mw_proc *proc, const mw_text_packet *packet, size_t size) {
    mw_error cause;
    describe_exit("the proc", packet->head.detail, &cause);
    mw_error_set(&cause, cause.code, "%s%.*s", cause.message, (int)size, packet->text);
    bury_reaped(proc, &cause);
}

static void on_text_packet(mw_share *share, const mw_text_packet *packet, size_t size) {
    uint32_t index = packet->head.index;
    mw_error cause;
    if (packet->head.kind == MW_LAUNCH_OUTPUT)
        mw_output_take(share, packet, size);
    else if (packet->head.kind == MW_LAUNCH_FLUSH)
        mw_output_flushed(share);
    else if (packet->head.kind == MW_LAUNCH_SYNCED)
        mw_workdir_installed(share, mw_verdict_read(packet, size, &cause) ? &cause : NULL);
    else if (index < share->count && packet->head.kind == MW_LAUNCH_EXITED)
        on_exited(&share->procs[index], packet, size);
    else if (index < share->count && mw_verdict_read(packet, size, &cause) != MW_OK)
        bury(&share->procs[index], &cause);
}

static void kill_launcher(void *context) {
    const mw_share *share = context;
    /* It leads a process group, and has not been reaped, so the number is still its own. */
    kill(-share->launcher, SIGKILL);
}

static void on_launcher_gone(mw_share *share) {
    mw_loop *loop = share->agent->loop;
    int status = 0;
    mw_error cause;
    kill_launcher(share);
    waitpid(share->launcher, &status, 0);
    share->launcher = 0;
    mw_task_cancel(&share->launcher_deadline);
    mw_loop_unwatch(loop, share->launcher_socket, &share->listen);
    mw_descriptor_discard(share->launcher_socket);
    share->launcher_socket = -1;
    describe_exit("the procs' launcher", status, &cause);
    for (uint32_t i = 0; i < share->count; i++)
        bury_reaped(&share->procs[i], &cause);
    mw_workdir_installed(share, &cause);
    mw_output_flushed(share);
    mw_loop_defer(loop, &share->settle);
}

static void listen_to_launcher(void *context) {
    mw_share *share = context;
    const size_t head = offsetof(mw_text_packet, text);
    mw_text_packet packet;
    for (size_t cost = 0; cost < TURN_COST;) {
        int fd;
        memset(&packet, 0, head);
        ssize_t size = mw_descriptor_receive(share->launcher_socket, &packet, sizeof packet, &fd);
        if (size < 0 && errno == EAGAIN)
            return;
        /* A launcher that ends with an order unread resets the socket, whose packets are still
         * there. */
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size <= 0) {
            on_launcher_gone(share);
            return;
        }
        cost += PACKET_COST + (size_t)size;
        if (packet.head.kind >= MW_LAUNCH_REFUSED && fd < 0)
            on_text_packet(share, &packet, (size_t)size > head ? (size_t)size - head : 0);
        else
            on_packet(share, &packet.head, fd);
    }
    mw_loop_schedule(share->agent->loop, &share->listen, 0);
}

void mw_procs_dismiss(mw_share *share) {
    if (share->dismissed)
        return;
    share->dismissed = true;
    shutdown(share->launcher_socket, SHUT_WR);
    mw_loop_schedule(share->agent->loop, &share->launcher_deadline, DISMISSAL_MS);
}

static mw_status spawn_launcher(mw_share *share, const uint32_t *gpus, size_t gpu_count, int socket,
                                mw_error *err) {
    mw_agent *agent = share->agent;
    char count[16];
    snprintf(count, sizeof count, "%u", share->count);
    for (size_t i = 0; i < gpu_count; i++)
        if (gpus[i] >= agent->gpu_count)
            return MW_FAIL(err, MW_PROTOCOL_ERROR, "the host has no GPU %u", gpus[i]);
    char **arguments = calloc(gpu_count + 4, sizeof *arguments);
    if (!arguments)
        return MW_FAIL_MEMORY(err);
    arguments[1] = "launch";
    arguments[2] = count;
    for (size_t i = 0; i < gpu_count; i++)
        arguments[3 + i] = agent->gpus[gpus[i]].uuid;
    mw_status status =
        mw_program_spawn(agent, arguments, socket, MW_LAUNCHER_FD, &share->launcher, err);
    free(arguments);
    return status;
}

mw_status mw_procs_launch(mw_share *share, const uint32_t *gpus, size_t gpu_count, mw_error *err) {
    mw_loop *loop = share->agent->loop;
    int sockets[2];
    share->procs = calloc(share->count, sizeof *share->procs);
    if (!share->procs)
        return MW_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < share->count; i++)
        share->procs[i] = (mw_proc){.share = share, .socket = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return MW_FAIL_ERRNO(err, "cannot make a launcher's socket");
    share->launcher_socket = sockets[0];
    share->listen = (mw_task){.run = listen_to_launcher, .context = share};
    share->launcher_deadline = (mw_task){.run = kill_launcher, .context = share};
    mw_status status = mw_loop_watch(loop, sockets[0], &share->listen, err);
    if (status == MW_OK)
        status = spawn_launcher(share, gpus, gpu_count, sockets[1], err);
    if (status != MW_OK) {
        mw_loop_unwatch(loop, sockets[0], &share->listen);
        close(sockets[0]);
    }
    close(sockets[1]);
    return status;
}

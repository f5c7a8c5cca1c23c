#include "server/proc/launcher.h"

#include "server/proc/children.h"
#include "server/proc/confinement.h"
#include "server/proc/crash.h"
#include "server/proc/output.h"
#include "server/proc/proc.h"
#include "server/proc/setup.h"
#include "server/proc/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct launcher {
    pid_t *procs; /* 0 once reaped */
    mw_crash *crashes;
    uint32_t count;
    char *const *gpus;
    uint32_t gpu_count;
    int signals;
    mw_setup setup;
    mw_output *output;
    mw_workdir workdir;
} launcher;

/* The one descriptor of the launcher's that a proc keeps for good. */
enum {
    SETUP_MODULE_FD = MW_LAUNCHER_FD + 1
};

static void report(mw_launch_kind kind, uint32_t index, int detail, int fd) {
    mw_launch_packet packet = {kind, index, detail};
    /* If the agent is gone, the main loop finds that out. */
    (void)mw_packet_send(MW_LAUNCHER_FD, &packet, sizeof packet, &fd, fd >= 0, 0);
}

static void set_environment(const launcher *self, uint32_t index) {
    setenv("CUDA_VISIBLE_DEVICES", self->gpu_count ? self->gpus[index % self->gpu_count] : "", 1);
    setenv("OPENBLAS_NUM_THREADS", "1", 0);
    /* NCCL would open a port on localhost that any user of the host can query. */
    setenv("NCCL_RAS_ENABLE", "0", 0);
    /* Collectives of different streams then run in the order of their launches, as on all ranks. */
    setenv("NCCL_LAUNCH_ORDER_IMPLICIT", "1", 0);
    if (self->gpu_count && self->gpu_count < self->count) {
        /* NCCL refuses two ranks on one GPU unless they seem to be on different hosts. */
        char host[64];
        snprintf(host, sizeof host, "milkweed-%u", self->setup.packet->first_rank + index);
        setenv("NCCL_HOSTID", host, 1);
    }
}

static bool setting_up;

/* The agent knows that the launcher has gone by its socket, which a hook's child must not hold. */
static void close_launcher_socket(void) {
    if (setting_up)
        close(MW_LAUNCHER_FD);
    setting_up = false;
}

static bool take_descriptors(mw_setup *setup, int printed) {
    if (dup2(printed, STDOUT_FILENO) < 0 || dup2(printed, STDERR_FILENO) < 0)
        return false;
    /* A proc ends by being killed, which would lose whatever was in a buffer. */
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    bool module = setup->module_fd >= 0;
    if (module && setup->module_fd != SETUP_MODULE_FD)
        setup->module_fd = dup3(setup->module_fd, SETUP_MODULE_FD, O_CLOEXEC);
    closefrom(SETUP_MODULE_FD + module);
    return !module || setup->module_fd >= 0;
}

/* A proc announces itself, so that the agent hears of it only when it is set up. */
static _Noreturn void become_proc(launcher *self, uint32_t index, pid_t parent, int printed) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent ||
        !take_descriptors(&self->setup, printed))
        _exit(1);
    mw_confinement_start_proc();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    mw_crash_watch(&self->crashes[index]);
    set_environment(self, index);
    setting_up = true;
    mw_error err;
    int sockets[2];
    if (mw_setup_apply(&self->setup, index, self->count, &err) != MW_OK) {
        mw_verdict_send(MW_LAUNCH_REFUSED, index, &err);
        _exit(1);
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0) {
        report(MW_LAUNCH_FAILED, index, errno, -1);
        _exit(1);
    }
    report(MW_LAUNCH_STARTED, index, 0, sockets[0]);
    close(sockets[0]);
    close_launcher_socket();
    mw_proc_run(sockets[1]);
}

/* A sanitizer turns a crash into an exit, so the signal is the one that the proc noted. */
static void report_exit(const launcher *self, uint32_t index, int status) {
    static mw_text_packet packet;
    mw_crash *crash = &self->crashes[index];
    size_t size = strnlen(crash->backtrace, sizeof crash->backtrace);
    packet.head = (mw_launch_packet){MW_LAUNCH_EXITED, index,
                                     crash->signal ? W_EXITCODE(0, crash->signal) : status};
    memcpy(packet.text, crash->backtrace, size);
    *crash = (mw_crash){0};
    (void)mw_packet_send(MW_LAUNCHER_FD, &packet, offsetof(mw_text_packet, text) + size, NULL, 0,
                         0);
}

/* The launcher has one thread and has loaded nothing, so a proc needs no exec. */
static void start(launcher *self, uint32_t index) {
    pid_t parent = getpid();
    int printed = mw_output_open(self->output, index);
    pid_t child = printed < 0 ? -1 : fork();
    if (child == 0)
        become_proc(self, index, parent, printed);
    if (child < 0) {
        report(MW_LAUNCH_FAILED, index, errno, -1);
        report_exit(self, index, 0);
    }
    self->procs[index] = child > 0 ? child : 0;
    if (printed >= 0)
        close(printed);
}

static void reap(launcher *self) {
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        mw_workdir_reaped(&self->workdir, child, status);
        for (uint32_t index = 0; index < self->count; index++) {
            if (self->procs[index] != child)
                continue;
            self->procs[index] = 0;
            mw_output_finish(self->output, index);
            report_exit(self, index, status);
        }
    }
}

/* Each of these returns false when it is time to end. */
static bool take_signal(launcher *self) {
    struct signalfd_siginfo signal;
    if (read(self->signals, &signal, sizeof signal) != sizeof signal || signal.ssi_signo != SIGCHLD)
        return false;
    reap(self);
    return true;
}

static bool start_all(launcher *self, const mw_setup_packet *packet, int module_fd) {
    if (self->setup.packet || !(self->setup.packet = malloc(sizeof *packet)))
        return false;
    *self->setup.packet = *packet;
    self->setup.module_fd = module_fd;
    self->setup.folder = self->workdir.path;
    for (uint32_t index = 0; index < self->count; index++)
        start(self, index);
    return true;
}

static bool take_order(launcher *self) {
    static mw_launch_order order;
    const mw_launch_packet *head = &order.head;
    int fd;
    if (mw_packet_receive(MW_LAUNCHER_FD, &order, sizeof order, &fd, 1, 0) < (ssize_t)sizeof *head)
        return false;
    if (head->kind == MW_LAUNCH_SETUP)
        return start_all(self, &order.setup, fd);
    if (head->kind == MW_LAUNCH_SYNC)
        mw_workdir_sync(&self->workdir, &order.sync, fd);
    else if (head->kind == MW_LAUNCH_FLUSH)
        mw_output_flush(self->output);
    else if (head->kind == MW_LAUNCH_RESTART && head->index < self->count && self->setup.packet &&
             !self->procs[head->index])
        start(self, head->index);
    else if (head->kind == MW_LAUNCH_KILL && head->index < self->count && self->procs[head->index])
        kill(self->procs[head->index], SIGKILL);
    return true;
}

static void kill_everything(const launcher *self) {
    for (uint32_t index = 0; index < self->count; index++)
        if (self->procs[index])
            kill(self->procs[index], SIGKILL);
    for (uint32_t index = 0; index < self->count; index++)
        if (self->procs[index])
            waitpid(self->procs[index], NULL, 0);
    mw_children_kill();
}

static void serve(launcher *self) {
    struct pollfd events[] = {{self->signals, POLLIN, 0},
                              {MW_LAUNCHER_FD, POLLIN, 0},
                              {mw_output_get_fd(self->output), POLLIN, 0}};
    for (int patience = -1; TEMP_FAILURE_RETRY(poll(events, 3, patience)) >= 0;) {
        if ((events[0].revents && !take_signal(self)) || (events[1].revents && !take_order(self)))
            break;
        patience = mw_output_advance(self->output);
    }
    kill_everything(self);
    for (uint32_t index = 0; index < self->count; index++)
        mw_output_finish(self->output, index);
    mw_workdir_remove(&self->workdir);
}

int mw_launcher_run(uint32_t count, char *const *gpus, uint32_t gpu_count) {
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGTERM);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    launcher self = {.procs = calloc(count, sizeof *self.procs),
                     .crashes = mw_crashes_create(count),
                     .count = count,
                     .gpus = gpus,
                     .gpu_count = gpu_count,
                     .signals = signalfd(-1, &watched, SFD_CLOEXEC),
                     .output = mw_output_create(count)};
    bool ready = self.procs && self.crashes && self.signals >= 0 && self.output &&
                 prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
                 fcntl(MW_LAUNCHER_FD, F_SETFD, FD_CLOEXEC) == 0 &&
                 pthread_atfork(NULL, NULL, close_launcher_socket) == 0;
    if (ready)
        serve(&self);
    else
        perror("milkweed-proc");
    mw_output_destroy(self.output);
    free(self.setup.packet);
    free(self.procs);
    return !ready;
}

#include "server/proc/launcher.h"

#include "server/channel/control.h"
#include "server/proc/proc.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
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
    uint32_t count;
    char *const *gpus;
    uint32_t gpu_count;
    int signals;
} launcher;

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
    if (self->gpu_count && self->gpu_count < self->count) {
        /* NCCL refuses two ranks on one GPU unless they seem to be on different hosts. */
        char host[64];
        snprintf(host, sizeof host, "milkweed-%d", (int)getpid());
        setenv("NCCL_HOSTID", host, 1);
    }
}

static _Noreturn void become_proc(const launcher *self, uint32_t index, pid_t parent, int socket) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(1);
    close(MW_LAUNCHER_FD);
    close(self->signals);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    set_environment(self, index);
    mw_proc_run(socket);
}

/* The launcher has one thread and has loaded nothing, so a proc needs no exec. */
static void start(launcher *self, uint32_t index) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0) {
        report(MW_LAUNCH_FAILED, index, errno, -1);
        return;
    }
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        close(sockets[0]);
        become_proc(self, index, parent, sockets[1]);
    }
    if (child < 0)
        report(MW_LAUNCH_FAILED, index, errno, -1);
    else
        report(MW_LAUNCH_STARTED, index, 0, sockets[0]);
    self->procs[index] = child > 0 ? child : 0;
    close(sockets[0]);
    close(sockets[1]);
}

static void reap(launcher *self) {
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (uint32_t index = 0; index < self->count; index++) {
            if (self->procs[index] != child)
                continue;
            self->procs[index] = 0;
            report(MW_LAUNCH_EXITED, index, status, -1);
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

static bool take_order(const launcher *self) {
    mw_launch_packet packet;
    if (mw_packet_receive(MW_LAUNCHER_FD, &packet, sizeof packet, NULL, 0, 0) != sizeof packet)
        return false;
    if (packet.kind == MW_LAUNCH_KILL && packet.index < self->count && self->procs[packet.index])
        kill(self->procs[packet.index], SIGKILL);
    return true;
}

static pid_t parent_of(pid_t process) {
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", (int)process);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    (void)fclose(file);
    /* "PID (NAME) STATE PARENT", where the name may hold anything. */
    const char *end_of_name = strrchr(text, ')');
    return end_of_name && strlen(end_of_name) > 4 ? (pid_t)strtol(end_of_name + 4, NULL, 10) : 0;
}

/* Kills what the procs left behind, which the kernel has made children of this process. */
static bool kill_orphans(void) {
    bool found = false;
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
        if (process > 0 && parent_of(process) == getpid() && kill(process, SIGKILL) == 0)
            found = true;
    }
    if (processes)
        closedir(processes);
    return found;
}

static void kill_everything(const launcher *self) {
    for (uint32_t index = 0; index < self->count; index++)
        if (self->procs[index])
            kill(self->procs[index], SIGKILL);
    for (uint32_t index = 0; index < self->count; index++)
        if (self->procs[index])
            waitpid(self->procs[index], NULL, 0);
    for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (reaped == 0 && !kill_orphans())
            return;
        if (reaped == 0)
            waitpid(-1, NULL, 0);
    }
}

int mw_launcher_run(uint32_t count, char *const *gpus, uint32_t gpu_count) {
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGTERM);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    launcher self = {calloc(count, sizeof *self.procs), count, gpus, gpu_count,
                     signalfd(-1, &watched, SFD_CLOEXEC)};
    if (!self.procs || self.signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
        perror("milkweed-proc");
        free(self.procs);
        return 1;
    }
    for (uint32_t index = 0; index < count; index++)
        start(&self, index);
    struct pollfd events[] = {{self.signals, POLLIN, 0}, {MW_LAUNCHER_FD, POLLIN, 0}};
    while (TEMP_FAILURE_RETRY(poll(events, 2, -1)) > 0)
        if ((events[0].revents && !take_signal(&self)) || (events[1].revents && !take_order(&self)))
            break;
    kill_everything(&self);
    free(self.procs);
    return 0;
}

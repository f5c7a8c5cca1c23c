#include "server/proc/keeper.h"

#include "api/clock.h"
#include "api/status.h"
#include "server/channel/launch.h"
#include "server/proc/children.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SCRUB_SECONDS = 120,
    ORPHANED_SECONDS = 10 /* for the launcher to end by itself once the agent has gone */
};

typedef struct keeper {
    char **options, **command;
    int signals;
    int64_t deadline;
    bool orphaned;
} keeper;

static _Noreturn void finish(int status) {
    mw_children_kill();
    while (wait(NULL) > 0)
        continue;
    /* The agent must hear of this even if the launcher has passed its socket on. */
    shutdown(MW_LAUNCHER_FD, SHUT_RDWR);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : MW_KEEPER_SIGNALLED + WTERMSIG(status));
}

static _Noreturn void refuse(const mw_error *cause) {
    mw_verdict_send(MW_LAUNCH_REFUSED, 0, cause);
    finish(W_EXITCODE(1, 0));
}

/* Gives the next child to end, or 0 at the deadline. */
static pid_t await_child(keeper *self, int *status) {
    pid_t child;
    while ((child = waitpid(-1, status, WNOHANG)) == 0 && mw_now() < self->deadline) {
        struct pollfd events[] = {{self->signals, POLLIN, 0}, {MW_LAUNCHER_FD, 0, 0}};
        struct signalfd_siginfo signal;
        int64_t left = self->deadline - mw_now();
        struct timespec patience = mw_timespec(left > 0 ? left : 0);
        ppoll(events, 2 - self->orphaned, self->deadline == MW_NEVER ? NULL : &patience, NULL);
        if (read(self->signals, &signal, sizeof signal) > 0 && signal.ssi_signo == SIGTERM)
            finish(W_EXITCODE(0, SIGKILL));
        if (events[1].revents) {
            self->orphaned = true;
            self->deadline = mw_deadline(ORPHANED_SECONDS);
        }
    }
    return child > 0 ? child : 0;
}

static pid_t start_child(void) {
    sigset_t none;
    mw_error err;
    sigemptyset(&none);
    pid_t child = fork();
    if (child == 0)
        sigprocmask(SIG_SETMASK, &none, NULL);
    if (child >= 0)
        return child;
    mw_error_set_errno(&err, "cannot start a process");
    refuse(&err);
}

/* Starts one for each GPU, to print to `reasons`. */
static unsigned start_scrubbers(const keeper *self, int reasons) {
    unsigned count = 0;
    for (char **option = self->options; option < self->command; option += 2) {
        if (strcmp(*option, "--scrub") != 0)
            continue;
        count++;
        if (start_child() != 0)
            continue;
        if (close(MW_LAUNCHER_FD) == 0 && dup2(reasons, STDOUT_FILENO) >= 0)
            execl("/proc/self/exe", "milkweed-proc", "scrub-gpu", option[1], NULL);
        _exit(1);
    }
    return count;
}

static mw_status scrub(keeper *self, const int reasons[2], mw_error *err) {
    char reason[256] = "";
    int status = 0;
    self->deadline = mw_deadline(SCRUB_SECONDS);
    for (unsigned left = start_scrubbers(self, reasons[1]); left && !status; left--)
        if (!await_child(self, &status))
            return MW_FAIL(err, MW_DEVICE_FAULT, "a GPU was not scrubbed within %d seconds",
                           SCRUB_SECONDS);
    if (!self->orphaned)
        self->deadline = MW_NEVER;
    if (!status)
        return MW_OK;
    bool explained = read(reasons[0], reason, sizeof reason - 1) > 0;
    reason[strcspn(reason, "\n")] = '\0';
    return MW_FAIL(err, MW_DEVICE_FAULT, "a GPU that another tenant may have used %s%s",
                   explained ? "cannot be scrubbed: " : "killed the process that scrubs it",
                   reason);
}

static bool write_zero(const char *path) {
    int file = open(path, O_WRONLY | O_CLOEXEC);
    bool written = file >= 0 && write(file, "0", 1) == 1;
    return written && close(file) == 0;
}

static bool open_as(int fd, const char *path, int flags) {
    int opened = open(path, flags);
    return opened == fd || (opened >= 0 && dup2(opened, fd) == fd && close(opened) == 0);
}

static _Noreturn void give_up(const char *what) {
    perror(what);
    _exit(1);
}

static void prepare_launcher(const keeper *self, pid_t parent) {
    bool sandboxed = false;
    close(self->signals);
    /* With a session of its own, a proc that signals its group does not reach the keeper. */
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent)
        _exit(1);
    for (char **option = self->options; option < self->command; option += 2) {
        bool filter = strcmp(*option, "--filter") == 0;
        if (filter ? !open_as(MW_FILTER_FD, option[1], O_RDONLY)
                   : strcmp(*option, "--join") == 0 && !write_zero(option[1]))
            give_up(option[1]);
        sandboxed |= filter;
    }
    if (!sandboxed)
        return;
    /* The agent may be exempt from the kernel's killing for memory. */
    (void)write_zero("/proc/self/oom_score_adj");
    /* Were the output a terminal, bubblewrap would put that in the sandbox. */
    if (open_as(STDOUT_FILENO, "/dev/null", O_WRONLY))
        execv(self->command[0], self->command);
    give_up(self->command[0]);
}

static mw_status prepare(keeper *self, mw_error *err) {
    sigset_t watched;
    int reasons[2];
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGTERM);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    self->signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    if (self->signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
        pipe2(reasons, O_CLOEXEC | O_NONBLOCK) != 0)
        return MW_FAIL_ERRNO(err, "cannot watch over the procs' launcher");
    mw_status status = scrub(self, reasons, err);
    close(reasons[0]);
    close(reasons[1]);
    return status;
}

char **mw_keeper_run(char **arguments) {
    keeper self = {.options = arguments, .command = arguments};
    pid_t own = getpid();
    mw_error err;
    while (self.command[0] && self.command[1] && **self.command == '-')
        self.command += 2;
    if (!*self.command)
        return self.command;
    if (prepare(&self, &err) != MW_OK)
        refuse(&err);
    pid_t launcher = start_child();
    if (launcher == 0) {
        prepare_launcher(&self, own);
        return self.command;
    }
    int status;
    for (pid_t child; (child = await_child(&self, &status));)
        if (child == launcher)
            finish(status);
    finish(W_EXITCODE(0, SIGKILL));
}

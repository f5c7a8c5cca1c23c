/* The handler may have interrupted malloc or the loader, so it uses neither. */
#include "server/proc/crash.h"

#include "server/proc/module.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};

static struct {
    mw_crash *record;
    pid_t proc; /* its children inherit the handler */
    char program[PATH_MAX + 32];
    struct sigaction earlier[NSIG];
    _Atomic pid_t thread; /* the first that crashed */
    volatile sig_atomic_t unwinding;
    sigjmp_buf stack_is_corrupt;
    bool past_handler;
    mw_frames frames;
} watch;

mw_crash *mw_crashes_create(uint32_t count) {
    void *memory = mmap(NULL, count * sizeof(mw_crash), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *unused) {
    (void)unused;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
    watch.past_handler |= interrupted;
    /* A return address may belong to the next line, or the next function. */
    if (watch.past_handler && address)
        watch.frames.addresses[watch.frames.count++] = address - !interrupted;
    return watch.frames.count < MW_FRAMES_MAX ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* A call through a wild pointer leaves nothing to unwind from but its return address. */
static void step_out_of_nowhere(const siginfo_t *info, ucontext_t *context) {
#ifdef __x86_64__
    greg_t *registers = context->uc_mcontext.gregs;
    if (info->si_signo != SIGSEGV || registers[REG_RIP] != (greg_t)info->si_addr)
        return;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    registers[REG_RIP] = *(const greg_t *)registers[REG_RSP] - 1;
    registers[REG_RSP] += sizeof(greg_t);
#else
    (void)info;
    (void)context;
#endif
}

static void collect_frames(const siginfo_t *info, ucontext_t *context) {
    mcontext_t registers = context->uc_mcontext;
    if (sigsetjmp(watch.stack_is_corrupt, 1) == 0) {
        watch.unwinding = true;
        step_out_of_nowhere(info, context);
        _Unwind_Backtrace(add_frame, NULL);
    }
    watch.unwinding = false;
    context->uc_mcontext = registers;
}

/* posix_spawn would allocate, and fork would copy a process that may be huge. */
static void start_program(int input, int output) {
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (vfork() != 0)
        return;
    if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0)
        execve(watch.program, (char *[]){watch.program, NULL}, (char *[]){NULL});
    _exit(1);
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
}

/* The process is about to end, so it closes only what it must. */
static void name_frames(void) {
    int input[2];
    int output[2];
    if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0 ||
        write(input[1], &watch.frames, sizeof watch.frames) != sizeof watch.frames)
        return;
    start_program(input[0], output[1]);
    close(output[1]);
    /* The program writes once, and limits its own time. */
    (void)TEMP_FAILURE_RETRY(read(output[0], watch.record->backtrace, MW_BACKTRACE_MAX - 1));
}

static void leave_last_words(const siginfo_t *info, ucontext_t *context) {
    pid_t first = 0;
    if (atomic_compare_exchange_strong(&watch.thread, &first, gettid())) {
        watch.record->signal = info->si_signo;
        collect_frames(info, context);
        name_frames();
    } else if (first != gettid()) {
        for (;;)
            pause();
    } else if (watch.unwinding) {
        siglongjmp(watch.stack_is_corrupt, 1);
    }
}

static void on_signal(int number, siginfo_t *info, void *context) {
    const struct sigaction *earlier = &watch.earlier[number];
    if (getpid() == watch.proc)
        leave_last_words(info, context);
    (void)signal(number, SIG_DFL);
    if (info->si_code > 0 && (earlier->sa_flags & SA_SIGINFO) && earlier->sa_sigaction)
        earlier->sa_sigaction(number, info, context);
    (void)raise(number);
}

void mw_crash_watch(mw_crash *record) {
    static mw_crash_stack stack;
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    watch.record = record;
    watch.proc = getpid();
    snprintf(watch.program, sizeof watch.program, "%s/milkweed-backtrace", mw_plugin_dir());
    mw_crash_stack_lend(&stack);
    for (size_t i = 0; i < sizeof fatal_signals / sizeof *fatal_signals; i++)
        sigaction(fatal_signals[i], &action, &watch.earlier[fatal_signals[i]]);
}

void mw_crash_stack_lend(mw_crash_stack *stack) {
    stack_t present;
    stack->lent =
        sigaltstack(NULL, &present) == 0 && (present.ss_flags & SS_DISABLE) &&
        sigaltstack(&(stack_t){.ss_sp = stack->room, .ss_size = sizeof stack->room}, NULL) == 0;
}

void mw_crash_stack_take_back(const mw_crash_stack *stack) {
    if (stack->lent)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

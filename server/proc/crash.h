/* A crashing proc's last words. Its signal handler only collects return addresses. The program
 * milkweed-backtrace names them while the proc waits, and the text is left in memory that the
 * launcher shares. */
#ifndef MW_SERVER_PROC_CRASH_H
#define MW_SERVER_PROC_CRASH_H

#include "server/backtrace/frames.h"

#include <stdbool.h>

typedef struct mw_crash {
    int signal; /* 0 unless the proc has crashed */
    char backtrace[MW_BACKTRACE_MAX];
} mw_crash;

/* Zeroed records that children share with this process, for as long as it lives; or NULL. */
mw_crash *mw_crashes_create(uint32_t count);

/* In a new proc, which has one thread. A sanitizer still gets to report a fault. */
void mw_crash_watch(mw_crash *record);

/* Where the handler runs if the thread has used up its stack. It can be a local variable of the
 * thread's first function, which gives it back before it returns. */
typedef struct mw_crash_stack {
    bool lent;
    char room[64 * 1024];
} mw_crash_stack;

void mw_crash_stack_lend(mw_crash_stack *stack);
void mw_crash_stack_take_back(const mw_crash_stack *stack);

#endif

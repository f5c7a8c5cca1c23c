#include "server/proc/confinement.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool confined;

/* Changing the uid would leave the inheritable ones. */
static bool drop_capabilities(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0;
}

bool mw_confinement_enter(uid_t id) {
    confined = true;
    /* A core file would go wherever the host's core_pattern says. */
    return setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0 && setgroups(0, NULL) == 0 &&
           setresgid(id, id, id) == 0 && setresuid(id, id, id) == 0 && drop_capabilities() &&
           prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
           dup2(STDOUT_FILENO, STDERR_FILENO) >= 0;
}

void mw_confinement_start_proc(void) {
    static const char adjustment[] = "500";
    if (!confined)
        return;
    /* The program that names a crash's frames reads the proc's files in /proc. */
    (void)prctl(PR_SET_DUMPABLE, 1);
    /* When the mesh's memory runs out, the kernel then kills a proc sooner than the launcher. */
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score < 0)
        return;
    (void)!write(score, adjustment, sizeof adjustment - 1);
    close(score);
}

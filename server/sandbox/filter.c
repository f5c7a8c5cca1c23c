#include "server/sandbox/filter.h"

#include "api/status.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <sys/socket.h>

/* What would change the sandbox, what no namespace covers, and large parts of the kernel that a
 * computation can do without. A name that this architecture lacks is passed over. */
static const char *const refused[] = {
    /* clang-format off */
    "unshare", "setns", "chroot", "pivot_root", "mount", "umount", "umount2", "mount_setattr",
    "move_mount", "open_tree", "fsopen", "fsconfig", "fsmount", "fspick",
    "add_key", "keyctl", "request_key", "syslog", "open_by_handle_at", "fanotify_init",
    "quotactl", "quotactl_fd", "acct", "swapon", "swapoff", "reboot", "settimeofday",
    "clock_settime", "init_module", "finit_module", "delete_module", "kexec_load",
    "kexec_file_load", "iopl", "ioperm", "modify_ldt", "uselib", "vhangup",
    "bpf", "perf_event_open", "userfaultfd", "io_uring_setup", "io_uring_enter",
    "io_uring_register"
    /* clang-format on */
};

/* These give a negated errno. */

static int refuse_calls(scmp_filter_ctx filter) {
    int result = 0;
    for (size_t i = 0; !result && i < sizeof refused / sizeof *refused; i++) {
        int call = seccomp_syscall_resolve_name(refused[i]);
        if (call >= 0)
            result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 0);
    }
    return result;
}

/* Every other namespace needs a capability, which only a new user namespace would give. A filter
 * cannot read clone3's flags, and the C library falls back on clone. */
static int refuse_user_namespaces(scmp_filter_ctx filter) {
    int result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
                                  SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER));
    return result ? result : seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
}

/* AF_VSOCK, for one, reaches out of a network namespace. */
static int refuse_rare_sockets(scmp_filter_ctx filter, int call) {
    const uint32_t action = SCMP_ACT_ERRNO(EAFNOSUPPORT);
    int result = seccomp_rule_add(filter, action, call, 1, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    for (unsigned family = 0; !result && family < AF_NETLINK; family++)
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
            result = seccomp_rule_add(filter, action, call, 1, SCMP_A0(SCMP_CMP_EQ, family));
    return result;
}

mw_status mw_filter_write(int fd, mw_error *err) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        return MW_FAIL_MEMORY(err);
    /* The calls of another architecture, such as i386, have other numbers. */
    int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
    result = result ? result : refuse_calls(filter);
    result = result ? result : refuse_user_namespaces(filter);
    result = result ? result : refuse_rare_sockets(filter, SCMP_SYS(socket));
    result = result ? result : refuse_rare_sockets(filter, SCMP_SYS(socketpair));
    result = result ? result : seccomp_export_bpf(filter, fd);
    seccomp_release(filter);
    errno = -result;
    return result ? MW_FAIL_ERRNO(err, "cannot make the seccomp filter") : MW_OK;
}

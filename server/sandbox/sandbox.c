#include "server/sandbox/sandbox.h"

#include "api/limits.h"
#include "api/name.h"
#include "api/status.h"
#include "server/channel/control.h"
#include "server/sandbox/filter.h"
#include "server/sandbox/grants.h"
#include "server/sandbox/uids.h"
#include "server/sandbox/view.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* For bubblewrap, the launcher and its helpers. */
#define LAUNCHER_MEMORY (64 * MW_MIB)
#define LAUNCHER_PIDS 8

struct mw_sandboxes {
    const mw_sandbox_options *options;
    const char *host, *program;
    char bubblewrap[PATH_MAX], folder[PATH_MAX];
    char uids[PATH_MAX + 8], filter[PATH_MAX + MW_NAME_MAX + 16];
    int lock; /* the filter's file, which no second agent of this name can have */
    mw_grants grants;
    mw_cgroup top;
};

static mw_status find_bubblewrap(mw_sandboxes *self, mw_error *err) {
    const char *rest = getenv("PATH");
    char path[PATH_MAX];
    for (rest = rest ? rest : "/usr/bin"; *rest; rest += strspn(rest, ":")) {
        int length = (int)strcspn(rest, ":");
        snprintf(path, sizeof path, "%.*s/bwrap", length, rest);
        if (*rest == '/' && access(path, X_OK) == 0 && realpath(path, self->bubblewrap))
            return MW_OK;
        rest += length;
    }
    return MW_FAIL(err, MW_NOT_FOUND, "bwrap is not on the PATH: install bubblewrap");
}

static mw_status open_folder(mw_sandboxes *self, struct stat *folder, mw_error *err) {
    const char *given = self->options->folder;
    if ((mkdir(given, S_IRWXU) != 0 && errno != EEXIST) || !realpath(given, self->folder) ||
        stat(self->folder, folder) != 0)
        return MW_FAIL_ERRNO(err, "cannot make the folder %s", given);
    if (folder->st_uid != 0 || folder->st_mode & (S_IWGRP | S_IWOTH))
        return MW_FAIL(err, MW_PERMISSION_DENIED, "only root may be able to write to %s", given);
    snprintf(self->uids, sizeof self->uids, "%s/uids", self->folder);
    snprintf(self->filter, sizeof self->filter, "%s/%s.seccomp", self->folder, self->host);
    return mw_uids_check(self->uids, self->options->uids, err);
}

static mw_status write_filter(mw_sandboxes *self, mw_error *err) {
    self->lock = open(self->filter, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (self->lock >= 0 && flock(self->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return MW_FAIL(err, MW_ALREADY_EXISTS, "another agent of the host %s is using %s",
                       self->host, self->folder);
    if (self->lock < 0 || ftruncate(self->lock, 0) != 0)
        return MW_FAIL_ERRNO(err, "cannot write %s", self->filter);
    return mw_filter_write(self->lock, err);
}

static mw_status prepare(mw_sandboxes *self, mw_error *err) {
    const char *trusted[] = {self->folder, self->program, self->bubblewrap, NULL};
    struct stat folder;
    char name[MW_NAME_MAX + 64];
    if (geteuid() != 0)
        return MW_FAIL(err, MW_PERMISSION_DENIED, "it takes root to give each tenant a uid");
    MW_TRY(find_bubblewrap(self, err));
    MW_TRY(open_folder(self, &folder, err));
    MW_TRY(mw_grants_read(&self->grants, self->options, trusted, err));
    MW_TRY(write_filter(self, err));
    /* The lock makes this name the agent's alone, and its successor finds the same one. */
    snprintf(name, sizeof name, "milkweed-%s-%jx-%jx", self->host, (uintmax_t)folder.st_dev,
             (uintmax_t)folder.st_ino);
    return mw_cgroup_create_top(&self->top, self->options->cgroup, name, err);
}

mw_status mw_sandboxes_create(mw_sandboxes **out, const mw_sandbox_options *options,
                              const char *host, const char *program, mw_error *err) {
    mw_sandboxes *self = malloc(sizeof *self);
    if (!self)
        return MW_FAIL_MEMORY(err);
    *self = (mw_sandboxes){.options = options, .host = host, .program = program, .lock = -1};
    mw_status status = prepare(self, err);
    if (status == MW_OK)
        *out = self;
    else
        mw_sandboxes_destroy(self);
    return status;
}

void mw_sandboxes_destroy(mw_sandboxes *self) {
    if (!self)
        return;
    mw_cgroup_remove_waiting(&self->top);
    mw_grants_clear(&self->grants);
    if (self->lock >= 0)
        close(self->lock);
    free(self);
}

static mw_status check_network(const mw_sandboxes *self, const char *tenant, mw_error *err) {
    const mw_sandbox_options *options = self->options;
    for (unsigned i = 0; i < options->networked_count; i++)
        if (!options->networked[i] || strcmp(options->networked[i], tenant) == 0)
            return MW_OK;
    return MW_FAIL(err, MW_PERMISSION_DENIED,
                   "the tenant %s may not have this host's network: its operator can allow that "
                   "with --allow-network",
                   tenant);
}

static mw_status plan_memory(mw_sandbox *sandbox, const mw_sandboxes *self,
                             const mw_sandbox_request *request, mw_error *err) {
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t each = request->memory ? request->memory : self->options->proc_memory;
    bool fits = each <= physical / request->procs;
    sandbox->memory = fits ? each * request->procs : physical;
    if (fits || !request->memory)
        return MW_OK;
    return MW_FAIL(err, MW_NO_CAPACITY,
                   "the host has %" PRIu64 " MiB of memory, which is less than %u times %" PRIu64
                   " MiB",
                   physical / MW_MIB, request->procs, each / MW_MIB);
}

/* The launcher is the first process of its namespace, so all the others end with it. */
static void add_bubblewrap(const mw_sandboxes *self, const mw_sandbox *sandbox, mw_words *command) {
    MW_WORDS_ADD(command, "--filter", self->filter, self->bubblewrap, "--seccomp");
    mw_words_format(command, "%d", MW_FILTER_FD);
    MW_WORDS_ADD(command, "--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-uts",
                 "--unshare-cgroup-try", "--new-session", "--cap-drop", "ALL", "--cap-add",
                 "CAP_SETUID", "--cap-add", "CAP_SETGID");
    if (sandbox->offline)
        MW_WORDS_ADD(command, "--unshare-net");
}

static void add_view(const mw_sandboxes *self, const mw_sandbox *sandbox,
                     const mw_sandbox_request *request, mw_words *command) {
    char plugins[PATH_MAX];
    snprintf(plugins, sizeof plugins, "%.*s", (int)(strrchr(self->program, '/') - self->program),
             self->program);
    mw_view_add_system(command, !sandbox->offline);
    if (request->gpu_count)
        mw_view_add_driver(command, request->between_hosts);
    for (size_t i = 0; i < request->gpu_count; i++)
        mw_view_add_gpu(command, request->gpu_minors[i]);
    mw_view_add_mount(command, "--ro-bind", plugins, plugins);
    mw_grants_add(&self->grants, request->tenant ? request->tenant : "", command);
}

mw_status mw_sandbox_open(mw_sandbox *sandbox, mw_sandboxes *self,
                          const mw_sandbox_request *request, mw_words *command,
                          mw_words *environment, mw_error *err) {
    const mw_sandbox_options *options = self->options;
    const char *tenant = request->tenant ? request->tenant : "";
    uint32_t uid = options->uids.first;
    if (request->asks_network)
        MW_TRY(check_network(self, tenant, err));
    sandbox->offline = !request->asks_network && !(request->gpu_count && request->between_hosts);
    MW_TRY(plan_memory(sandbox, self, request, err));
    if (request->tenant)
        MW_TRY(mw_uids_find(self->uids, options->uids, tenant, &uid, err));
    mw_cgroup_limits limits = {.memory = sandbox->memory + LAUNCHER_MEMORY,
                               .pids =
                                   (uint64_t)options->proc_pids * request->procs + LAUNCHER_PIDS,
                               .cpus = options->proc_cpus * request->procs};
    MW_TRY(mw_cgroup_create(&sandbox->cgroup, &self->top, tenant, request->mesh, &limits, err));
    mw_cgroup_add_joins(&sandbox->cgroup, command);
    add_bubblewrap(self, sandbox, command);
    add_view(self, sandbox, request, command);
    MW_WORDS_ADD(command, "--", self->program, "become");
    mw_words_format(command, "%u", uid);
    /* Two agents' sandboxes on one machine share no memory, so NCCL must see two hosts. */
    mw_words_format(environment, "NCCL_HOSTID=%s", self->host);
    mw_words_format(environment, "USER=%s", tenant);
    mw_view_add_variables(environment, options);
    return MW_OK;
}

bool mw_sandbox_claim_memory_kill(mw_sandbox *sandbox) {
    bool unclaimed = mw_cgroup_count_memory_kills(&sandbox->cgroup) > sandbox->memory_kills;
    sandbox->memory_kills += unclaimed;
    return unclaimed;
}

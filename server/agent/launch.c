/* The command that starts a share's keeper and launcher, in a sandbox if the agent isolates. */
#include "api/status.h"
#include "server/agent/state.h"
#include "server/sandbox/view.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct launch {
    mw_words command, environment;
} launch;

static mw_status run(const mw_agent *agent, launch *self, int socket, int log, pid_t *keeper,
                     mw_error *err) {
    mw_program program = {.arguments = mw_words_get(&self->command),
                          .environment =
                              agent->sandboxes ? mw_words_get(&self->environment) : environ,
                          .fd = socket,
                          .child_fd = MW_LAUNCHER_FD,
                          .log = log};
    if (!program.arguments || !program.environment)
        return MW_FAIL_MEMORY(err);
    return mw_program_run(agent, &program, keeper, err);
}

static void clear(launch *self) {
    mw_words_clear(&self->command);
    mw_words_clear(&self->environment);
}

/* A GPU that is to be scrubbed has no known tenant until mw_launch_note_start, so a scrub that
 * fails, or is cut short, is done again. */
static void take_gpu(mw_gpu *gpu, const mw_share *share, mw_words *command) {
    bool foreign = gpu->used && strcmp(gpu->tenant, share->tenant) != 0;
    if (foreign)
        MW_WORDS_ADD(command, "--scrub", gpu->uuid);
    snprintf(gpu->tenant, sizeof gpu->tenant, "%s", foreign ? "" : share->tenant);
    gpu->used = true;
    gpu->mesh = share->id;
}

void mw_launch_note_start(const mw_share *share) {
    const mw_agent *agent = share->agent;
    for (uint32_t i = 0; i < agent->gpu_count; i++)
        if (agent->gpus[i].mesh == share->id)
            memcpy(agent->gpus[i].tenant, share->tenant, sizeof share->tenant);
}

static mw_status open_sandbox(mw_share *share, const Pb__StartMesh *start, launch *self,
                              mw_error *err) {
    unsigned *minors = calloc(start->n_gpus + 1, sizeof *minors);
    if (!minors)
        return MW_FAIL_MEMORY(err);
    for (size_t i = 0; i < start->n_gpus; i++)
        minors[i] = share->agent->gpus[start->gpus[i]].minor;
    mw_sandbox_request request = {.tenant = share->tenant,
                                  .mesh = share->id,
                                  .procs = share->count,
                                  .memory = start->setup ? start->setup->memory : 0,
                                  .asks_network = start->setup && start->setup->network,
                                  .between_hosts = share->placement_count > 1,
                                  .gpu_minors = minors,
                                  .gpu_count = start->n_gpus};
    mw_status status = mw_sandbox_open(&share->sandbox, share->agent->sandboxes, &request,
                                       &self->command, &self->environment, err);
    free(minors);
    return status;
}

static mw_status compose(mw_share *share, const Pb__StartMesh *start, launch *self, mw_error *err) {
    const mw_agent *agent = share->agent;
    MW_WORDS_ADD(&self->command, "milkweed-proc", "keep");
    for (size_t i = 0; i < start->n_gpus; i++) {
        if (start->gpus[i] >= agent->gpu_count)
            return MW_FAIL(err, MW_PROTOCOL_ERROR, "the host has no GPU %u", start->gpus[i]);
        take_gpu(&agent->gpus[start->gpus[i]], share, &self->command);
    }
    if (agent->sandboxes)
        MW_TRY(open_sandbox(share, start, self, err));
    MW_WORDS_ADD(&self->command, "launch");
    mw_words_format(&self->command, "%u", share->count);
    for (size_t i = 0; i < start->n_gpus; i++)
        MW_WORDS_ADD(&self->command, agent->gpus[start->gpus[i]].uuid);
    return MW_OK;
}

mw_status mw_launch(mw_share *share, const Pb__StartMesh *start, int socket, mw_error *err) {
    launch self = {0};
    mw_status status = compose(share, start, &self, err);
    if (status == MW_OK)
        status = run(share->agent, &self, socket, STDERR_FILENO, &share->launcher, err);
    if (status != MW_OK)
        mw_cgroup_remove_waiting(&share->sandbox.cgroup);
    clear(&self);
    return status;
}

/* A launcher whose agent has hung up ends at once, and well. */
static mw_status run_trial(const mw_agent *agent, launch *self, int log, mw_error *err) {
    char reason[512] = "";
    int sockets[2];
    pid_t keeper;
    int ending = 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return MW_FAIL_ERRNO(err, "cannot make a launcher's socket");
    shutdown(sockets[0], SHUT_WR);
    mw_status status = run(agent, self, sockets[1], log, &keeper, err);
    if (status == MW_OK)
        TEMP_FAILURE_RETRY(waitpid(keeper, &ending, 0));
    close(sockets[0]);
    close(sockets[1]);
    if (!ending)
        return status;
    if (pread(log, reason, sizeof reason - 1, 0) <= 0)
        snprintf(reason, sizeof reason, "it ended with status %d", WEXITSTATUS(ending));
    reason[strcspn(reason, "\n")] = '\0';
    return MW_FAIL(err, MW_UNSUPPORTED, "a trial sandbox failed: %s", reason);
}

static mw_status try_sandbox(const mw_agent *agent, mw_error *err) {
    launch self = {0};
    mw_sandbox sandbox = {0};
    int log = memfd_create("milkweed-trial", MFD_CLOEXEC);
    if (log < 0)
        return MW_FAIL_ERRNO(err, "cannot make a memory file");
    MW_WORDS_ADD(&self.command, "milkweed-proc", "keep");
    mw_status status =
        mw_sandbox_open(&sandbox, agent->sandboxes, &(mw_sandbox_request){.procs = 1},
                        &self.command, &self.environment, err);
    MW_WORDS_ADD(&self.command, "launch", "1");
    if (status == MW_OK)
        status = run_trial(agent, &self, log, err);
    mw_cgroup_remove_waiting(&sandbox.cgroup);
    clear(&self);
    close(log);
    return status;
}

static mw_status prepare_sandboxes(mw_agent *agent, mw_error *err) {
    MW_TRY(mw_sandboxes_create(&agent->sandboxes, agent->options.sandbox, agent->name,
                               agent->proc_path, err));
    for (uint32_t i = 0; i < agent->gpu_count; i++) {
        MW_TRY(mw_view_find_gpu(agent->gpus[i].uuid, &agent->gpus[i].minor, err));
        /* Before this agent started, it may have been any tenant's. */
        agent->gpus[i].used = true;
    }
    return try_sandbox(agent, err);
}

mw_status mw_launch_prepare(mw_agent *agent, mw_error *err) {
    mw_error cause;
    if (!agent->options.sandbox->isolate || prepare_sandboxes(agent, &cause) == MW_OK)
        return MW_OK;
    return MW_FAIL(err, cause.code, "cannot isolate tenants: %s", cause.message);
}

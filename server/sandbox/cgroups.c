#include "server/sandbox/cgroups.h"

#include "api/clock.h"
#include "api/status.h"
#include "server/sandbox/hierarchy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CPU_PERIOD_US = 100000, /* the kernel's default */
    REMOVAL_SECONDS = 10,
    RETRY_US = 10000,
    PIDS_MOST = 1 << 22
};

static const char *const controllers[] = {
    [MW_CGROUP_MEMORY] = "memory", [MW_CGROUP_CPU] = "cpu", [MW_CGROUP_PIDS] = "pids"};

static const char *path_of(const char *folder, const char *name, char path[PATH_MAX]) {
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ? path : "";
}

/* It leaves errno for the caller. */
static mw_status set(const char *folder, const char *name, const char *text, mw_error *err) {
    char path[PATH_MAX];
    int file = open(path_of(folder, name, path), O_WRONLY | O_CLOEXEC);
    int failure = file >= 0 && write(file, text, strlen(text)) >= 0 ? 0 : errno;
    if (failure)
        mw_error_set_errno(err, "cannot write %s to %s", text, path);
    if (file >= 0)
        close(file);
    errno = failure;
    return failure ? MW_IO_ERROR : MW_OK;
}

static mw_status set_number(const char *folder, const char *name, uint64_t number, mw_error *err) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    return set(folder, name, text, err);
}

static mw_status make(const char *folder, mw_error *err) {
    if (mkdir(folder, 0755) != 0 && errno != EEXIST)
        return MW_FAIL_ERRNO(err, "cannot make the cgroup %s", folder);
    return MW_OK;
}

static void kill_members(const char *folder) {
    char path[PATH_MAX];
    char line[32];
    if (set(folder, "cgroup.kill", "1", NULL) == MW_OK)
        return;
    FILE *members = fopen(path_of(folder, "cgroup.procs", path), "re");
    while (members && fgets(line, sizeof line, members)) {
        pid_t member = (pid_t)strtol(line, NULL, 10);
        if (member > 0)
            kill(member, SIGKILL);
    }
    if (members)
        (void)fclose(members);
}

static bool remove_tree(const char *folder) {
    char path[PATH_MAX];
    if (rmdir(folder) == 0 || access(folder, F_OK) != 0)
        return true;
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (entry->d_type == DT_DIR && *entry->d_name != '.')
            remove_tree(path_of(folder, entry->d_name, path));
    if (entries)
        closedir(entries);
    kill_members(folder);
    return rmdir(folder) == 0;
}

static bool remove_tree_waiting(const char *folder) {
    for (int64_t deadline = mw_deadline(REMOVAL_SECONDS); !remove_tree(folder); usleep(RETRY_US))
        if (mw_now() > deadline)
            return false;
    return true;
}

/* In version 2 a cgroup's children have only the controllers that it hands down. */
static mw_status hand_down(const char *folder, int controller, mw_error *err) {
    char text[16];
    snprintf(text, sizeof text, "+%s", controllers[controller]);
    return set(folder, "cgroup.subtree_control", text, err);
}

/* It can do that only while it has no process of its own, so the agent moves to a child. */
static mw_status step_aside(const char *own, int controller, mw_error *err) {
    char leaf[PATH_MAX];
    MW_TRY(make(path_of(own, "milkweed-agent", leaf), err));
    if (set(leaf, "cgroup.procs", "0", err) == MW_OK && hand_down(own, controller, err) == MW_OK)
        return MW_OK;
    (void)set(own, "cgroup.procs", "0", NULL);
    rmdir(leaf);
    return MW_FAIL(err, MW_UNSUPPORTED,
                   "the cgroup %s has other processes: give the agent one of its own, as systemd's "
                   "Delegate=yes does, or name an empty one with --cgroup",
                   own);
}

static mw_status prepare_parent(const char *folder, bool own, int controller, mw_error *err) {
    if (hand_down(folder, controller, err) == MW_OK)
        return MW_OK;
    if (errno == EBUSY && own)
        return step_aside(folder, controller, err);
    if (errno == EBUSY)
        return MW_FAIL(err, MW_UNSUPPORTED, "the cgroup %s must have no process", folder);
    if (errno == ENOENT)
        return MW_FAIL(err, MW_UNSUPPORTED, "%s is not a cgroup that has the controller %s", folder,
                       controllers[controller]);
    return MW_IO_ERROR;
}

mw_status mw_cgroup_create_top(mw_cgroup *top, const char *parent, const char *name,
                               mw_error *err) {
    mw_hierarchy parents[MW_CGROUP_CONTROLLERS];
    char path[PATH_MAX];
    for (int i = 0; i < MW_CGROUP_CONTROLLERS; i++) {
        MW_TRY(mw_hierarchy_find("/proc/self", controllers[i], parent, &parents[i], err));
        if (!remove_tree_waiting(path_of(parents[i].folder, name, path)))
            return MW_FAIL(err, MW_UNAVAILABLE, "an earlier agent's processes are stuck in %s",
                           path);
    }
    for (int i = 0; i < MW_CGROUP_CONTROLLERS; i++) {
        top->v2[i] = parents[i].v2;
        if (top->v2[i])
            MW_TRY(prepare_parent(parents[i].folder, !parent, i, err));
        MW_TRY(make(path_of(parents[i].folder, name, path), err));
        if (!(top->folders[i] = strdup(path)))
            return MW_FAIL_MEMORY(err);
        if (top->v2[i])
            MW_TRY(hand_down(path, i, err));
    }
    return MW_OK;
}

/* A kernel that does not account for swap lacks its files. */
static mw_status limit_memory(const char *folder, bool v2, uint64_t bytes, mw_error *err) {
    MW_TRY(set_number(folder, v2 ? "memory.max" : "memory.limit_in_bytes", bytes, err));
    if (set_number(folder, v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes", v2 ? 0 : bytes,
                   err) != MW_OK &&
        errno != ENOENT)
        return MW_IO_ERROR;
    /* It may have inherited the setting by which processes wait for memory instead of dying. */
    return v2 ? MW_OK : set(folder, "memory.oom_control", "0", err);
}

static mw_status limit(const mw_cgroup *cgroup, const mw_cgroup_limits *limits, mw_error *err) {
    MW_TRY(limit_memory(cgroup->folders[MW_CGROUP_MEMORY], cgroup->v2[MW_CGROUP_MEMORY],
                        limits->memory, err));
    MW_TRY(set_number(cgroup->folders[MW_CGROUP_PIDS], "pids.max",
                      limits->pids < PIDS_MOST ? limits->pids : PIDS_MOST, err));
    if (limits->cpus == 0)
        return MW_OK;
    return set_number(cgroup->folders[MW_CGROUP_CPU],
                      cgroup->v2[MW_CGROUP_CPU] ? "cpu.max" : "cpu.cfs_quota_us",
                      (uint64_t)(limits->cpus * CPU_PERIOD_US), err);
}

mw_status mw_cgroup_create(mw_cgroup *cgroup, const mw_cgroup *top, const char *tenant,
                           uint64_t mesh, const mw_cgroup_limits *limits, mw_error *err) {
    char parent[PATH_MAX];
    char path[PATH_MAX];
    char name[32];
    snprintf(name, sizeof name, "mesh-%" PRIu64, mesh);
    cgroup->of_mesh = true;
    for (int i = 0; i < MW_CGROUP_CONTROLLERS; i++) {
        snprintf(parent, sizeof parent, "%s/tenant-%s", top->folders[i], tenant);
        cgroup->v2[i] = top->v2[i];
        if (!(cgroup->folders[i] = strdup(path_of(parent, name, path))))
            return MW_FAIL_MEMORY(err);
        MW_TRY(make(parent, err));
        if (top->v2[i])
            MW_TRY(hand_down(parent, i, err));
        MW_TRY(make(path, err));
    }
    return limit(cgroup, limits, err);
}

/* A thread that moves itself by `tasks` spares the kernel a wait for every CPU. */
void mw_cgroup_add_joins(const mw_cgroup *cgroup, mw_words *command) {
    for (int i = 0; i < MW_CGROUP_CONTROLLERS; i++) {
        if (i && strcmp(cgroup->folders[i], cgroup->folders[i - 1]) == 0)
            continue;
        MW_WORDS_ADD(command, "--join");
        mw_words_format(command, "%s/%s", cgroup->folders[i],
                        cgroup->v2[i] ? "cgroup.procs" : "tasks");
    }
}

uint64_t mw_cgroup_count_memory_kills(const mw_cgroup *cgroup) {
    static const char key[] = "oom_kill ";
    const char *folder = cgroup->folders[MW_CGROUP_MEMORY];
    const char *name = cgroup->v2[MW_CGROUP_MEMORY] ? "memory.events" : "memory.oom_control";
    char path[PATH_MAX];
    char line[64];
    uint64_t count = 0;
    FILE *events = folder ? fopen(path_of(folder, name, path), "re") : NULL;
    while (events && fgets(line, sizeof line, events))
        if (strncmp(line, key, strlen(key)) == 0)
            count = strtoull(line + strlen(key), NULL, 10);
    if (events)
        (void)fclose(events);
    return count;
}

/* A tenant's cgroup goes with its last mesh, and until then the kernel refuses. */
static void forget(char **folder, bool of_mesh) {
    if (of_mesh) {
        *strrchr(*folder, '/') = '\0';
        rmdir(*folder);
    }
    free(*folder);
    *folder = NULL;
}

bool mw_cgroup_remove(mw_cgroup *cgroup) {
    for (int i = MW_CGROUP_CONTROLLERS; i-- > 0;) {
        if (!cgroup->folders[i])
            continue;
        if (!remove_tree(cgroup->folders[i]))
            return false;
        forget(&cgroup->folders[i], cgroup->of_mesh);
    }
    return true;
}

void mw_cgroup_remove_waiting(mw_cgroup *cgroup) {
    for (int64_t deadline = mw_deadline(REMOVAL_SECONDS);
         !mw_cgroup_remove(cgroup) && mw_now() < deadline;)
        usleep(RETRY_US);
    for (int i = 0; i < MW_CGROUP_CONTROLLERS; i++)
        forget(&cgroup->folders[i], false);
}

/* The modules that the service has sent, in sealed memory files: a proc can map one, and cannot
 * change it under another. */
#include "api/status.h"
#include "server/agent/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct mw_module_file {
    uint64_t number;
    UT_hash_handle hh;
    int fd;
    uint64_t received;
    int failure; /* an errno, for the spawn that wants the module */
} mw_module_file;

static mw_module_file *find(const mw_agent *agent, uint64_t number) {
    mw_module_file *file;
    MW_TABLE_FIND(agent->modules, number, file);
    return file;
}

static mw_module_file *create(mw_agent *agent, uint64_t number) {
    mw_module_file *file = calloc(1, sizeof *file);
    if (!file)
        return NULL;
    file->number = number;
    MW_TABLE_ADD(agent->modules, number, file);
    if (!MW_TABLE_ADDED(file)) {
        free(file);
        return NULL;
    }
    file->fd = memfd_create("milkweed-module", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    file->failure = file->fd < 0 ? errno : 0;
    return file;
}

void mw_modules_put(mw_agent *agent, const Pb__PutModule *put, mw_bytes data) {
    mw_module_file *file = find(agent, put->module);
    if (!file)
        file = create(agent, put->module);
    if (!file || file->failure || file->received >= put->size)
        return;
    errno = ENOSPC;
    file->received += data.size;
    int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_SEAL;
    if (write(file->fd, data.data, data.size) != (ssize_t)data.size ||
        (file->received == put->size && fcntl(file->fd, F_ADD_SEALS, seals) != 0))
        file->failure = errno;
}

void mw_modules_drop(mw_agent *agent, uint64_t number) {
    mw_module_file *file = find(agent, number);
    if (!file)
        return;
    HASH_DEL(agent->modules, file);
    if (file->fd >= 0)
        close(file->fd);
    free(file);
}

void mw_modules_clear(mw_agent *agent) {
    while (agent->modules)
        mw_modules_drop(agent, agent->modules->number);
}

mw_status mw_modules_open(mw_agent *agent, uint64_t number, int *fd, mw_error *err) {
    const mw_module_file *file = find(agent, number);
    if (!file)
        file = create(agent, number);
    errno = file ? file->failure : ENOMEM;
    if (!file || file->failure || (*fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return MW_FAIL_ERRNO(err, "cannot store the module");
    return MW_OK;
}

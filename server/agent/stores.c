/* The contents of each tenant's synced files, in one sparse memory file a tenant. The service
 * decides what lies where, and launchers read it. The agent only writes. */
#include "api/status.h"
#include "server/agent/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct mw_store {
    uint64_t number;
    UT_hash_handle hh;
    int fd;
    int failure; /* an errno, for whoever wants the store */
} mw_store;

static mw_store *open_store(mw_agent *agent, uint64_t number) {
    mw_store *store;
    MW_TABLE_FIND(agent->stores, number, store);
    if (store || !(store = calloc(1, sizeof *store)))
        return store;
    store->number = number;
    MW_TABLE_ADD(agent->stores, number, store);
    if (!MW_TABLE_ADDED(store)) {
        free(store);
        return NULL;
    }
    store->fd = memfd_create("milkweed-files", MFD_CLOEXEC);
    store->failure = store->fd < 0 || fchmod(store->fd, S_IRUSR) != 0 ? errno : 0;
    return store;
}

void mw_stores_put(mw_agent *agent, const Pb__Extent *extent, mw_bytes data) {
    mw_store *store = open_store(agent, extent->store);
    errno = ENOSPC;
    if (store && !store->failure &&
        pwrite(store->fd, data.data, data.size, (off_t)extent->offset) != (ssize_t)data.size)
        store->failure = errno;
}

void mw_stores_drop(mw_agent *agent, const Pb__Extent *extent) {
    const mw_store *store = open_store(agent, extent->store);
    if (store && store->fd >= 0)
        (void)fallocate(store->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                        (off_t)extent->offset, (off_t)extent->size);
}

void mw_stores_clear(mw_agent *agent) {
    mw_store *store;
    MW_TABLE_RELEASE(agent->stores, store);
    for (mw_store *next; store; store = next) {
        next = store->hh.next;
        if (store->fd >= 0)
            close(store->fd);
        free(store);
    }
    mw_task_cancel(&agent->acknowledge_stored);
    agent->stored = 0;
}

mw_status mw_stores_open(mw_agent *agent, uint64_t number, int *fd, mw_error *err) {
    const mw_store *store = open_store(agent, number);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", store ? store->fd : -1);
    errno = store ? store->failure : ENOMEM;
    if (!store || store->failure || (*fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        return MW_FAIL_ERRNO(err, "cannot store the folder's files");
    return MW_OK;
}

static void report_stored(void *context) {
    mw_agent *agent = context;
    Pb__Report report = PB__REPORT__INIT;
    report.kind_case = PB__REPORT__KIND_STORED;
    report.stored = agent->stored;
    agent->stored = 0;
    mw_agent_report(agent, &report, (mw_bytes){0});
}

/* In a later turn: a service in this process would otherwise send everything in this one. */
void mw_stores_acknowledge(mw_agent *agent, size_t size) {
    bool due = agent->stored;
    agent->stored += MW_PIECE_COST + size;
    if (due)
        return;
    agent->acknowledge_stored = (mw_task){.run = report_stored, .context = agent};
    mw_loop_schedule(agent->loop, &agent->acknowledge_stored, 0);
}

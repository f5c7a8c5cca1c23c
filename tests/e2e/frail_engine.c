/* The class "engine" on a stand-in for a GPU, which is the CPU's backend with an error that sticks;
 * and functions that bring one rank to grief. */
#include "gpu/cpu/cpu.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_bool spoilt;

static mw_status poll_device(void *device, bool *idle, mw_error *err) {
    if (atomic_load(&spoilt))
        return MW_FAIL(err, MW_DEVICE_FAULT, "an illegal address");
    return mw_cpu_backend.poll(device, idle, err);
}

/* The linker puts it in the place of mw_backend_load. */
__typeof__(mw_backend_load) load_stand_in __asm__("__wrap_mw_backend_load");

mw_status load_stand_in(mw_device device, const char *plugin_dir, const mw_backend **backend,
                        mw_error *err) {
    static mw_backend stand_in;
    (void)device;
    (void)plugin_dir;
    (void)err;
    stand_in = mw_cpu_backend;
    stand_in.poll = poll_device;
    *backend = &stand_in;
    return MW_OK;
}

/* As with a kernel, the launch succeeds. */
static mw_status stray(mw_invocation *call, mw_error *err) {
    int rank;
    MW_TRY(mw_invocation_read(call, err, "i", &rank));
    if (rank == (int)mw_invocation_rank(call))
        atomic_store(&spoilt, true);
    return MW_OK;
}

static mw_status mislaunch(mw_invocation *call, mw_error *err) {
    (void)call;
    return MW_FAIL(err, MW_DEVICE_FAULT, "too many threads in a block");
}

/* One rank stays in it until the file exists. */
static mw_status linger(mw_invocation *call, mw_error *err) {
    int rank;
    const char *path;
    MW_TRY(mw_invocation_read(call, err, "[i, s]", &rank, &path));
    while (rank == (int)mw_invocation_rank(call) && access(path, F_OK) != 0)
        usleep(10000);
    return MW_OK;
}

MW_FUNCTIONS(MW_FUNCTION(stray), MW_FUNCTION(mislaunch), MW_FUNCTION(linger));

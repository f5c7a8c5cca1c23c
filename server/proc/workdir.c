#include "server/proc/workdir.h"

#include "api/decode.h"
#include "api/status.h"
#include "server/channel/tree.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static mw_status install(const mw_install_files *files, const mw_sync_packet *order,
                         mw_error *err) {
    mw_vector encoded = {0};
    mw_arena arena;
    Pb__Folder *folder;
    if (order->size && !mw_vector_extend(&encoded, order->size))
        return MW_FAIL_MEMORY(err);
    if (pread(files->store, encoded.data, encoded.size, (off_t)order->offset) !=
        (ssize_t)encoded.size)
        return MW_FAIL_ERRNO(err, "cannot read the folder's list");
    MW_TRY(mw_decode(&pb__folder__descriptor, (mw_bytes){encoded.data, encoded.size}, &arena,
                     &folder, err));
    /* A proc may have taken its own rights away. */
    (void)fchmod(files->root, S_IRWXU);
    return mw_install(files, folder, err);
}

/* Its memory goes with it. */
static _Noreturn void become_installer(const mw_workdir *workdir, const mw_sync_packet *order) {
    mw_error err;
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    mw_status status = install(&workdir->files, order, &err);
    mw_verdict_send(MW_LAUNCH_SYNCED, 0, status == MW_OK ? NULL : &err);
    _exit(0);
}

static mw_status start_installer(mw_workdir *workdir, const mw_sync_packet *order, mw_error *err) {
    mw_install_files *files = &workdir->files;
    if (!*workdir->path) {
        snprintf(workdir->path, sizeof workdir->path, "%s", order->path);
        /* In a sandbox the agent has not made it. */
        (void)mkdir(workdir->path, S_IRWXU);
        files->root = mw_tree_open(AT_FDCWD, workdir->path);
        files->journal = memfd_create("milkweed-synced", MFD_CLOEXEC);
    }
    if (files->root < 0 || files->journal < 0)
        return MW_FAIL_ERRNO(err, "cannot open the working directory %s", workdir->path);
    pid_t child = fork();
    if (child == 0)
        become_installer(workdir, order);
    if (child < 0)
        return MW_FAIL_ERRNO(err, "cannot start a process to write the working directory");
    workdir->installer = child;
    return MW_OK;
}

void mw_workdir_sync(mw_workdir *workdir, const mw_sync_packet *order, int store) {
    mw_error err;
    workdir->files.store = store;
    if (start_installer(workdir, order, &err) != MW_OK)
        mw_verdict_send(MW_LAUNCH_SYNCED, 0, &err);
    if (store >= 0)
        close(store);
}

void mw_workdir_reaped(mw_workdir *workdir, pid_t child, int status) {
    if (child != workdir->installer)
        return;
    workdir->installer = 0;
    if (status != 0)
        mw_verdict_send(
            MW_LAUNCH_SYNCED, 0,
            &(mw_error){MW_KILLED, "the process that writes the working directory died"});
}

void mw_workdir_remove(const mw_workdir *workdir) {
    if (*workdir->path && !mw_tree_remove(AT_FDCWD, workdir->path))
        perror(workdir->path);
}

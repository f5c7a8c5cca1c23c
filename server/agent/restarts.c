/* Replacing failed members. A new proc is asked for only once the old one has been reaped, so the
 * two never share a GPU. Senders' flows are kept, so no message is delivered to both. */
#include "api/status.h"
#include "server/agent/state.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    RETRY_MS = 5
};

/* False if the launcher is busy. If it has gone, the proc keeps its fault, and fails the actor. */
static bool start_proc(mw_share *share, uint32_t index) {
    mw_launch_packet packet = {MW_LAUNCH_RESTART, index, 0};
    mw_proc *proc = &share->procs[index];
    if (!share->launcher)
        return true;
    if (mw_packet_send(share->launcher_socket, &packet, sizeof packet, NULL, 0, MSG_DONTWAIT) < 0)
        return errno != EAGAIN;
    free(proc->fault.cause);
    *proc = (mw_proc){.share = share, .socket = -1};
    return true;
}

static void renew(mw_hosted *actor, mw_proc *proc) {
    mw_share *share = actor->share;
    mw_task_cancel(&actor->drain);
    mw_task_cancel(&actor->wake);
    free(actor->fault.cause);
    *actor = (mw_hosted){.share = share,
                         .rank = actor->rank,
                         .incarnation = actor->next_incarnation,
                         .memory_fd = -1};
    mw_share_lodge(actor, proc);
}

void mw_restarts_advance(void *context) {
    mw_share *share = context;
    for (uint32_t i = 0; share->restartable && !share->stopping && i < share->count; i++) {
        if (!share->actors[i].next_incarnation || !share->procs[i].reaped)
            continue;
        if (!start_proc(share, i)) {
            mw_loop_schedule(share->agent->loop, &share->restart, RETRY_MS);
            return;
        }
        renew(&share->actors[i], &share->procs[i]);
    }
}

/* The old actors' collectives have left their state in it. */
static void renew_shared_memory(mw_share *share) {
    close(share->shared_fd);
    if (mw_share_create_memory(share, NULL) != MW_OK && share->launcher)
        mw_procs_dismiss(share);
}

/* The service counts on an incarnation that has not begun, and waits for it to fail. */
static void halt_unborn(mw_hosted *actor, const mw_error *cause) {
    actor->incarnation = actor->next_incarnation;
    free(actor->fault.cause);
    mw_fault_set(&actor->fault, cause);
    mw_share_failed(actor->share, actor->rank, &actor->fault);
}

void mw_restarts_obey(mw_share *share, const Pb__Restart *restart) {
    static const mw_error cause = {MW_KILLED, "the proc was killed for a restart"};
    if (!share || !share->restartable || share->stopping)
        return;
    share->halting = true;
    for (uint32_t i = 0; i < share->count; i++) {
        if (share->first + i - restart->first >= restart->count)
            continue;
        if (!restart->incarnation && share->actors[i].next_incarnation)
            halt_unborn(&share->actors[i], &cause);
        share->actors[i].next_incarnation = restart->incarnation;
        mw_proc_kill(&share->procs[i], &cause);
    }
    share->halting = false;
    if (restart->incarnation && restart->count == mw_shape_count(&share->shape))
        renew_shared_memory(share);
    mw_loop_defer(share->agent->loop, &share->restart);
}

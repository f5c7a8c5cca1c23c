/* One rank's call of a user's code: a function, or an actor's handler. It refers to nothing of its
 * instruction, so that a stream's worker can run it later.
 *
 * A call that communicates has collectives that only its code knows. So the members end it with one
 * more, which one that has failed or been skipped joins with its poison. The others meet that at
 * whichever collective they have reached, and all stop there. */
#ifndef MW_GPU_ENGINE_ERRAND_H
#define MW_GPU_ENGINE_ERRAND_H

#include "api/invocation.h"
#include "gpu/engine/job.h"

typedef struct mw_errand {
    mw_invocation call; /* first, so that it stands for the errand */
    const mw_engine *engine;
    const mw_stream *stream;
    mw_submesh mesh;
    const mw_origin *origin;
    uint64_t name;

    mw_function_body *body; /* NULL for an actor */
    uint64_t actors, ticket;

    bool communicates;
    uint32_t dims;  /* a bit for each mesh dimension that it may communicate over */
    bool parted;    /* the members have all met one failure, and are to meet no more */
    bool in_flight; /* a collective is on the device */

    /* MW_OK, or an error that says where it came from. If it is set at the start, the code is
     * skipped. */
    mw_error failure;
} mw_errand;

/* Runs the code, or skips it, on the thread that its stream belongs to. */
void mw_errand_run(mw_errand *self);

/* invoke.c. With `stale`, the instruction is of another epoch, and only tells those who would wait.
 */
void mw_job_invoke(mw_job *job, const Pb__Instruction *instruction, const mw_error *stale);

#endif

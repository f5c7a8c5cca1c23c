/* Recordings: blocks of instructions that are sent once and replayed.
 *
 * The first replay is interpreted, and shows whether the block is pure: kernels alone, with no
 * random numbers, collectives or changes to the tape. If it is, the second is captured: it runs on
 * blocks of memory that the recording then keeps, and its launches are kept too. Later replays copy
 * their inputs in, repeat those launches, as a graph where the backend has them, and copy their
 * results out. */
#ifndef MW_GPU_ENGINE_RECORDING_H
#define MW_GPU_ENGINE_RECORDING_H

#include "api/arena.h"
#include "gpu/engine/job.h"

/* A tensor that the block uses and does not make: a parameter, or one that it names by its id. */
typedef struct mw_outsider {
    uint64_t id;
    mw_variable *var; /* during a replay; NULL if there is no such tensor */
    uint64_t version;
    const mw_node *history;
    bool written;

    /* In a capture: the copy that the launches read, or else where they found it. */
    mw_variable *stage;
    const void *data;
    mw_layout layout;
} mw_outsider;

typedef struct mw_recording {
    uint64_t id;
    mw_arena arena;
    Pb__Define *define;     /* whose instructions have drops for what is not used again */
    mw_layout *layouts;     /* of the parameters */
    mw_outsider *outsiders; /* the parameters, and then the others */
    size_t outsider_count;
    bool pure; /* when it was last interpreted */
    uint32_t captures;
    struct mw_capture *capture;
    struct mw_recording *next;
} mw_recording;

/* recording.c */
mw_control mw_job_define, mw_job_forget;
mw_recording *mw_recordings_find(const mw_engine *engine, uint64_t id);
void mw_recordings_clear(mw_engine *engine);

/* replay.c */
mw_control mw_job_replay;

/* capture.c. Each needs every outsider's `var`. */

/* From here on the engine's launches are kept. The parameters that have a `stage` are to be read
 * there. */
MW_CHECK mw_status mw_capture_begin(mw_job *job, mw_recording *recording, mw_error *err);
/* Keeps the capture if the block was pure. It takes a reference to each of the block's outputs. */
void mw_capture_end(mw_job *job, mw_recording *recording, mw_variable *const *outputs);

/* Whether the launches would do now what the instructions would. */
bool mw_capture_fits(const mw_job *job, const mw_recording *recording);
/* Lends the outputs, until the next run. */
MW_CHECK mw_status mw_capture_run(mw_job *job, mw_recording *recording, mw_variable **outputs,
                                  mw_error *err);
void mw_capture_destroy(mw_engine *engine, mw_recording *recording);

/* For launch.c, while the engine has a capture. */
void mw_capture_add(struct mw_capture *capture, mw_kernel_function *kernel,
                    const mw_launch *launch);

#endif

#include "api/status.h"
#include "gpu/engine/state.h"

#include <string.h>

static void destroy(const mw_engine *engine, mw_stream *stream) {
    mw_worker_destroy(stream->worker);
    if (stream->peers)
        engine->collectives->destroy(stream->peers);
    if (stream->device)
        engine->backend->destroy(stream->device);
    free(stream);
}

static mw_status start(mw_engine *engine, mw_stream *stream, mw_error *err) {
    MW_TRY(engine->backend->create(&stream->device, err));
    stream->handle = engine->backend->get_stream(stream->device);
    MW_TRY(engine->collectives->create(&engine->member, stream->number, stream->device,
                                       &stream->peers, err));
    return stream->number && !engine->backend->order ? mw_worker_create(&stream->worker, err)
                                                     : MW_OK;
}

mw_status mw_engine_get_stream(mw_engine *engine, uint32_t number, mw_stream **out, mw_error *err) {
    if ((*out = engine->streams[number]))
        return MW_OK;
    mw_stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return MW_FAIL_MEMORY(err);
    stream->number = stream->cache.stream = number;
    mw_status status = start(engine, stream, err);
    if (status == MW_OK)
        *out = engine->streams[number] = stream;
    else
        destroy(engine, stream);
    return status;
}

void mw_engine_destroy_streams(mw_engine *engine) {
    for (uint32_t number = MW_REDUCING_STREAM + 1; number-- > 0;)
        if (engine->streams[number])
            destroy(engine, engine->streams[number]);
}

void mw_engine_order(mw_engine *engine, const mw_stream *first, const mw_stream *then) {
    if (first == then || engine->fault.code != MW_OK)
        return;
    if (engine->backend->order)
        engine->fault.code = engine->backend->order(first->device, then->device, &engine->fault);
    else if (first->worker && then->worker)
        mw_worker_precede(first->worker, then->worker);
    else if (first->worker)
        mw_worker_await(first->worker);
    if (engine->fault.code != MW_OK)
        mw_member_report_fault(&engine->member, &engine->fault);
}

static void await_visitors(mw_engine *engine, mw_storage *storage, const mw_stream *stream) {
    for (uint32_t number = 0; storage->visitors >> number; number++)
        if (storage->visitors >> number & 1)
            mw_engine_order(engine, engine->streams[number], stream);
}

void mw_engine_reclaim(void *engine, mw_storage *storage) {
    if (storage->cache)
        await_visitors(engine, storage, ((mw_engine *)engine)->streams[storage->cache->stream]);
    storage->visitors = 0;
}

void mw_engine_touch(mw_engine *engine, const mw_stream *stream, mw_storage *storage, bool write) {
    bool home = !storage->cache || storage->cache->stream == stream->number;
    if (write && storage->visitors)
        await_visitors(engine, storage, stream);
    if (!home)
        storage->visitors |= 1U << stream->number;
    else if (write)
        storage->visitors = 0;
}

static void *place(char **room, const void *data, size_t size) {
    char *start = *room;
    *room += size;
    return size ? memcpy(start, data, size) : start;
}

static size_t size_of_arguments(const mw_launch *launch) {
    return launch->operand_count * (sizeof(mw_operand) + sizeof(mw_symbol)) +
           launch->int_count * sizeof *launch->ints + launch->float_count * sizeof *launch->floats +
           (launch->window ? sizeof *launch->window : 0);
}

static void keep(mw_kept_launch *kept, char *room, mw_kernel_function *kernel,
                 const mw_launch *launch) {
    mw_operand *operands = place(&room, launch->operands, launch->operand_count * sizeof *operands);
    *kept = (mw_kept_launch){kernel, *launch, NULL};
    kept->launch.operands = operands;
    for (size_t i = 0; i < launch->operand_count; i++)
        operands[i].symbol = place(&room, launch->operands[i].symbol, sizeof(mw_symbol));
    if (launch->window)
        kept->launch.window = place(&room, launch->window, sizeof *launch->window);
    kept->launch.ints = place(&room, launch->ints, launch->int_count * sizeof *launch->ints);
    kept->launch.floats =
        place(&room, launch->floats, launch->float_count * sizeof *launch->floats);
}

mw_kept_launch *mw_launch_keep(mw_kernel_function *kernel, const mw_launch *launch) {
    mw_kept_launch *kept = malloc(sizeof *kept + size_of_arguments(launch));
    if (kept)
        keep(kept, (char *)(kept + 1), kernel, launch);
    return kept;
}

static mw_status run_all(const mw_kept_launch *launches, mw_index_fault *fault, mw_error *err) {
    for (const mw_kept_launch *each = launches; each; each = each->next) {
        mw_launch launch = each->launch;
        launch.fault = fault;
        MW_TRY(each->kernel(&launch, err));
    }
    return MW_OK;
}

typedef struct launching {
    mw_task task;
    const mw_kept_launch *launches;
    mw_index_fault *fault;
    mw_doubt *doubt;
    mw_kept_launch only; /* if they are not somebody else's; its arguments follow */
} launching;

static void run_launching(mw_task *task) {
    const launching *self = (const launching *)task;
    mw_error err;
    if (run_all(self->launches, self->fault, &err) != MW_OK)
        mw_doubt_answer(self->doubt, MW_OUTCOME_FAILED, &err);
}

/* A worker's kernel fails only for want of scratch memory, so they all share one doubt. */
static void hand_over(mw_engine *engine, mw_stream *stream, const mw_origin *origin,
                      launching *task, uint64_t *doubts) {
    if (!stream->doubt)
        stream->doubt = mw_engine_doubt_task(engine, origin);
    task->task.run = run_launching;
    task->doubt = mw_engine_get_doubt(engine, stream->doubt);
    *doubts |= stream->doubt;
    mw_worker_add(stream->worker, &task->task);
}

mw_status mw_stream_launch(mw_engine *engine, mw_stream *stream, const mw_origin *origin,
                           mw_kernel_function *kernel, const mw_launch *launch, uint64_t *doubts,
                           mw_error *err) {
    if (!stream->worker)
        return kernel(launch, err);
    launching *task = malloc(sizeof *task + size_of_arguments(launch));
    if (!task)
        return MW_FAIL_MEMORY(err);
    keep(&task->only, (char *)(task + 1), kernel, launch);
    task->launches = &task->only;
    task->fault = launch->fault;
    hand_over(engine, stream, origin, task, doubts);
    return MW_OK;
}

mw_status mw_stream_launch_all(mw_engine *engine, mw_stream *stream, const mw_origin *origin,
                               const mw_kept_launch *launches, mw_index_fault *fault,
                               uint64_t *doubts, mw_error *err) {
    if (!stream->worker)
        return run_all(launches, fault, err);
    launching *task = malloc(sizeof *task);
    if (!task)
        return MW_FAIL_MEMORY(err);
    task->launches = launches;
    task->fault = fault;
    hand_over(engine, stream, origin, task, doubts);
    return MW_OK;
}

mw_status mw_stream_write(const mw_engine *engine, const mw_stream *stream, void *to,
                          const void *from, size_t size, mw_error *err) {
    if (stream->worker)
        mw_worker_await(stream->worker);
    return engine->backend->write(stream->device, to, from, size, err);
}

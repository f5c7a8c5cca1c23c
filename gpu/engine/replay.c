/* One replay: by its capture if that fits, and otherwise by interpreting the block. */
#include "api/ops/submesh.h"
#include "api/status.h"
#include "gpu/engine/errand.h"
#include "gpu/engine/recording.h"
#include "gpu/engine/sharded.h"

#include <inttypes.h>

/* A block whose tensors keep moving is not worth capturing. */
enum {
    CAPTURES_MAX = 4
};

/* An input that will not do is replaced by a poisoned one, so that the block still joins its
 * collectives. */
static mw_status find_parameter(mw_job *job, const Pb__Instruction *instruction,
                                const mw_recording *recording, size_t i, mw_variable **var,
                                mw_error *err) {
    mw_error cause;
    mw_symbol like = {.layout = recording->layouts[i]};
    MW_TRY(mw_sharding_from_pb(recording->define->parameters[i]->sharding, &job->mesh->shape, &like,
                               err));
    if (instruction->error) {
        mw_error_set(&cause, mw_status_from_wire(instruction->error->code), "%s",
                     instruction->error->message);
    } else if (mw_job_find_like(job, instruction->inputs[i], job->mesh, &like, var, &cause) ==
               MW_OK) {
        if (mw_layout_is_dense(&mw_variable_whole(*var)->layout))
            return MW_OK;
        mw_error_set(&cause, MW_WRONG_SHAPE, "tensor %" PRIu64 " is not contiguous",
                     instruction->inputs[i]);
    }
    MW_TRY(mw_job_allocate_like(job, &like, job->mesh, true, var, err));
    (instruction->error ? mw_job_relay : mw_job_fail)(job, (*var)->storage, &cause);
    return MW_OK;
}

/* Each is held, since the block may give its id to another tensor. */
static mw_status hold_outsiders(mw_job *job, mw_recording *recording,
                                const Pb__Instruction *instruction, mw_error *err) {
    for (size_t i = 0; i < recording->define->n_parameters; i++)
        MW_TRY(find_parameter(job, instruction, recording, i, &recording->outsiders[i].var, err));
    for (size_t i = 0; i < recording->outsider_count; i++) {
        mw_outsider *each = &recording->outsiders[i];
        if (i >= recording->define->n_parameters)
            each->var = mw_shards_find(job->engine->shards, each->id);
        if (each->var)
            each->var->references++;
    }
    return MW_OK;
}

/* A history that reaches outside the block would have its gradient read what is not among the
 * outsiders. */
static bool is_capturable(const mw_recording *recording) {
    for (const mw_outsider *each = recording->outsiders;
         each < recording->outsiders + recording->outsider_count; each++)
        if (!each->var || each->var->storage->poison || each->var->storage->original ||
            (each->var->history && each->var->history->args.op))
            return false;
    return true;
}

static void run_steps(mw_job *job, const Pb__Define *define) {
    mw_engine *engine = job->engine;
    for (size_t i = 0; i < define->n_instructions; i++) {
        const Pb__Instruction *instruction = define->instructions[i];
        mw_job step = mw_job_start(engine, instruction->op, instruction);
        step.mesh = job->mesh;
        step.stream = job->stream;
        if (instruction->invoke)
            mw_job_invoke(&step, instruction, NULL);
        else
            mw_job_operate(&step, instruction);
        mw_job_release(&step, NULL);
        for (size_t drop = 0; drop < instruction->n_drops; drop++)
            mw_shards_drop(&engine->shards, &engine->pool, instruction->drops[drop]);
    }
}

static void bind(mw_job *job, mw_recording *recording) {
    for (size_t i = 0; i < recording->outsider_count; i++) {
        mw_outsider *each = &recording->outsiders[i];
        if (i < recording->define->n_parameters)
            mw_job_name(job, each->id,
                        job->engine->capture && each->stage ? each->stage : each->var);
        each->version = each->var ? each->var->storage->version : 0;
        each->history = each->var ? each->var->history : NULL;
    }
}

static bool is_outsider(const mw_recording *recording, uint64_t id) {
    for (size_t i = recording->define->n_parameters; i < recording->outsider_count; i++)
        if (recording->outsiders[i].id == id)
            return true;
    return false;
}

/* The outputs keep a reference each, or are NULL for want of memory. */
static void unbind(mw_job *job, mw_recording *recording, mw_variable **outputs) {
    mw_engine *engine = job->engine;
    const Pb__Define *define = recording->define;
    for (size_t i = 0; i < define->n_outputs; i++) {
        if ((outputs[i] = mw_shards_find(engine->shards, define->outputs[i]))) {
            outputs[i]->references++;
            mw_engine_check_fresh(engine, &job->origin, outputs[i]->storage);
        }
        engine->impure |= !outputs[i] || outputs[i]->storage->poison;
    }
    for (size_t i = 0; i < define->n_outputs; i++)
        if (!is_outsider(recording, define->outputs[i]))
            mw_shards_drop(&engine->shards, &engine->pool, define->outputs[i]);
    for (size_t i = 0; i < recording->outsider_count; i++) {
        mw_outsider *each = &recording->outsiders[i];
        bool written = each->var && each->var->storage->version != each->version;
        engine->impure |=
            each->var && (each->var->history != each->history || each->var->storage->poison);
        /* The first pass has shown which may be staged. */
        engine->impure |= written && engine->capture && each->stage;
        each->written |= written;
        if (i < define->n_parameters)
            mw_shards_drop(&engine->shards, &engine->pool, each->id);
    }
}

static void interpret(mw_job *job, mw_recording *recording, mw_variable **outputs) {
    mw_engine *engine = job->engine;
    bool capturable = is_capturable(recording);
    bool capturing = capturable && recording->pure && recording->captures < CAPTURES_MAX;
    if (capturing) {
        recording->captures++;
        mw_capture_destroy(engine, recording);
        capturing = mw_capture_begin(job, recording, NULL) == MW_OK;
    }
    engine->impure = !capturable;
    bind(job, recording);
    run_steps(job, recording->define);
    unbind(job, recording, outputs);
    recording->pure = !engine->impure;
    if (capturing)
        mw_capture_end(job, recording, outputs);
}

/* A result is dense, shares nothing and has no history. */
static void name_result(mw_job *job, uint64_t id, mw_variable *output) {
    const mw_variable *mark = job->temporaries;
    mw_variable *result = output;
    if (output && !output->shapeless && mw_job_clone(job, &result, NULL) != MW_OK)
        result = NULL;
    mw_job_name(job, id, result);
    mw_job_release(job, mark);
}

static mw_status run(mw_job *job, mw_recording *recording, const Pb__Instruction *instruction,
                     mw_error *err) {
    mw_variable *outputs[MW_OP_TENSORS_MAX] = {0};
    size_t count = recording->define->n_outputs;
    bool captured =
        recording->capture && is_capturable(recording) && mw_capture_fits(job, recording);
    if (captured)
        MW_TRY(mw_capture_run(job, recording, outputs, err));
    else
        interpret(job, recording, outputs);
    for (size_t i = 0; i < count && i < instruction->n_results; i++)
        name_result(job, instruction->results[i], outputs[i]);
    for (size_t i = 0; !captured && i < count; i++)
        mw_variable_release(&job->engine->pool, outputs[i]);
    return MW_OK;
}

mw_status mw_job_replay(mw_job *job, const Pb__Instruction *instruction, mw_variable **result,
                        mw_error *err) {
    (void)result;
    mw_recording *recording = mw_recordings_find(job->engine, instruction->replay);
    if (!recording)
        return MW_FAIL(err, MW_NOT_FOUND, "there is no recording %" PRIu64, instruction->replay);
    const Pb__Define *define = recording->define;
    if (!instruction->error && (instruction->n_inputs != define->n_parameters ||
                                instruction->n_results != define->n_outputs))
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "the recording takes %zu inputs and gives %zu results", define->n_parameters,
                       define->n_outputs);
    MW_TRY(hold_outsiders(job, recording, instruction, err));
    mw_status status = run(job, recording, instruction, err);
    for (size_t i = 0; i < recording->outsider_count; i++)
        mw_variable_release(&job->engine->pool, recording->outsiders[i].var);
    return status;
}

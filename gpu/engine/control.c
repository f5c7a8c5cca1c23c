/* Where an instruction runs, whether it may use its operands there, and the instructions that are
 * not operations of the table. */
#include "api/ops/submesh.h"
#include "api/status.h"
#include "gpu/engine/errand.h"
#include "gpu/engine/recording.h"
#include "gpu/engine/sharded.h"

#include <inttypes.h>

mw_status mw_job_check_place(const mw_job *job, const mw_variable *var, uint64_t mesh, bool write,
                             mw_error *err) {
    if (var->shapeless)
        return MW_OK;
    if (var->mesh != mesh)
        return MW_FAIL(err, MW_WRONG_MESH, "is on another slice of the engines: use to_mesh");
    MW_TRY(mw_stream_check(var->stream, job->stream->number, err));
    return mw_loan_check(&var->storage->lending, var->loan, write, err);
}

mw_status mw_job_check_use(const mw_job *job, const mw_variable *var, uint64_t mesh, bool write,
                           mw_error *err) {
    if (var->whole)
        return MW_FAIL(err, MW_WRONG_PLACEMENT, "is sharded: use to_local");
    return mw_job_check_place(job, var, mesh, write, err);
}

static mw_status find(const mw_job *job, uint64_t id, mw_variable **var, mw_error *err) {
    if (!(*var = mw_shards_find(job->engine->shards, id)))
        return MW_FAIL(err, MW_TENSOR_DROPPED, "tensor %" PRIu64 " was dropped or never made", id);
    return MW_OK;
}

mw_status mw_tensor_blame(mw_status status, uint64_t id, mw_error *err) {
    return status == MW_OK || !err
               ? status
               : MW_FAIL(err, status, "tensor %" PRIu64 " %s", id, err->message);
}

/* What has no layout is replaced by a tensor that has the one wanted, and its poison. */
mw_status mw_job_find_like(mw_job *job, uint64_t id, const mw_submesh *mesh, const mw_symbol *like,
                           mw_variable **var, mw_error *err) {
    MW_TRY(find(job, id, var, err));
    if ((*var)->shapeless) {
        mw_poison *poison = (*var)->storage->poison;
        MW_TRY(mw_job_allocate_like(job, like, mesh, true, var, err));
        mw_poison_spread(&(*var)->storage->poison, poison);
        return MW_OK;
    }
    MW_TRY(mw_tensor_blame(mw_job_check_place(job, *var, mesh->key, false, err), id, err));
    mw_engine_check_fresh(job->engine, &job->origin, (*var)->storage);
    return mw_tensor_blame(mw_symbol_check_like(mw_variable_whole(*var), like, &mesh->shape, err),
                           id, err);
}

/* A view of the instruction's one input on the job's own mesh and stream, off the tape. */
static mw_status view_input(mw_job *job, const Pb__Instruction *instruction, mw_variable **input,
                            mw_variable **view, mw_error *err) {
    if (instruction->n_inputs != 1 || instruction->n_results != 1)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it takes one input and gives one result");
    MW_TRY(find(job, instruction->inputs[0], input, err));
    (*input)->storage->references++;
    MW_TRY(mw_job_wrap(job, &(*input)->symbol.layout, (*input)->storage, view, err));
    (*view)->shapeless = (*input)->shapeless;
    (*view)->detached = true;
    return mw_variable_set_whole(*view, (*input)->whole, err);
}

/* The engine does not keep a tensor's mesh, so the controller says how it lies on the slice. */
static mw_status carry_placements(const mw_job *job, const Pb__Instruction *instruction,
                                  const mw_variable *input, mw_variable *view, mw_error *err) {
    mw_symbol *whole = view->whole;
    MW_TRY(mw_sharding_from_pb(instruction->sharding, &job->mesh->shape, whole, err));
    mw_piece piece =
        mw_piece_of(&whole->layout, whole->placements, &job->mesh->shape, job->mesh->index);
    if (!whole->is_sharded || !mw_layouts_have_same_sizes(&piece.layout, &input->symbol.layout))
        return MW_FAIL(err, MW_WRONG_PLACEMENT,
                       "the instruction's placements do not fit the tensor's pieces");
    whole->was_moved |= input->mesh != job->mesh->key;
    return MW_OK;
}

static mw_status slice_mesh(mw_job *job, const Pb__Instruction *instruction, mw_variable **result,
                            mw_error *err) {
    mw_variable *input;
    MW_TRY(view_input(job, instruction, &input, result, err));
    (*result)->loan = mw_loan_retain(input->loan);
    if (input->whole)
        MW_TRY(carry_placements(job, instruction, input, *result, err));
    return mw_tensor_blame(mw_job_check_place(job, input, input->mesh, false, err),
                           instruction->inputs[0], err);
}

static mw_status borrow(mw_job *job, const Pb__Instruction *instruction, mw_variable **result,
                        mw_error *err) {
    mw_engine *engine = job->engine;
    mw_variable *input;
    MW_TRY(view_input(job, instruction, &input, result, err));
    if (input->shapeless)
        return MW_OK;
    mw_status status = input->mesh == job->mesh->key
                           ? mw_loan_begin(&input->storage->lending, input->loan,
                                           instruction->borrow->writable, &(*result)->loan, err)
                           : mw_job_check_place(job, input, job->mesh->key, false, err);
    /* What was to be written must not pass for updated. */
    if (mw_tensor_blame(status, instruction->inputs[0], err) != MW_OK &&
        instruction->borrow->writable)
        mw_job_fail(job, input->storage, err);
    MW_TRY(status);
    (*result)->ends_loan = true;
    mw_engine_order(engine, engine->streams[input->stream], job->stream);
    return MW_OK;
}

static mw_status mark_heard(mw_job *job, const Pb__Instruction *instruction, mw_variable **result,
                            mw_error *err) {
    (void)result;
    (void)err;
    mw_engine_settle(job->engine);
    const mw_variable *var = mw_shards_find(job->engine->shards, instruction->heard);
    if (var && var->storage->poison)
        mw_engine_hear(job->engine, var->storage->poison->error.message);
    if (instruction->error)
        mw_engine_hear(job->engine, instruction->error->message);
    return MW_OK;
}

static const struct {
    const char *name;
    mw_control *run;
} controls[] = {
    [PB__INSTRUCTION__CONTROL_BORROW] = {"borrow", borrow},
    [PB__INSTRUCTION__CONTROL_SLICE_MESH] = {"slice_mesh", slice_mesh},
    [PB__INSTRUCTION__CONTROL_TO_MESH] = {"to_mesh", mw_job_to_mesh},
    [PB__INSTRUCTION__CONTROL_DEFINE] = {"define", mw_job_define},
    [PB__INSTRUCTION__CONTROL_REPLAY] = {"replay", mw_job_replay},
    [PB__INSTRUCTION__CONTROL_FORGET] = {"forget", mw_job_forget},
    [PB__INSTRUCTION__CONTROL_HEARD] = {"heard", mark_heard},
};

static void refuse(mw_job *job, const Pb__Instruction *instruction, const mw_error *cause) {
    mw_variable *result = NULL;
    if (mw_job_allocate(job, &(mw_layout){.dtype = MW_FLOAT32}, true, &result, NULL) == MW_OK)
        result->shapeless = true;
    mw_job_fail(job, result ? result->storage : NULL, cause);
    for (size_t i = 0; !instruction->out && i < instruction->n_results; i++)
        mw_job_name(job, instruction->results[i], result);
}

/* Gives MW_NOT_FOUND, and no error, on a rank that the instruction is not for. */
static mw_status settle_in(mw_job *job, const Pb__Instruction *instruction, mw_submesh *slice,
                           mw_error *err) {
    mw_engine *engine = job->engine;
    if (instruction->mesh) {
        MW_TRY(mw_view_from_pb(instruction->mesh, mw_shape_count(engine->member.shape),
                               &slice->shape, err));
        if (!mw_view_find(&slice->shape, engine->member.rank, &slice->index))
            return MW_NOT_FOUND;
        slice->key = mw_view_key(&slice->shape);
        job->mesh = slice;
    }
    if (instruction->stream >= MW_STREAMS)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "streams are numbered from 0 to %d",
                       MW_STREAMS - 1);
    mw_stream *stream;
    MW_TRY(mw_engine_get_stream(engine, instruction->stream, &stream, err));
    job->stream = stream;
    return MW_OK;
}

static void run_control(mw_job *job, const Pb__Instruction *instruction) {
    mw_variable *result = NULL;
    mw_error err;
    if (controls[instruction->control_case].run(job, instruction, &result, &err) != MW_OK)
        refuse(job, instruction, &err);
    else if (result)
        mw_job_name(job, instruction->results[0], result);
}

static void look_on(mw_engine *engine, const Pb__Instruction *instruction) {
    const mw_recording *recording = instruction->control_case == PB__INSTRUCTION__CONTROL_REPLAY
                                        ? mw_recordings_find(engine, instruction->replay)
                                        : NULL;
    for (size_t i = 0; recording && i < recording->define->n_instructions; i++)
        mw_engine_look_on(engine, recording->define->instructions[i]);
    if (!instruction->control_case)
        mw_engine_look_on(engine, instruction);
}

void mw_engine_interpret(mw_engine *engine, const Pb__Instruction *instruction,
                         const mw_error *stale) {
    const char *name =
        instruction->control_case ? controls[instruction->control_case].name : instruction->op;
    mw_job job = mw_job_start(engine, name, instruction);
    mw_submesh slice;
    mw_error err;
    for (size_t i = 0; !stale && i < instruction->n_drops; i++)
        mw_shards_drop(&engine->shards, &engine->pool, instruction->drops[i]);
    mw_status status = settle_in(&job, instruction, &slice, &err);
    if (status == MW_OK && instruction->invoke)
        mw_job_invoke(&job, instruction, stale);
    else if (status == MW_OK && stale)
        mw_job_turn_away(&job, instruction, stale);
    else if (status == MW_OK && instruction->control_case)
        run_control(&job, instruction);
    else if (status == MW_OK)
        mw_job_operate(&job, instruction);
    else if (status != MW_NOT_FOUND && !stale)
        refuse(&job, instruction, &err);
    else if (!stale)
        look_on(engine, instruction);
    mw_job_release(&job, NULL);
}
